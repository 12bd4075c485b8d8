"""Plausible bugs, to show that the simulator can fail. Each is planted in memory alone."""

import inspect
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType

from tools.simulator.run import Run, scenario_of
from tools.simulator.scenarios.fleet import Fleet
from tools.simulator.scenarios.repair import Repair
from tools.simulator.scenarios.tracks import Tracks
from tools.simulator.scenarios.watch import Watch
from treadle.actors import fleet
from treadle.actors.track import proceed, repairs, steps, verdicts
from treadle.actors.watch import evolve as watch
from treadle.app.effects.repairs import Repairer
from treadle.app.effects.turns.stopwatch import Stopwatch
from treadle.app.hosting.scheduler import Scheduler
from treadle.app.watches.issue_effects import IssueEffects
from treadle.engine.host import Host
from treadle.engine.log.groups import settle
from treadle.engine.log.memory import MemoryLog

MAX_SEEDS = 600  # A bug that lasts longer would slip through a search of a few minutes too often.


@dataclass(frozen=True)
class Bug:
    scenario: type
    """The hunt skips the seeds of the others."""
    function: Callable
    right: str
    wrong: str

    def code(self):
        """The function, compiled within its module with the one change."""
        source, module = inspect.getsource(self.function), inspect.getmodule(self.function)
        name = self.function.__qualname__
        assert source.count(self.right) == 1, f"{name} no longer says: {self.right}"
        text = inspect.getsource(module).replace(source, source.replace(self.right, self.wrong))
        codes = within(compile(text, module.__file__, "exec"))
        return next(code for code in codes if code.co_qualname == name)

    @contextmanager
    def planted(self):
        sound, self.function.__code__ = self.function.__code__, self.code()
        try:
            yield
        finally:
            self.function.__code__ = sound


def within(code):
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from within(constant)


BUGS = {
    "no-deduplication": Bug(Watch, MemoryLog.answered, "return ", "return False and "),
    "no-epoch-check": Bug(Tracks, settle, "if fence and", "if False and"),
    "replaced-host-acts": Bug(Tracks, Host._perform, "self.require_owner(fence)", "pass"),
    "counter-in-memory": Bug(
        Watch,
        IssueEffects.follow,
        "os.urandom(8).hex()",
        "str(next(vars(self.host).setdefault('reports', iter(range(10**9)))))",
    ),
    "downtime-charged": Bug(
        Tracks, steps.end_wait, "min(now, waiting.until) - waiting.since", "now - waiting.since"
    ),
    "suspension-unnoticed": Bug(Tracks, Host.beat, "self._woke.set()", "pass"),
    "doubtful-prompt-resent": Bug(Tracks, proceed.next_turn, "if prompt.doubtful:", "if False:"),
    "permission-wait-charged": Bug(Tracks, Stopwatch._length, " - since_end", ""),
    "verified-on-another-tree": Bug(
        Tracks,
        verdicts.judge_claim,
        "if claim is Claim.NEXT or",
        "if claim is Claim.NEXT or done.moved(track.tree) or",
    ),
    "one-attempt-too-many": Bug(
        Repair, repairs.see, "used >= policy.attempts", "used > policy.attempts"
    ),
    "push-after-cancel": Bug(
        Repair, Repairer.fast_forward, "not self.track_now().repairs.in_force or ", ""
    ),
    "orphan-never-adopted": Bug(
        Fleet, Scheduler._retry, "self.consider(list(self._deferred))", "pass"
    ),
    "any-ending-wins": Bug(Fleet, fleet.wins, " or end.outcome is not Outcome.COMPLETE", ""),
    "command-without-key": Bug(Watch, IssueEffects.command, 'f"{effect.key}/{number}"', "None"),
    "stranger-trusted": Bug(Watch, watch.note, "if text.author_writes", "if text.labeller_writes"),
}


def hunt(bug, first=0):
    """The first run that fails with the bug and passes without it."""
    with bug.planted():
        seeds = range(first, first + MAX_SEEDS)
        runs = (Run(seed) for seed in seeds if scenario_of(seed) is bug.scenario)
        failed = next((run for run in runs if run.failure), None)
    if failed and (failure := Run(failed.seed).failure):
        raise failure
    return failed
