"""Cron: jobs that send a message or run a command at set times."""
