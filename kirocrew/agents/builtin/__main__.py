"""Takes the launch message out of the environment and serves ACP on stdin and stdout."""

import asyncio
import gc
import os
import sys

import msgspec

from kirocrew.agents.builtin.agent import Agent
from kirocrew.agents.builtin.launch import VARIABLE, Launch
from kirocrew.jsonrpc import MAX_LINE_BYTES


def take_launch() -> Launch:
    try:
        launch = msgspec.json.decode(os.environ.pop(VARIABLE), type=Launch)
    except (KeyError, msgspec.DecodeError) as error:
        sys.exit(f"The gateway starts this agent, with its settings as JSON in {VARIABLE}: {error!r}")
    # The SDKs would take endpoints, keys and headers from these, and shell commands would inherit them.
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")) or name == launch.model.key_env:
            del os.environ[name]
    return msgspec.structs.replace(launch, key=launch.key.strip())


async def serve(launch: Launch) -> None:
    reader = asyncio.StreamReader(MAX_LINE_BYTES)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    await Agent(launch, reader, sys.stdout.buffer).peer.run()


if __name__ == "__main__":
    gc.disable()  # Until the SDK is loaded: importing it makes many objects and no garbage.
    asyncio.run(serve(take_launch()))
