"""What every kind of check has at hand, and what it gives back."""

import json
import os
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from treadle.actors.counting import Tally
from treadle.actors.track.pending import RunCheck
from treadle.adapters.git.snapshots import Workspace
from treadle.app.effects.context import EffectContext
from treadle.engine.jobs import spool
from treadle.engine.jobs.job import Job
from treadle.text.durations import format_duration

OUTPUT_CHARACTERS = 6_000  # Room for a few failures in a prompt, even with several checks.

T = TypeVar("T")


class Finding(NamedTuple):
    passed: bool
    summary: str
    output: str = ""
    seconds: float = 0
    tokens: int = 0
    cost: float = 0
    cut: bool = False
    """It was ended before its own timeout, and so says nothing of the work."""
    gist: str = ""
    """What tells this finding from another, if the output does not."""
    reset: float | None = None
    """When the usage limit that cut it ends."""
    tests: Tally | None = None


class CheckRun:
    """One attempt at one check."""

    def __init__(self, context: EffectContext, workspace: Workspace, effect: RunCheck) -> None:
        self.context, self.workspace, self.effect = context, workspace, effect
        self.assignment = workspace.assignment
        self.job: Job = context.job(effect.key)
        self.seconds = min(effect.timeout, effect.seconds_left)

    def unfinished(self, output: str) -> Finding:
        """The finding of a job that was ended."""
        exited = self.job.exit()
        late = exited and exited.cause == "deadline" and self.seconds == self.effect.timeout
        summary = f"timed out after {format_duration(self.seconds)}" if late else "cut short"
        return Finding(False, summary, output, self.job.elapsed(), cut=not late)

    def once(self, name: str, observe: Callable[[], T]) -> T:
        """What the first host to ask saw. It is on disk before it is returned. This blocks."""
        path = self.context.spool / f"{name}.json"
        if not path.exists():
            draft = path.with_name(f".{spool.new_token()}")
            with draft.open("w") as file:
                json.dump(observe(), file)
                file.flush()
                os.fsync(file.fileno())
            try:
                path.hardlink_to(draft)
            except FileExistsError:
                pass  # A rival host was first.
            finally:
                draft.unlink()
            spool.sync(path)
        seen: T = json.loads(path.read_text())
        return seen
