"""A turn's time, on its keeper's clock, which stands still while the machine is suspended.

A turn is a stretch of work and, for each request that goes to a person, a wait and another
stretch. Each is an allowance of the job, so the keeper enforces it and any host can read it.
"""

from treadle.actors.track.limits import PERMISSION_SECONDS
from treadle.actors.turns import TurnControls
from treadle.engine.jobs.job import Job


class Stopwatch:
    def __init__(self, job: Job, allowance: str, controls: TurnControls) -> None:
        self._job, self._seconds = job, controls.seconds
        answers = range(1, len(controls.answers) + 1)
        stretches = [allowance, *(f"{allowance}/after-{number}" for number in answers)]
        *self._earlier, self._latest = stretches

    def begun(self) -> bool:
        return self._job.allowed(self._latest) or bool(self._earlier)

    def run(self) -> None:
        """Allow the time that is left, unless the turn still waits for a person."""
        if not self._job.allowed(wait_after(self._latest)):
            self._job.allow(self._latest, self._seconds - sum(map(self._length, self._earlier)))

    def wait(self) -> None:
        if not self._job.allowed(wait := wait_after(self._latest)):
            self._job.allow(wait, PERMISSION_SECONDS)

    def worked(self, *, until_last_output: bool = False) -> float:
        return sum(self._length(one, until_last_output) for one in (*self._earlier, self._latest))

    def _length(self, stretch: str, until_last_output: bool = False) -> float:
        since_start, since_end = (
            self._job.elapsed(name, until_last_output=until_last_output)
            for name in (stretch, wait_after(stretch))
        )
        return max(0, since_start - since_end)


def wait_after(stretch: str) -> str:
    return f"{stretch}/wait"
