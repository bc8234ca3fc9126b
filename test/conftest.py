"""The fixtures that most tests share: a scripted agent, and a gateway that uses it."""

import contextlib
import logging
import signal
import subprocess
import sys
import tempfile
from unittest import mock

import aiohttp
import hypothesis
import pytest
from hypothesis.internal.conjecture import providers
from support import agent_forks
from support.crew import InProcess, OwnProcess
from support.ports import reserved_port
from support.script import Script

pytest_plugins = ["support.browser"]

# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def same_examples_in_any_order():
    """Whatever the seed, hypothesis mixes in literals from the modules loaded so far, and has no setting against it."""
    with mock.patch.object(providers, "_get_local_constants", providers.Constants):
        yield


@pytest.fixture(scope="session")
def forked_agent():
    """A command that starts the scripted agent at once."""
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        serve = [sys.executable, agent_forks.__file__, "serve", f"{folder}/socket"]
        with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline()
            yield [sys.executable, "-IS", agent_forks.__file__, "agent", f"{folder}/socket"]


@pytest.fixture
def script(tmp_path, forked_agent):
    return Script(tmp_path / "script", forked_agent)


@pytest.fixture
def free_port():
    with reserved_port() as port:
        yield port


@contextlib.asynccontextmanager
async def _made(kind, folder, script):
    # A new connection for each request, so that none is left over from before a restart.
    connector = aiohttp.TCPConnector(force_close=True, limit=0)
    async with aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar()) as http:
        crew = kind(folder, script, http)
        with reserved_port() as crew.port:
            try:
                yield crew
            finally:
                await crew.end()


@pytest.fixture
async def stopped_crew(tmp_path, script, caplog):
    """A gateway in this process, to configure and then `start`. An exception that it logs fails the test."""
    async with _made(InProcess, tmp_path, script) as crew:
        yield crew
    records = caplog.get_records("call") + caplog.records
    faults = [record for record in records if record.levelno >= logging.ERROR]
    assert not [record.getMessage() for record in faults if record.exc_info or "Traceback" in record.getMessage()]


@pytest.fixture
async def crew(stopped_crew):
    return await stopped_crew.start()


@pytest.fixture
async def real_crew(tmp_path, script):
    """A gateway in a process of its own, to configure and then `start`."""
    async with _made(OwnProcess, tmp_path, script) as crew:
        yield crew
