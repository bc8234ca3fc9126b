"""The gateway's tools for agents. Every module here is searched for `@tool` functions when an agent first asks."""
