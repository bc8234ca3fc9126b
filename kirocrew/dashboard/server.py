"""The gateway's life as a process: open the store, recover, listen, say so, and leave."""

import asyncio
import contextlib
import gc
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable

import msgspec
from aiohttp import web

from kirocrew import tokens
from kirocrew.callers import GATEWAY
from kirocrew.dashboard.app import make_app
from kirocrew.dashboard.routes.sign_in import link_url
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.home import Home, write_private

SWITCH_SECONDS = 0.00005  # At each query, read or write, the event loop may wait this long for a busy thread.
SHUTDOWN_SECONDS = 0.2  # For answers that are on their way. Streams are cut, and their clients come back.


@contextlib.asynccontextmanager
async def listening(gateway: Gateway, port: int, recover: bool = True) -> AsyncIterator[None]:
    """Serves the gateway on loopback, and closes it afterwards. Without `recover` it runs no work of its own."""
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(gateway.close)
        try:
            # Before the recovery, which a start that cannot listen must not do.
            listener = stack.enter_context(socket.create_server(("127.0.0.1", port), backlog=512))
        except OSError as error:
            raise ApiError(Code.PORT_UNAVAILABLE, f"{port}: {error.strerror}") from error
        gateway.port = listener.getsockname()[1]
        runner = web.AppRunner(make_app(gateway), access_log=None, shutdown_timeout=SHUTDOWN_SECONDS)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        if recover:
            await gateway.recover()
        await web.SockSite(runner, listener, backlog=512).start()
        if recover:
            gateway.begin()
        yield


async def serve(home: Home, port: int, on_ready: Callable[[Gateway, str], object]) -> Gateway:
    """Runs until a signal or a restart. `on_ready` gets a sign-in link."""
    sys.setswitchinterval(SWITCH_SECONDS)
    gateway = Gateway(home)
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            asyncio.get_running_loop().add_signal_handler(number, gateway.leaving.set)
    gc.freeze()  # What has been imported lives for ever, so no collection need look at it again.
    async with listening(gateway, port):
        address = {"port": gateway.port, "pid": os.getpid(), "token": gateway.cli_token}
        write_private(home.address, msgspec.json.encode(address).decode())
        link = await gateway.run(tokens.mint, GATEWAY, tokens.TokenKind.LINK, "start")
        gc.freeze()  # The routes too.
        on_ready(gateway, link_url(gateway, link.secret))
        await gateway.leaving.wait()
        home.address.unlink(missing_ok=True)
    return gateway
