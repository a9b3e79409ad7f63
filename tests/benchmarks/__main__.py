"""Run the benchmark: `tox -e bench`, or `tox -e bench -- --only warm --backend sqlite`."""

import argparse
import asyncio
import inspect
import json
import sys
import tempfile
import uuid
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from sessionstore_testkit import services
from tests.benchmarks import costs, races, report, text
from tests.benchmarks.contenders import CHECKPOINTED, SERVERS

LENGTHS = (10, 100, 500, 5000)
NETWORKED = ("postgres", "redis", "mongo")


class Place:
    """A backend. On a server all share one database; elsewhere each `url()` is a new file."""

    def __init__(self, backend, stack):
        self.backend = backend
        self._folder = stack.enter_context(tempfile.TemporaryDirectory())
        local = backend in ("memory", "file", "sqlite")
        self._service = None if local else stack.enter_context(services.start(backend))
        self.description = self._service.description if self._service else backend

    def url(self):
        if self._service:
            return self._service.url
        slash = "/" * (self.backend == "sqlite")
        return f"{self.backend}://{slash}{self._folder}/{uuid.uuid4().hex}"


def scenarios(rounds, names):
    race = partial(races.race, rounds=rounds)
    for length in LENGTHS:
        yield (
            f"warm {length}",
            (*SERVERS, "memory", "file"),
            partial(race, length=length, names=names),
        )
    yield "concurrent", SERVERS, partial(race, length=100, names=races.CONCURRENT, sessions=32)
    snapshots = ("ours: save_snapshot", "ours: LangGraphSaver", "LangGraph")
    large = {"custom": {"notes": text.document(200_000)}, "artifacts": [text.image(1_000_000)]}
    for field, value in large.items():
        run = partial(race, length=100, names=snapshots, bulk={field: value})
        yield f"large {field}", CHECKPOINTED, run
    yield "delay", NETWORKED, partial(races.delayed, rounds=rounds)
    yield "cold", SERVERS, partial(races.cold, rounds=rounds)
    yield "round trips", ("postgres", "mysql", "redis"), costs.round_trips
    yield "bytes", ("sqlite",), costs.stored_bytes
    yield "flatness", SERVERS, costs.flatness
    yield "abort", ("file", "sqlite", "postgres", "redis", "firestore"), costs.abort_latency
    yield "memory", ("file", *SERVERS), costs.peak_memory
    yield "copy", ("sqlite",), costs.copying
    yield "lookup", ("file", *SERVERS), costs.lookup


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="scenarios that begin so")
    parser.add_argument("--backend", action="append")
    parser.add_argument("--contender", action="append", help="for the warm scenarios")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    options = parser.parse_args()
    plan = [
        scenario
        for scenario in scenarios(options.rounds, options.contender)
        if scenario[0].startswith(tuple(options.only or [""]))
    ]
    results = {"servers": {}, "figures": {}}
    for backend in dict.fromkeys(backend for _, backends, _ in plan for backend in backends):
        if backend not in (options.backend or [backend]):
            continue
        with ExitStack() as stack:
            place = Place(backend, stack)
            results["servers"][backend] = place.description
            for name, backends, run in plan:
                if backend in backends:
                    figures = run(place)
                    figures = asyncio.run(figures) if inspect.iscoroutine(figures) else figures
                    results["figures"].setdefault(name, {})[backend] = figures
                    shown = "; ".join(f"{key} {value:.2f}" for key, value in figures.items())
                    print(f"{backend}, {name}: {shown}", file=sys.stderr, flush=True)
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "results.json").write_text(json.dumps(results, indent=2))
    report.write(results, options.out)


if __name__ == "__main__":
    main()
