"""Large logs, made quickly: a real track's events, stored again and again under other names."""

from collections.abc import Sequence
from contextlib import closing
from itertools import groupby

from tools.benchmarks.harness import TREADLE, Project
from treadle.log.sqlite.log import SqliteLog
from treadle.log.store import Append, Record, Rejected
from treadle.service.home import Home

MODEL = "model-track"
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
