"""OpenAI's chat completions, answered by an agent's turn."""
