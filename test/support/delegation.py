"""Drives plans and sub-agents in a gateway under test, in the chat named `main` unless told another."""

from support.crew import until


async def run_plan(crew, *stages, slot="main", **fields):
    await crew.create(slot)
    return (await crew.ok("POST", f"/api/chat/slots/{slot}/plan", {"stages": stages, **fields}))["plan"]


async def plan(crew, slot="main"):
    return (await crew.ok("GET", f"/api/chat/slots/{slot}/plan"))["plan"]


async def plan_reaches(crew, state, slot="main"):
    async def there():
        found = await plan(crew, slot)
        return found and found["state"] == state and found

    return await until(there)


async def spawn(crew, task, slot="main", **fields):
    """With `slot=None`, a standalone one. Returns its id."""
    if slot:
        await crew.create(slot)
    return (await crew.ok("POST", "/api/spawn", {"task": task, "slot": slot, **fields}))["id"]


def spawns(*tasks):
    """The scripted agent's step that calls the spawn tool."""
    return {"mcp": "spawn", "arguments": {"tasks": tasks}}


async def subagents(crew, **options):
    """Oldest first."""
    return sorted((await crew.ok("GET", "/api/spawn", **options))["agents"], key=lambda agent: int(agent["id"]))


async def ended(crew, subagent_id):
    async def done():
        agent = await crew.ok("GET", f"/api/spawn/{subagent_id}")
        return agent["done"] and agent

    return await until(done)


async def prompt(crew, holding):
    """Waits for a prompt with that text, and returns the last one."""
    return (await until(lambda: [text for text in crew.script.prompts if holding in text]))[-1]


async def kinds(crew, slot="main"):
    """Each row's kind, or else its role."""
    return [row["meta"].get("kind", row["role"]) for row in await crew.rows(slot)]
