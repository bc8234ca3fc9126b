"""Makes opencode ask: what its configuration allows becomes a question, and what it denies stays denied."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CONTENT, PERMISSION = "OPENCODE_CONFIG_CONTENT", "OPENCODE_PERMISSION"

# Its last matching rule wins, and it puts the keys of `tools` first. So these are named there too.
_FIRST = {"**": "ask", "todowrite*": "allow"}
# It never passes on a question of one of its own sub-agents, which would then wait for ever.
_LAST = {"task*": "deny"}

Json = dict[str, Any]


def environment(env: dict[str, str], folder: Path | None) -> dict[str, str]:
    own: Json = {}
    for text in _layers(env, folder):
        own = _merged(own, _with_rules(_parsed(text) or {}))
    given = _parsed(env.get(PERMISSION, "")) or {}
    added = {PERMISSION: json.dumps(_merged(_FIRST | given, _questions(_merged(_rules(own), given))) | _LAST)}
    if (content := _parsed(env.get(CONTENT, ""))) is not None:
        asked = {name: _questions(_rules(agent)) for name, agent in _table(own.get("agent")).items()}
        agents = {name: {"permission": rules} for name, rules in asked.items() if rules}
        ours = _merged({"tools": dict.fromkeys(_FIRST, True)}, _with_rules(content))
        added[CONTENT] = json.dumps(_merged(ours, {"agent": agents}))
    return added


def _layers(env: dict[str, str], folder: Path | None) -> Iterator[str]:
    """The texts of its configuration, weakest first."""
    home = Path(env.get("HOME") or Path.home())
    user = Path(env.get("XDG_CONFIG_HOME") or home / ".config", "opencode")
    project = [*reversed(folder.parents), folder] if folder else []
    places = [*project, *(place / ".opencode" for place in [*project, home]), env.get("OPENCODE_CONFIG_DIR")]
    names = "opencode.json", "opencode.jsonc"
    files = [*(user / name for name in ("config.json", *names)), env.get("OPENCODE_CONFIG")]
    for file in filter(None, files + [Path(place, name) for place in places if place for name in names]):
        try:
            yield Path(file).read_text("utf-8-sig", "replace") if Path(file).is_file() else ""
        except OSError:
            continue  # Nor can opencode read it.
    yield env.get(CONTENT, "")


def _parsed(text: str) -> Json | None:
    """JSON with comments and trailing commas."""
    for extra in r"//[^\n]*|/\*.*?\*/", r",(?=\s*[}\]])":
        text = re.sub(rf'(?s)("(?:[^"\\]|\\.)*+")|{extra}', r"\1", text)
    try:
        return _table(json.loads(text or "{}"))
    except (ValueError, RecursionError):
        return None


def _with_rules(config: Json) -> Json:
    """With a bare `"permission": "allow"` written out, here and in each agent, so that layers merge as its own do."""
    agents = {name: _with_rules(_table(agent)) for name, agent in _table(config.get("agent")).items()}
    bare = {"permission": {"*": config["permission"]}} if isinstance(config.get("permission"), str) else {}
    return config | bare | ({"agent": agents} if agents else {})


def _rules(config: Json) -> Json:
    """Its `permission`, over the older `tools`, where true means allowed."""
    switched_on = [name for name, on in _table(config.get("tools")).items() if on]
    older = {"edit" if name in ("write", "patch") else name: "allow" for name in switched_on}
    return older | _table(config.get("permission"))


def _questions(rules: Json) -> Json:
    """Only the rules that allow, each made into one that asks."""
    nested = {name: _questions(rule) for name, rule in rules.items() if isinstance(rule, dict)}
    return {name: nested.get(name, "ask") for name, rule in rules.items() if rule == "allow" or nested.get(name)}


def _merged(under: Json, over: Json) -> Json:
    both = {name for name in over if isinstance(under.get(name), dict) and isinstance(over[name], dict)}
    return under | over | {name: _merged(under[name], over[name]) for name in both}


def _table(value: object) -> Json:
    return value if isinstance(value, dict) else {}
