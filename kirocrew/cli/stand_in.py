"""A gateway for the length of one command, so that commands work the same when the real one is stopped."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator

from kirocrew.dashboard.server import listening
from kirocrew.gateway import Gateway
from kirocrew.home import Home


@contextlib.contextmanager
def stand_in(home: Home) -> Iterator[tuple[int, str]]:
    """Its port and its token."""
    serving = contextlib.AsyncExitStack()

    async def start() -> Gateway:
        gateway = Gateway(home)
        await serving.enter_async_context(listening(gateway, 0, recover=False))
        return gateway

    with asyncio.Runner() as runner:
        gateway, loop = runner.run(start()), runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield gateway.port, gateway.cli_token
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            runner.run(serving.aclose())
