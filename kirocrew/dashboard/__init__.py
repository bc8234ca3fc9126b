"""The gateway as its users reach it: operations on chats, the turns that they start, HTTP and pages."""
