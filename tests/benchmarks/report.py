"""The figures as the tables and the chart of docs/performance.md, with each target's verdict."""

from matplotlib import pyplot

from tests.benchmarks.contenders import SERVERS

LENGTHS = (10, 100, 500, 5000)
PLAIN_PEERS = ("LangGraph", "OpenAI Agents", "ADK")
TITLES = {"sqlite": "SQLite", "postgres": "PostgreSQL", "redis": "Redis", "mongo": "MongoDB"}
TITLES |= {"mysql": "MySQL", "firestore": "Firestore", "memory": "Memory", "file": "Files"}
MATCHES = {
    "ours: append": PLAIN_PEERS,
    "ours: aio append": ("OpenAI Agents", "ADK", "LangGraph, async"),
    "ours: save_snapshot": ("LangGraph",),
    "ours: save_snapshot, own ids": ("LangGraph",),
    "ours: OpenAISession": ("OpenAI Agents",),
    "ours: LangGraphSaver": ("LangGraph",),
    "ours: LangGraphSaver, whole graph": (
        "LangGraph, whole graph",
        "LangGraph, whole graph, DeltaChannel",
    ),
    "ours: LangGraphSaver, whole graph, plain list": ("LangGraph, whole graph",),
    "ours: LangGraphSaver, whole graph, DeltaChannel": ("LangGraph, whole graph, DeltaChannel",),
    "ours: AdkSessionService": ("ADK",),
    "ours: GenkitSessionStore": ("Genkit",),
    "ours: AgentFrameworkHistory": ("Agent Framework",),
    "ours: AgentFrameworkSessionStore": ("Agent Framework, sessions",),
}
"""The peers of each row."""
SAME_AS = {"ours: LangGraphSaver, whole graph, plain list": "ours: LangGraphSaver, whole graph"}
"""Rows that hold another row's times against other peers."""
CEILINGS = {
    "flatness": ("cost at 5,000 turns over cost at 50", 1.5),
    "lookup": ("lookup among 100,000 sessions (files: 10,000) over among 100", 1.5),
    "bytes": ("bytes for 500 turns over the transcript's", 1),
    "abort": ("ms for an abort to reach another process", 50),
    "memory": ("peak memory over the size of a 100 MB state", 5),
    "copy": ("`sessionstore copy`", 1.5),
    "round trips": ("round trips", 1),
}


def target(name, backend, length):
    if name == "ours: append":
        return (2 if length >= 500 else 1.3) if backend == "sqlite" else 3 if length >= 100 else 2
    return 2 if length >= (500 if backend == "sqlite" else 100) else 1


def speedup(times, name, peers):
    name = SAME_AS.get(name, name)
    rivals = [times[peer] for peer in peers if peer in times]
    return min(rivals) / times[name] if rivals and name in times else None


def verdict(ratio, least):
    if ratio is None:
        return ""
    return f"{ratio:.1f}x" if ratio >= least else f"**{ratio:.2f}x, missed ({least}x)**"


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *(row for row in rows if any(row[2:]))]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def tables(figures):
    def warm(backend, length):
        return figures.get(f"warm {length}", {}).get(backend, {})

    turns = [f"{length:,} turns" for length in LENGTHS]
    yield table(
        "Times as fast as the fastest peer, in a warm process",
        ["Interface", "Backend", *turns],
        (
            [name.removeprefix("ours: "), TITLES[backend]]
            + [
                verdict(speedup(warm(backend, n), name, peers), target(name, backend, n))
                for n in LENGTHS
            ]
            for name, peers in MATCHES.items()
            for backend in TITLES
        ),
    )
    yield table(
        "Times as fast as the fastest peer, in other conditions",
        ["Condition", "Interface", *(TITLES[backend] for backend in SERVERS)],
        (
            [label, name.removeprefix("ours: ")]
            + [
                verdict(speedup(figures.get(key, {}).get(backend, {}), name, MATCHES[name]), least)
                for backend in SERVERS
            ]
            for key, label, least in [
                ("concurrent", "32 concurrent sessions of 100 turns", 2),
                ("cold", "resuming 500 turns in a new process", 1),
                ("delay", "2 ms of network delay, 100 turns", 1),
                ("large custom", "200 KB of unchanged `custom`, 100 turns", 1),
                ("large artifacts", "an unchanged 1 MB image, 100 turns", 1),
            ]
            for name in MATCHES
        ),
    )
    yield table("Costs", ["Measure", "At most", "Found"], cost_rows(figures))
    yield table(
        "Milliseconds a turn, in a warm process",
        ["Backend", "Contender", *turns],
        (
            [TITLES[backend], name]
            + [f"{ms:.2f}" if (ms := warm(backend, n).get(name)) else "" for n in LENGTHS]
            for backend in TITLES
            for name in warm(backend, 100)
        ),
    )


def cost_rows(figures):
    for key, (label, ceiling) in CEILINGS.items():
        by_backend = figures.get(key, {})
        for part in dict.fromkeys(part for found in by_backend.values() for part in found):
            most = 3 if part == "cold read" else ceiling
            cells = [
                f"{TITLES[backend]} {value:.3g}"
                if value <= most
                else f"**{TITLES[backend]} {value:.3g}, missed**"
                for backend, found in by_backend.items()
                for value in [found[part]]
            ]
            yield [
                label + ("" if part in ("ratio", "ms") else f": {part}"),
                str(most),
                ", ".join(cells),
            ]


def chart(figures, path):
    styles = {
        "ours: append": ("#0b63ce", "-"),
        "ours: save_snapshot": ("#0b63ce", "--"),
        "LangGraph": ("#d1495b", "-"),
        "OpenAI Agents": ("#e8a013", "-"),
        "ADK": ("#7a5195", "-"),
        "floor": ("#888888", ":"),
    }
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(1, 4, figsize=(11, 3.6), sharey=True, layout="constrained")
    for axis, backend in zip(axes, SERVERS, strict=True):
        for name, (colour, dashes) in styles.items():
            times = [figures.get(f"warm {n}", {}).get(backend, {}).get(name) for n in LENGTHS]
            axis.plot(LENGTHS, times, dashes, color=colour, marker=".", label=name)
        axis.set(xscale="log", yscale="log", title=TITLES[backend], xlabel="turns so far")
        axis.set_xticks(LENGTHS, map(str, LENGTHS))
        axis.yaxis.set_major_formatter("{x:g}")
        axis.grid(alpha=0.3)
    axes[0].set_ylabel("ms a turn (lower is better)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def write(results, folder):
    figures = results["figures"]
    (folder / "tables.md").write_text("\n".join(tables(figures)))
    if figures.get("warm 100", {}).keys() >= set(SERVERS):
        chart(figures, folder / "performance.svg")
    print(f"The results are in {folder}.")
