import os

import pytest
from support.mock_model import MockModel


@pytest.fixture
async def model():
    async with MockModel() as server:
        server.on("Say hello", "Hello from the mock.")
        yield server


@pytest.fixture
async def new_crew(stopped_crew, monkeypatch, tmp_path):
    """A gateway with an empty data folder, no key in its environment, and only `bin` on its PATH. Not yet started."""
    stopped_crew.home.config.unlink()
    stopped_crew.bin = tmp_path / "bin"
    stopped_crew.bin.mkdir()
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_BASE_URL"))]:
        monkeypatch.delenv(name)
        del stopped_crew.env[name]
    monkeypatch.setenv("PATH", str(stopped_crew.bin))
    stopped_crew.env["PATH"] = str(stopped_crew.bin)
    return stopped_crew
