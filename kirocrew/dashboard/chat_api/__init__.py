"""The operations on chats, one owner a file. Each is a transition that takes its caller and knows nothing of HTTP."""
