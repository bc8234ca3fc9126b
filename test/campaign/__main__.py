"""Kills the gateway under load: `python test/campaign --kills 1000`. Exits with 1 if it finds a fault."""

import argparse
import asyncio
import contextlib
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from campaign.lane import lane
from campaign.ledger import FAULTS

INSPECT_EVERY = 25


def listed(counters):
    return ", ".join(f"{count:,} {name}" for name, count in sum(counters, Counter()).most_common())


def faults(lanes):
    return ", ".join(f"{sum(len(each.ledger.faults[name]) for each in lanes)} {name}" for name in FAULTS)


async def main(options):
    folder, began = Path(tempfile.mkdtemp(prefix="kirocrew-campaign-")), time.monotonic()
    reported = set()

    async def run(one, kills):
        for number in range(1, kills + 1):
            await one.kill_once()
            if number % INSPECT_EVERY == 0 or number == kills:
                await one.inspect()
                done = sum(each.kills.total() for each in lanes)
                print(f"{time.monotonic() - began:5.0f} s, {done} kills: {faults(lanes)}", file=sys.stderr)
                found = {f"{one.folder}: {name}: {fault}" for name in FAULTS for fault in one.ledger.faults[name]}
                for fault in sorted(found - reported):
                    print(fault, file=sys.stderr)
                reported.update(found)

    async with contextlib.AsyncExitStack() as stack, asyncio.TaskGroup() as group:
        seeds = [f"{options.seed}.{number}" for number in range(options.lanes)]
        lanes = [await stack.enter_async_context(lane(folder / seed, seed)) for seed in seeds]
        for number, one in enumerate(lanes):
            group.create_task(run(one, len(range(number, options.kills, options.lanes))))

    print(f"Seed {options.seed}, {time.monotonic() - began:.0f} s")
    print(f"Kills: {listed(each.kills for each in lanes)}")
    print(f"Acknowledged: {listed(each.ledger.acknowledged for each in lanes)}")
    print(f"Seen: {listed(each.seen for each in lanes)}")
    print(f"Found: {faults(lanes)}")
    if reported:
        sys.exit(f"The data folders are kept in {folder}")
    shutil.rmtree(folder)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kills", type=int, default=100)
parser.add_argument("--seed", default="1", help="fixes the choices of the killer, the clients and the agents")
parser.add_argument("--lanes", type=int, default=1, help="gateways side by side, each with its own data folder")
asyncio.run(main(parser.parse_args()))
