"""One chat as its page shows it: read for the templates, and followed as it changes."""
