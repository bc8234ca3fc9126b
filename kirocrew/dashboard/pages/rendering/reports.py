"""The sub-agents' reports in a synthesis row, without what is there only for the agent."""

import re
from typing import NamedTuple

# As `crew.synthesis` frames them. It defuses each report, so none can hold a frame of its own.
_FRAME = re.compile(r"^\[Subagent result (\d+)\]\nTask: |\n\[End of subagent result\]$", re.MULTILINE)


class Report(NamedTuple):
    id: str
    task: str
    state: str
    error: str
    answer: str


def reports(prompt: str) -> list[Report]:
    parts = _FRAME.split(prompt)
    return [_report(number, body) for number, body in zip(parts[1::2], parts[2::2], strict=True) if number]


def _report(number: str, body: str) -> Report:
    task, _, rest = body.partition("\nOutcome: ")
    outcome, _, answer = rest.partition("\n\n")
    state, _, more = outcome.partition(".")
    return Report(number, task, state, more.strip() if state == "failed" else "", answer)
