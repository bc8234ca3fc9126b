"""Full-text search over all chats."""
