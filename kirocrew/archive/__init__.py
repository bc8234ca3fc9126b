"""People's data, in and out: backups, transcript files, and how long the rest is kept."""
