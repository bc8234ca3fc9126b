"""Slack, over Socket Mode. Only `client` imports slack-sdk."""
