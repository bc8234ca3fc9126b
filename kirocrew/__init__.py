"""KiroCrew: a self-hosted gateway that keeps AI-agent chats working while their owner is away."""

__version__ = "0.1.0"
