"""Us and the peers, taking turns on the same server. Every figure is milliseconds a turn."""

import asyncio
import gc
import itertools
import statistics
import subprocess
import sys
import uuid
from contextlib import AsyncExitStack
from time import perf_counter

from sessionstore_testkit.services.proxy import Proxy
from tests.benchmarks import contenders, text

TURNS_A_ROUND = 10
PLAIN = ("ours: append", "ours: save_snapshot", "LangGraph", "OpenAI Agents")
CONCURRENT = ("ours: aio append", "LangGraph, async", "OpenAI Agents")


class Runner:
    """One chat, and what it must read back."""

    def __init__(self, contender, store, seed, bulk=None):
        self.name = contender.name
        self.chat = contender.chat(store, uuid.uuid4().hex, bulk)
        self._turns = text.turns(seed)
        self.said = []

    def take(self, count):
        turns = list(itertools.islice(self._turns, count))
        self.said += [message["content"] for turn in turns for message in turn]
        return turns

    async def seeded(self, count):
        await self.chat.seed(self.take(count))
        await self.verify()
        return self

    async def play(self, turns):
        for turn in turns:
            await self.chat.add(await self.chat.read(), turn)

    async def verify(self):
        if self.chat.texts(await self.chat.read()) != self.said:
            raise AssertionError(f"{self.name} read back something else")


def field(backend, length, names=None):
    return [
        each
        for each in contenders.ALL
        if backend in each.backends
        and length <= each.most_turns
        and each.name in (names or [each.name])
    ]


async def race(place, length, rounds, names=None, sessions=1, bulk=None, url=None):
    """The median over interleaved rounds, each the mean of ten turns at about this length."""
    entrants = field(place.backend, length, names)
    times = {each.name: [] for each in entrants}
    async with AsyncExitStack() as stack:
        stores, runners = {}, {}
        for each in entrants:
            stores[each] = await each.open(place.backend, url or place.url(), stack)
        for number in range(rounds + 1):  # The first warms up.
            for each in entrants if number % 2 else entrants[::-1]:
                if number == 0 or length < 100:
                    runners[each] = [
                        await Runner(each, stores[each], f"{number} {n}", bulk).seeded(
                            length - (5 if length < 100 else 5 * rounds + 10)
                        )
                        for n in range(sessions)
                    ]
                plays = [runner.play(runner.take(TURNS_A_ROUND)) for runner in runners[each]]
                gc.collect()
                gc.freeze()  # Or the others' imports and histories would slow each collection.
                started = perf_counter()
                await asyncio.gather(*plays)
                if number:
                    times[each.name].append((perf_counter() - started) / TURNS_A_ROUND / sessions)
                for runner in runners[each]:
                    await runner.verify()
    gc.unfreeze()
    return {name: 1000 * statistics.median(each) for name, each in times.items()}


async def delayed(place, rounds):
    with Proxy(place.url(), delay=0.002) as proxy:
        return await race(place, 100, min(rounds, 3), PLAIN, url=proxy.url)


async def cold(place, rounds):
    """From opening the store in a new process, with its modules imported, to having the history."""
    commands = {}
    for each in field(place.backend, 500, PLAIN):
        async with AsyncExitStack() as stack:
            url = place.url()
            runner = await Runner(each, await each.open(place.backend, url, stack), 0).seeded(500)
            commands[each.name] = [each.name, place.backend, url, place.url(), runner.chat.id]
    times = {name: [] for name in commands}
    for _ in range(min(rounds, 3)):
        for name, arguments in commands.items():
            command = [sys.executable, "-m", "tests.benchmarks.children", "resume", *arguments]
            times[name].append(float(subprocess.check_output(command)))
    return {name: 1000 * statistics.median(each) for name, each in times.items()}
