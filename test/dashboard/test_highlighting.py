"""Code is coloured by a process of its own, and is shown whole whatever becomes of that."""

import asyncio
import html
import os
import re

import pytest
from support.processes import all_gone, running_module

from kirocrew.dashboard.pages import highlighting

PROGRAM = "kirocrew.dashboard.pages.rendering.highlight"
PYTHON = f"def f():\n    return \"&lt;<b>&amp;{highlighting.MARK}\" # 'é'\n"


@pytest.fixture(autouse=True)
def _unhurried(crew):
    crew.clock.pause()


async def blocks(crew):
    """Each code block's text, and whether it is coloured."""
    page = (await crew.request("GET", "/chat/main")).body.decode()
    found = re.findall(r'(?s)<pre tabindex="0"><code>(.*?)</code>', page)
    assert highlighting.MARK not in page
    return [(html.unescape(re.sub("<[^>]*>", "", block)), "<span" in block) for block in found]


async def highlighter_at_work(crew, script):
    """Its keeper and its process, once it has coloured a reply."""
    script.then(f"```python\n{PYTHON}```")
    await crew.chat("hi")
    await blocks(crew)
    return await running_module(os.getpid(), PROGRAM)


async def test_code_in_a_known_language_is_coloured_and_its_text_is_unchanged(crew, script):
    script.then("".join(f"```{language}\n{PYTHON}```\n\n" for language in ("python", "nonesuch", "", "<!--code-->")))
    await crew.chat("hi")
    assert await blocks(crew) == [(PYTHON, True), (PYTHON, False), (PYTHON, False), (PYTHON, False)]


async def test_code_on_which_a_lexer_would_run_for_hours_stays_plain(crew, script):
    endless = "a\n" + (" " * 80 + "\n") * 700 + "!\n"
    script.then(f"```python\n{PYTHON}```\n\n```c\n{endless}```")
    await crew.chat("hi")
    assert await blocks(crew) == [(PYTHON, True), (endless, False)]


async def test_a_page_does_not_wait_for_a_process_that_hangs(crew, script):
    hung = await highlighter_at_work(crew, script)
    hung[-1].suspend()
    page = asyncio.create_task(blocks(crew))
    await crew.run_out(highlighting.PATIENCE_SECONDS)
    assert await page == [(PYTHON, False)]
    await all_gone(hung)


async def test_the_process_is_replaced_if_it_dies_and_ends_when_idle(crew, script):
    first = await highlighter_at_work(crew, script)
    first[-1].kill()
    assert await blocks(crew) == [(PYTHON, False)]
    assert await blocks(crew) == [(PYTHON, True)]
    await all_gone(first)
    second = await running_module(os.getpid(), PROGRAM)
    crew.clock.skip(highlighting.IDLE_SECONDS)
    await all_gone(second)
