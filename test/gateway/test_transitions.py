import asyncio
import threading

from support.crew import until

from kirocrew.callers import GATEWAY
from kirocrew.chat import slots
from kirocrew.chat.events import Halt, RowAdded
from kirocrew.dashboard import chat_handlers


async def test_reads_are_answered_during_a_long_one_and_later_writes_wait_their_turn(crew):
    begun, may_end = threading.Event(), threading.Event()

    def slow(tx):
        slots.create(tx, "main")
        begun.set()
        assert may_end.wait(30)
        return slots.named(tx, "later")

    running = crew.gateway.run(slow)
    later = crew.gateway.run(slots.create, "later")
    await until(begun.is_set)
    assert await crew.ok("GET", "/api/chat/slots") == []
    may_end.set()
    assert (await asyncio.gather(running, later))[0] is None
    assert len(await crew.ok("GET", "/api/chat/slots")) == 2


async def test_a_stop_in_one_reaches_the_agent_even_if_the_transition_fails(crew, script):
    def stop_and_fail(tx, slot_id):
        chat_handlers.stop_slot(tx, GATEWAY, slot_id)
        slots.create(tx, "undone")
        raise ZeroDivisionError

    script.then({"wait": "never"})
    await crew.send("work")
    await crew.prompts(1)
    heard_in = []
    crew.gateway.events.subscribe(Halt, lambda _: heard_in.append(threading.current_thread()))
    failing = crew.gateway.run(stop_and_fail, int((await crew.summary())["id"]))
    assert isinstance((await asyncio.gather(failing, return_exceptions=True))[0], ZeroDivisionError)
    await crew.reaches("stopped")
    assert heard_in == [threading.current_thread()]
    assert [chat["key"] for chat in await crew.ok("GET", "/api/chat/slots")] == ["main"]


async def test_only_a_short_note_runs_on_the_event_loop(crew):
    on_the_loop, here = [], threading.current_thread()
    crew.gateway.events.react(RowAdded, lambda tx, event: on_the_loop.append(threading.current_thread() is here))
    await crew.create()
    await crew.note("short")
    await crew.note("long " * 8000)
    await crew.send("short")
    assert on_the_loop[:3] == [True, False, False]
