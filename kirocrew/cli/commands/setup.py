"""`kirocrew setup`: the questions of the first-run page, in the terminal or as flags."""

import os
import sys
from typing import Any

import click

from kirocrew.cli import connection, output
from kirocrew.first_run import services

MAX_SHOWN_MODELS = 15

Fields = dict[str, Any]

_SERVICES = {service.id: service for service in services.SERVICES}


@click.command("setup")
@click.option("--agent", metavar="NAME", help="Use this agent, from PATH or config.toml, in place of the built-in one.")
@click.option("--service", type=click.Choice(list(_SERVICES), False), help="Use this service at its usual address.")
@click.option("--base-url", metavar="URL", help="Use the endpoint at this address.")
@click.option("--provider", type=click.Choice(["openai", "anthropic"], False), help="Its API. [default: openai]")
@click.option("--model", metavar="NAME", help="The model. [default: a suggestion from the endpoint's list]")
@click.option("--context-tokens", type=int, help="The model's context size. [default: what the endpoint says]")
@click.option("--key-env", metavar="VARIABLE", help="Take the API key from this environment variable.")
@click.option("--key-stdin", is_flag=True, help="Read the API key from standard input.")
@click.option("--resume/--no-resume", default=None, help="Resume interrupted turns automatically, or do not.")
@output.json_option
def command(
    agent: str | None, service: str | None, key_env: str | None, key_stdin: bool, as_json: bool, **given: Any
) -> None:
    """Choose an agent or a model, try it with one request, and save it.

    It asks questions unless --agent, --service or --base-url is given. A key is never an argument, which other users
    and your shell's history could read.

    \b
    kirocrew setup --service ollama --resume
    kirocrew setup --service openai --key-env OPENAI_API_KEY
    pass show llm | kirocrew setup --base-url https://llm.example.com/v1 --key-stdin
    """
    flags = {name: value for name, value in given.items() if value is not None}
    if agent and (service or key_env or key_stdin or flags.keys() - {"resume"}):
        raise click.UsageError("--agent takes none of the options for a model: that agent has its own settings.")
    if key_env and key_stdin:
        raise click.UsageError("Give --key-env or --key-stdin, not both.")
    scripted = bool(agent or service or "base_url" in flags)
    if not scripted and (key_env or key_stdin or as_json or flags.keys() - {"resume"}):
        raise click.UsageError("Add --agent, --service or --base-url. With no option, it asks.")
    with connection.connect(even_if_stopped=True) as gateway:
        if scripted:
            choice = {"agent": agent} if agent else _endpoint(_SERVICES.get(service or "")) | _key(key_env, key_stdin)
            saved = gateway.call("POST", "/api/setup", choice | flags)
        else:
            saved = _interview(gateway, flags.get("resume"))
    if as_json:
        output.print_json(saved)
        return
    click.echo(f"It answered: {output.inert(saved['reply'])}")
    model = saved["model"] and f"{output.inert(saved['model'])}, with a context of {saved['context_tokens']:,} tokens"
    click.echo(f"Saved. New chats use {model or saved['agent']}.")


def _endpoint(service: services.Service | None) -> Fields:
    return {"provider": service.provider, "base_url": service.base_url} if service else {}


def _key(variable: str | None, from_stdin: bool = False) -> Fields:
    """Read here: a running gateway has another environment."""
    if from_stdin:
        return {"key": sys.stdin.buffer.read().decode("utf-8-sig", "replace")}
    if variable and not os.environ.get(variable, "").strip():
        raise click.UsageError("--key-env takes the name of a variable that is set, such as OPENAI_API_KEY.")
    return {"key": os.environ[variable], "key_env": variable} if variable else {}


def _interview(gateway: connection.Connection, resume: bool | None) -> Any:
    while True:
        try:
            choice = _ask_for_choice(gateway)
            if resume is None:
                click.echo("\nA resumed turn may repeat work, and spends model turns while you are away.")
                now = gateway.call("GET", "/api/dashboard/config")["resume_interrupted_turns"]
                resume = click.confirm("Resume automatically after a restart or an error?", default=now)
            click.echo("\nTrying it with one request…")
            return gateway.call("POST", "/api/setup", choice | {"resume": resume})
        except connection.Refused as refusal:
            click.echo(f"\n{output.inert(refusal.message)}", err=True)
            if not click.confirm("Nothing was saved. Choose again?", default=True):
                raise SystemExit(1) from None


def _ask_for_choice(gateway: connection.Connection) -> Fields:
    options: list[tuple[str, Fields, bool]] = []
    for agent in gateway.call("GET", "/api/setup")["agents"]:
        options.append((f"{agent['name']}, which is installed. {agent['reason']}", {"agent": agent["name"]}, False))
    for each in services.with_key_in_environment():
        options.append((f"The key in {each.key_env}, at {each.base_url}", _endpoint(each) | _key(each.key_env), False))
    for each in services.SERVICES:
        how = "with a key that you paste" if each.key_env else "a local server"
        options.append((f"{each.name}, {how}", _endpoint(each), True))
    options.append(("Another OpenAI-compatible endpoint", {"base_url": None}, True))
    click.echo("What should answer in your chats?")
    for number, (label, _, _) in enumerate(options, 1):
        click.echo(f"{number:3}  {label}")
    _, choice, asks = options[click.prompt("Choose", 1, type=click.IntRange(1, len(options))) - 1]
    if asks:
        choice["base_url"] = click.prompt("Address", choice["base_url"], type=str)
        choice["key"] = click.prompt("API key (hidden; Enter for none or the saved one)", "", True, show_default=False)
    return choice if "agent" in choice else choice | {"model": _ask_for_model(gateway, choice)}


def _ask_for_model(gateway: connection.Connection, endpoint: Fields) -> str:
    try:
        listing = gateway.call("POST", "/api/setup/models", endpoint)
    except connection.Refused as refusal:
        if refusal.code != "models_not_listed":
            raise
        return str(click.prompt("The endpoint lists no models. Model"))
    names = [output.inert(model["name"]) for model in listing["models"]]
    more = f", and {len(names) - MAX_SHOWN_MODELS} more" if len(names) > MAX_SHOWN_MODELS else ""
    click.echo(f"Its models: {', '.join(names[:MAX_SHOWN_MODELS])}{more}")
    return str(click.prompt("Model", output.inert(listing["suggested"])))
