"""Finds how long the gateway's event loop is held, from outside: another process asks /api/health without pause."""

import asyncio
import contextlib
import select
import socket
import sys
import time


@contextlib.asynccontextmanager
async def watching(port):
    """Gives a function that returns the slowest answer, in milliseconds, since it was last called."""
    pipe = asyncio.subprocess.PIPE
    prober = await asyncio.create_subprocess_exec(sys.executable, __file__, str(port), stdin=pipe, stdout=pipe)

    async def worst():
        prober.stdin.write(b"\n")
        return float(await prober.stdout.readline())

    try:
        await worst()
        yield worst
    finally:
        prober.kill()
        await prober.communicate()


def probe(port):
    slowest = 0
    with socket.create_connection(("127.0.0.1", port)) as connection:
        while True:
            began = time.perf_counter()
            connection.sendall(b"GET /api/health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            while not connection.recv(4096).endswith(b"}"):
                pass
            slowest = max(slowest, time.perf_counter() - began)
            if select.select([sys.stdin], [], [], 0.005)[0]:
                sys.stdin.readline()
                print(slowest * 1000, flush=True)
                slowest = 0


if __name__ == "__main__":
    probe(int(sys.argv[1]))
