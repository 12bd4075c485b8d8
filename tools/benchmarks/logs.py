"""Large logs, made quickly: a real track's events, stored again and again under other names."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count, groupby, islice

from tools.benchmarks.harness import TREADLE, Project
from treadle.adapters.home import Home
from treadle.engine.log.sqlite.log import SqliteLog
from treadle.engine.log.store import Append, Record, Rejected

MODEL, LONG = "model-track", "long"
GROUP = 10_000  # Events in one commit.
AGENT = 'cat >/dev/null; echo step >>work.txt; echo "<promise>NEXT</promise>"'
MAX_ITERATIONS = 10  # The exit code.


def fill(project: Project, *, iterations: int, tracks: int = 1, events: int = 0) -> int:
    """Store ended tracks until there are so many tracks and events. Counts the tracks."""
    flags = ("--name", MODEL, "--agent-command", AGENT, "--max-iterations", str(iterations))
    project.run(TREADLE, "run", "Take one step.", *flags, expect=MAX_ITERATIONS)
    with closing(SqliteLog(Home(project.home).log)) as log:
        model = [record for record in log.scan() if MODEL in record.stream]
        stored = 1
        while stored < tracks or log.head() < events:
            results = log.append(renamed(model, f"copy-{stored}"))
            assert not any(isinstance(result, Rejected) for result in results)
            stored += 1
    return stored


def renamed(model: Sequence[Record], name: str) -> list[Append]:
    """One append for each message of the model. The log gives them hashes of their own."""
    appends = []
    for (stream, time, cause), group in groupby(model, lambda r: (r.stream, r.time, r.cause)):
        records = list(group)
        events = [(r.type, r.data.replace(MODEL.encode(), name.encode())) for r in records]
        stream, cause = stream.replace(MODEL, name), cause.replace(MODEL, name)
        appends.append(Append(stream, records[0].version - 1, time, cause, events))
    return appends


def lengthen(project: Project, events: int) -> None:
    """Store the track named LONG, with so many events."""
    fill(project, iterations=3)
    with closing(SqliteLog(Home(project.home).log)) as log:
        appends = islice(endless([r for r in log.scan() if MODEL in r.stream]), events)
        while group := list(islice(appends, GROUP)):
            assert not any(isinstance(result, Rejected) for result in log.append(group))


def endless(model: list[Record]) -> Iterator[Append]:
    """A real track's start, and then its second iteration for ever, each in a new session."""
    _, second, third = (i for i, record in enumerate(model) if record.type == "IterationStarted")
    versions: dict[str, int] = {}
    for session in count(1):
        for record in model[second:third] if session > 1 else model[:second]:
            stream = record.stream.replace(MODEL, LONG)
            if stream.startswith("session/"):
                stream = f"session/{LONG}/{session}"
            versions[stream] = versions.get(stream, 0) + 1
            event = record.type, record.data.replace(MODEL.encode(), LONG.encode())
            yield Append(stream, versions[stream] - 1, record.time, record.cause, [event])
