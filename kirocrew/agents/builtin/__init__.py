"""The built-in agent: an ACP agent in a process of its own, run as `python -P -m kirocrew.agents.builtin`."""
