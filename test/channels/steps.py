"""Steps that the channels' tests share."""

import pytest
from channels.fake_discord import FakeDiscord
from channels.fake_slack import FakeSlack
from support.crew import until


def shared_rule(quick):
    """For a rule that neither platform's module has a part in: on the other platform, the test is `slow`."""
    marks = {each: [] if each is quick else [pytest.mark.slow] for each in (FakeSlack, FakeDiscord)}
    fakes = [pytest.param(each, marks=marks[each], id=each.name) for each in marks]
    return pytest.mark.parametrize("fake", fakes, indirect=True)


quick_on_slack, quick_on_discord = shared_rule(FakeSlack), shared_rule(FakeDiscord)


def configure(crew, fake):
    settings = {"enabled": True, "allowed_users": [fake.OWNER], "api_url": fake.api_url}
    crew.configure({f"channels.{fake.name}": settings})
    for token, value in fake.tokens.items():
        crew.home.save_secret(f"{fake.name}_{token}", value)


async def status(crew, fake):
    return next(each for each in await crew.ok("GET", "/api/channels") if each["platform"] == fake.name)


async def in_state(crew, fake, state):
    async def there():
        found = await status(crew, fake)
        return found["state"] == state and found

    return await until(there)


async def connected(crew, fake):
    return await in_state(crew, fake, "connected")


async def skip_to_the_next_sign_in(crew, fake):
    """And no further: skipping through a handshake would make the gateway give it up."""
    before = fake.sign_ins
    await crew.skip_until(lambda: fake.sign_ins > before)


async def only_chat(crew, fake):
    """The name of the one chat that is linked, once there is one."""

    async def chats():
        return (await status(crew, fake))["chats"]

    (name,) = await until(chats)
    return name


async def link(crew, fake, slot="main", **fields):
    """Links the chat to a new thread, and returns where that is."""
    linked = await crew.ok("PUT", f"/api/channels/links/{slot}", {"platform": fake.name, **fields})
    address = linked["linked"].partition(":")[2]
    return fake.dm() if address.startswith("@") else type(fake.dm())(*address.split("/"))


async def drained(fake, spot=None):
    """Returns the thread's texts once all that came before has been dealt with and posted."""
    before = sum("shows this list" in text for text in fake.texts(spot))
    await fake.say("!help", spot, mention=spot is not None)
    await until(lambda: sum("shows this list" in text for text in fake.texts(spot)) > before)
    return [text for text in fake.texts(spot) if "shows this list" not in text]
