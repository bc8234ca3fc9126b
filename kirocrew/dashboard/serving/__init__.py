"""What every route and page is served with: its declaration, the checks before it, and the forms of its answer."""
