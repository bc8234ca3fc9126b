"""How much of a tool call its row keeps."""

MAX_TITLE = 2000
MAX_OUTPUT = 20_000
MAX_INPUT = 200_000
"""Of the input, and of each side of a diff."""
MAX_INPUT_DEPTH = 56  # What lies deeper is kept as text, since an import reads 64 levels.
MAX_DIFFS = 20
MAX_DIFF_BYTES = 2_000_000  # Of them all, as JSON.
