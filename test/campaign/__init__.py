"""Kills the real gateway at random moments under load, and checks its store against what it had acknowledged."""
