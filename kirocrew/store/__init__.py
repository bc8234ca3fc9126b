"""The SQLite file that is the gateway's only truth."""

from kirocrew.store.commit_loop import Refusal, Store, Tx
from kirocrew.store.db import Db, Record, columns, to_json

__all__ = ["Db", "Record", "Refusal", "Store", "Tx", "columns", "to_json"]
