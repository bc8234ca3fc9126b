"""The dashboard's pages. Like the routes, every module here is found by the server."""
