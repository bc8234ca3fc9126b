"""What draws pages. Its libraries are slow to import, so it is first imported, and always used, in a thread."""
