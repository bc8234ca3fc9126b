"""The SQLite file that is the gateway's only truth."""

from kirocrew.store.commit_loop import Long, Refusal, Store, Tx, long_if
from kirocrew.store.db import Db, Record, columns, to_json

__all__ = ["Db", "Long", "Record", "Refusal", "Store", "Tx", "columns", "long_if", "to_json"]
