"""A small async client of the gateway. It imports none of the server."""
