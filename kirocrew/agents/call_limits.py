"""How much of a tool call its row keeps, in characters."""

MAX_TITLE = 2000
MAX_OUTPUT = 20_000
MAX_INPUT = 200_000
"""Of the input, and of each side of a diff."""
MAX_DIFFS = 20
MAX_DIFF_CHARACTERS = 2_000_000  # Of them all, so that no row is longer than the longest reply by much.
