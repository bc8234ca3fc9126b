"""Installs apps in a gateway under test."""

import json

EVERY_PATH = ["/api/*", "/v1/*"]


def manifest(name="board", api=EVERY_PATH, crons=None, **permissions):
    declared = {"name": name, "version": "1.0.0", "displayName": name.title(), "description": "For a test."}
    return declared | {"permissions": {"api": api, **permissions}} | ({"crons": crons} if crons else {})


def secret(crew, name="board"):
    return (crew.home.path / "apps" / name / ".app_secret").read_text()


async def log_in(crew, name="board"):
    headers = {"X-App-Secret": secret(crew, name)}
    return (await crew.ok("POST", f"/api/apps/{name}/token", token=None, headers=headers))["token"]


async def install(crew, name="board", api=EVERY_PATH, crons=None, **permissions):
    """Adds or updates an app, and returns a token of it: `install(crew, cron=True, sessionApproval=True)`."""
    await crew.ok("POST", "/api/apps?consent=true", manifest(name, api, crons, **permissions))
    return await log_in(crew, name)


def folder(parent, declared):
    """A folder with that app.json, for `kirocrew app add`. Bytes are written as they are."""
    path = parent / "app"
    path.mkdir(exist_ok=True)
    (path / "app.json").write_bytes(declared if isinstance(declared, bytes) else json.dumps(declared).encode())
    return path
