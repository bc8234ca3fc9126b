"""The model APIs. Only the module of the one in use is imported, and with it its SDK."""
