"""What the clients asked for and were told, and the comparison of that with a store."""

import itertools
import json
import math
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

MARK = re.compile(r"w\d+x")
FAULTS = ("lost", "doubled", "resumed after Stop", "orphans", "damaged stores", "other faults")


@dataclass
class Write:
    """`acknowledged` stays None when the kill took the answer, and is False after a refusal."""

    kind: str
    acknowledged: bool | None = None


@dataclass
class Stop:
    """From its acknowledgement until a person next asks for work, nothing may start in the chat."""

    slot_id: int
    since: float
    until: float = math.inf


class Ledger:
    def __init__(self):
        self.writes = {}
        self.stops = []
        self.facts = []
        """Acknowledged writes that carry no mark, each as a query, with its values, that must find a row."""
        self.acknowledged = Counter()
        self.faults = {name: set() for name in FAULTS}
        self._numbers = itertools.count(1)

    def mark(self, kind):
        """A word that no other write holds, by which this one is found again."""
        mark = f"w{next(self._numbers)}x"
        self.writes[mark] = Write(kind)
        return mark

    def answered(self, mark, accepted):
        self.writes[mark].acknowledged = accepted
        self.acknowledged[self.writes[mark].kind] += accepted

    def expect(self, kind, query, *values):
        self.acknowledged[kind] += 1
        self.facts.append((kind, query, values))

    def stopped(self, slot_id):
        self.stops.append(Stop(slot_id, time.time()))
        return self.stops[-1]

    def compare(self, db, prompts, clients):
        places = {kind: query for client in clients for kind, query in client.places.items()}
        for query in {query for client in clients for query in client.at_most_once}:
            self.faults["doubled"].update(str(row) for row, count in Counter(db.execute(query)).items() if count > 1)
        if (finding := db.execute("PRAGMA integrity_check").fetchall()) != [("ok",)]:
            self.faults["damaged stores"].add(str(finding))
        self.faults["damaged stores"].update(map(str, db.execute("PRAGMA foreign_key_check")))
        self._compare_writes(db, places)
        self._compare_prompts(db, prompts)
        self._compare_stops(db, prompts)

    def _compare_writes(self, db, places):
        found = {kind: _marks(text for (text,) in db.execute(query)) for kind, query in places.items()}
        for mark, write in self.writes.items():
            copies = found[write.kind][mark]
            if write.acknowledged and not copies:
                self.faults["lost"].add(f"{write.kind} {mark}")
            if copies > (write.acknowledged is not False):
                self.faults["doubled"].add(f"{write.kind} {mark}")
        for kind, query, values in self.facts:
            if not db.execute(query, values).fetchone():
                self.faults["lost"].add(f"{kind} {values}")

    def _compare_prompts(self, db, prompts):
        given = _marks(prompt["text"] for prompt in prompts)
        for (source,) in db.execute("SELECT source FROM notes WHERE context = 'delivered'"):
            if MARK.fullmatch(source) and not given[source]:
                self.faults["lost"].add(f"{source} counts as delivered, and no agent got it")
        asked = Counter(prompt["text"].rpartition("\n")[2] for prompt in prompts)
        for mark, write in self.writes.items():
            if write.kind == "messages" and asked[mark] > 1:
                self.faults["doubled"].add(f"{mark} was put to the agent {asked[mark]} times")

    def _compare_stops(self, db, prompts):
        by_slot = defaultdict(list)
        for prompt in prompts:
            by_slot[int(prompt["folder"].rpartition("/")[2].partition("-")[0])].append(prompt)
        for stop in self.stops:
            went_on = db.execute(
                "SELECT id FROM turns WHERE slot_id = :slot_id AND (opened_at > :since AND opened_at < :until"
                " OR opened_at < :since AND ended_at > :since AND ending NOT IN ('stopped', 'chat_closed'))",
                vars(stop),
            )
            self.faults["resumed after Stop"].update(f"turn {turn_id}" for (turn_id,) in went_on)
            # A prompt written just before the Stop can be read just after it, but not by an agent that was busy.
            late = [each for each in by_slot[stop.slot_id] if stop.since < each["free_since"] < each["at"] < stop.until]
            self.faults["resumed after Stop"].update(map(json.dumps, late))


def _marks(texts):
    return Counter(mark for text in texts for mark in set(MARK.findall(text)))
