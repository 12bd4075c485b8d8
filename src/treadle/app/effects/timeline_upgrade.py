"""Who wrote each file in a track that 0.1.0 began, which kept no timeline of authors."""

import math
from pathlib import Path

from treadle.adapters.git.ledger import Author, AuthorTimeline
from treadle.engine.jobs.job import Job

TICK_SECONDS = 0.004  # By which the clock that stamps files may trail the keepers' clock.


def rebuild_timeline(timeline: AuthorTimeline, spool: Path, *, in_turn: bool) -> bool:
    """Make the timeline from the track's jobs, if it has any.

    A check may run while an agent stays up. A turn that has not been counted lasts until now, as
    it did for the release that began it.
    """
    spans: list[tuple[float, float, Author]] = []
    for folder in spool.glob("*/"):
        kind, job = folder.name.partition("-")[0], Job(folder)
        if kind in ("turn", "check", "setup") and (began := job.began()):
            ended = math.inf if job.alive() else job.last_active()
            spans.append((began - TICK_SECONDS, ended, "agent" if kind == "turn" else "check"))
    if not spans:
        return False
    if in_turn:
        spans.append((max(spans)[0], math.inf, "agent"))
    timeline.begin("person")
    for moment in sorted({at for span in spans for at in span[:2]} - {math.inf}):
        there = sorted((began, who) for began, ended, who in spans if began <= moment < ended)
        timeline.record(int(moment * 1e9), there[-1][1] if there else "person")
    return True
