"""The HTTP API. Every module here is found by the server, with its routes and its `attach(gateway)`."""
