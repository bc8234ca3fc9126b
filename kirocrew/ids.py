"""Ids in the store. None is ever reused."""

from typing import NewType

SlotId = NewType("SlotId", int)
TurnId = NewType("TurnId", int)
RowId = NewType("RowId", int)
NoteId = NewType("NoteId", int)
TokenId = NewType("TokenId", int)
ApprovalId = NewType("ApprovalId", str)
