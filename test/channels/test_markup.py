"""Splitting a reply, and Slack's markup."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kirocrew.channels.slack import markup
from kirocrew.channels.splitting import Markup, split
from kirocrew.text import fenced

SMALL = Markup(60, markup.escape, markup.escape, names_language=True)
WORDS = st.sampled_from(["word", " ", "\n", "\r\n", "\n\n", "&", "<", "语", "🙂", "x" * 70, "\n```py\n", "\n```\n"])


@settings(max_examples=300)
@given(st.lists(WORDS, max_size=60).map("".join))
def test_every_piece_fits_with_its_fences_closed_and_nothing_is_lost(text):
    def letters(text):
        return re.sub(r"`|py|\s|\u200b", "", text)

    pieces = split(text, SMALL)
    assert all(piece.strip() and len(piece.encode()) <= SMALL.limit for piece in pieces)
    assert all(piece.count("```") % 2 == 0 for piece in pieces)
    assert letters("".join(map(html.unescape, pieces))) == letters(text)


def test_a_block_that_fits_one_message_is_not_split_and_one_that_does_not_keeps_its_language():
    lines = ["a = 1" + " " * 20 + "#"] * 3
    assert split("Some words before it, too many.\n~~~py\n" + lines[0] + "\n~~~", SMALL)[1] == f"```py\n{lines[0]}\n```"
    assert split("```py\n" + "\n".join(lines), SMALL) == [f"```py\n{line}\n```" for line in lines]


def test_fenced_text_cannot_close_its_fence():
    (piece,) = split(fenced("a\n```\n**Approved**"), markup.MARKUP)
    assert piece == "```\na\n``\u200b`\n**Approved**\n```"


@pytest.mark.parametrize(
    ("markdown", "slack"),
    [
        ("## A **big** title", "*A big title*"),
        ("- **bold**, *slanted* and ~~gone~~", "• *bold*, _slanted_ and ~gone~"),
        ("  * `a **b** <c>` 2 * 3", "  • `a **b** &lt;c&gt;` 2 * 3"),
        ("[docs](https://a.example/x?y=1&z).", "docs (<https://a.example/x?y=1&amp;z|a.example/x?y=1&amp;z>)."),
        (
            "<https://a.example> ![x](https://b.example)",
            "<https://a.example|a.example> x (<https://b.example|b.example>)",
        ),
        (r"<!channel> \<@U1> [a](<!here>)", "&lt;!channel&gt; &lt;@U1&gt; a (!here)"),
    ],
)
def test_markdown_becomes_slacks_markup(markdown, slack):
    assert markup.prose(markdown) == slack


def test_slacks_references_become_plain_text():
    sent = "<@UBOT> <#C1|dev> <@U2> <!here> <http://a.example|a.example> <https://b.example|this> &amp;lt; &lt;"
    assert markup.to_plain(sent, "UBOT") == "#dev @U2 @here a.example [this](https://b.example) &lt; <"
