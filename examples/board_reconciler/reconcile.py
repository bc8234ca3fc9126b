"""Leaves a note in the chat `board` when cards have moved since the last run.

kirocrew app add examples/board_reconciler
python examples/board_reconciler/reconcile.py examples/board_reconciler/board.json
"""

import asyncio
import json
import sys
import uuid
from pathlib import Path

from kirocrew.client import Client, KiroCrewError

MAX_LISTED = 50


def changes(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """Both map each card to its column."""
    return [
        f"- {card}: {before.get(card, 'new')} → {now.get(card, 'removed')}"
        for card in before | now
        if before.get(card) != now.get(card)
    ]


async def reconcile(board: Path) -> str:
    cards = {card: column for column, listed in json.loads(board.read_bytes()).items() for card in listed}
    async with Client("board-reconciler") as crew:
        state = await crew.config()
        if "unsent" not in state:
            moved = changes(state.get("cards", {}), cards)
            if not moved:
                return "Nothing has moved."
            text = "\n".join([f"Board reconciled, {len(moved)} changed:", *moved[:MAX_LISTED]])
            # The note and its key are saved before it is sent, so a run that dies midway neither loses nor repeats it.
            state = {"cards": cards, "unsent": {"text": text, "key": uuid.uuid4().hex}}
            await crew.save_config(state)
        unsent = state.pop("unsent")
        await crew.create_slot("board", title="Board")
        await crew.note("board", unsent["text"], source="board", key=unsent["key"])
        await crew.save_config(state)
        return str(unsent["text"])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        print(asyncio.run(reconcile(Path(sys.argv[1]))))
    except (KiroCrewError, OSError) as error:
        sys.exit(str(error))
