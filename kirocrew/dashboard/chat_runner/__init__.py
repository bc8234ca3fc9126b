"""Opens, runs and closes turns."""
