"""Ports that stay a test's own while nothing listens on them."""

import contextlib
import socket
import sys


@contextlib.contextmanager
def reserved_port():
    """A server may listen on it, again and again, and in between the system hands it to nobody else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":  # Only Linux lets a server share the address with a socket that does not listen.
            holder.close()
        yield port
