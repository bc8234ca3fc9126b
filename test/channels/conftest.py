"""A fake platform, and a gateway that is connected to it. A test that takes `fake` runs on both platforms."""

import os
import warnings

import pytest
from channels.fake_discord import FakeDiscord
from channels.fake_slack import FakeSlack
from channels.steps import configure, connected


@pytest.fixture(params=[FakeSlack, FakeDiscord], ids=["slack", "discord"])
async def fake(request, monkeypatch):
    """Name it before the gateway's fixture, so that it outlives the gateway."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)  # slack-sdk would send even requests for loopback there.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        import discord  # noqa: F401 - it imports audioop, which Python 3.11 and 3.12 warn of
    async with request.param() as service:
        yield service
    assert (service.pings, service.unfurls, service.violations) == ([], [], [])


@pytest.fixture
async def crew(fake, stopped_crew):
    fake.now = stopped_crew.clock.now
    configure(stopped_crew, fake)
    await stopped_crew.start()
    await connected(stopped_crew, fake)
    return stopped_crew
