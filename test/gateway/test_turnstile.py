import asyncio
import itertools

from kirocrew.turnstile import Turnstile


async def test_tasks_that_come_together_go_through_in_order_and_a_few_in_each_pass_of_the_loop():
    turnstile, passes, through = Turnstile(3), 0, []

    async def arrive(number):
        await turnstile.go_through()
        through.append((passes, number))

    together = asyncio.gather(*map(arrive, range(20)))
    while not together.done():
        await asyncio.sleep(0)
        passes += 1
    assert [number for _, number in through] == list(range(20))
    assert max(len(list(group)) for _, group in itertools.groupby(through, lambda each: each[0])) == 3
