"""A row that is being streamed to one page, at a cost that is linear in its length."""

from kirocrew.dashboard.pages.drawing import draw_growing
from kirocrew.dashboard.serving.call import Call

ALWAYS_REDRAWN = 6000
REDRAWN_AFTER_GROWTH = 1.125


class GrowingRow:
    """Blocks that have ended are drawn once. The open one is drawn again as it grows, but ever more rarely."""

    def __init__(self, row_id: int, text: str) -> None:
        self.row_id = row_id
        self._length = len(text)
        self._open = ""
        self._unsent = [text]
        self._redraw_at = 0.0
        self._looked_at_fence = False
        self._begun = False

    def add(self, text: str, offset: int) -> None:
        if unseen := text[self._length - offset :]:
            self._length += len(unseen)
            self._unsent.append(unseen)

    async def news(self, call: Call) -> dict[str, object] | None:
        """The data of a `stream` frame: HTML, or between two drawings of a long block, plain text to append."""
        text = "".join(self._unsent)
        if not text:
            return None
        self._unsent.clear()
        self._open += text
        early = ALWAYS_REDRAWN < len(self._open) < self._redraw_at
        # A fence most likely ends the block, which is worth one drawing ahead of time.
        if early and (self._looked_at_fence or "```" not in self._open[-len(text) - 2 :]):
            return {"mid": self.row_id, "text": text}
        self._looked_at_fence = early
        blocks = await draw_growing(call, self._open)
        self._open = self._open[blocks.open_at :]
        self._redraw_at = len(self._open) * REDRAWN_AFTER_GROWTH
        first, self._begun = not self._begun, True
        return {"mid": self.row_id, "first": first, "settled": blocks.settled, "open": blocks.open}
