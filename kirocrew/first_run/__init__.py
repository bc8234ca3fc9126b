"""Choosing an agent or a model, trying it, and saving the choice."""
