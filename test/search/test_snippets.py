import pytest


@pytest.mark.parametrize(
    ("text", "snippet"),
    [
        ("## Result\n\nThe **deploy** of `api` is *done*.", "Result The deploy of api is done."),
        ("> **Run `deploy`**\n\n---\n```sh\nmake\n```", "Run deploy sh make"),
        ("See [the log](https://example.com/deploy).", "See the log (https://example.com/deploy)."),
        ("[Subagent result 1]\nTask: deploy\n[End of subagent result]", "Task: deploy"),
        ("これは**重要**です deploy", "これは重要です deploy"),
        (
            "deploy src/**/*.py *.md f(*a, **b) 2**8 * 3 #4 `**x**`",
            "deploy src/**/*.py *.md f(*a, **b) 2**8 * 3 #4 **x**",
        ),
        (f"**{'far ' * 30}deploy**", f"…{'far ' * 12}deploy"),
    ],
)
async def test_a_snippet_leaves_out_markdown_and_keeps_code_as_it_is(crew, text, snippet):
    await crew.create()
    await crew.note(text)
    [hit] = (await crew.ok("GET", "/api/chat/search?q=deploy"))["hits"]
    assert "".join(part["text"] for part in hit["snippet"]) == snippet
    assert [part["text"] for part in hit["snippet"] if part["match"]] == ["deploy"]
