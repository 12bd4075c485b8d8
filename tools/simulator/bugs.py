"""Plausible bugs, to show that the simulator can fail. Each is planted in memory alone."""

import inspect
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType

from tools.simulator.run import Run
from treadle.actors.fleet import pending as fleet
from treadle.actors.track import proceed, repairs, replies, steps, verdicts
from treadle.actors.watch import evolve as watch
from treadle.log.memory import MemoryLog
from treadle.runtime.host import Host
from treadle.service.hosting.scheduler import Scheduler
from treadle.service.repairs.performing import Repairer
from treadle.service.watches.performing import Steward

MAX_SEEDS = 600  # A bug that lasts longer would slip through a search of a few minutes too often.


@dataclass(frozen=True)
class Bug:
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
    "no-deduplication": Bug(MemoryLog.answered, "return ", "return False and "),
    "no-epoch-check": Bug(MemoryLog._append, "if append.fence and", "if False and"),
    "replaced-host-acts": Bug(Host._perform, "self.require_owner(fence)", "pass"),
    "counter-in-memory": Bug(
        Steward.follow,
        "os.urandom(8).hex()",
        "str(next(vars(self.host).setdefault('reports', iter(range(10**9)))))",
    ),
    "downtime-charged": Bug(
        steps.end_wait, "min(now, waiting.until) - waiting.since", "now - waiting.since"
    ),
    "suspension-unnoticed": Bug(Host.beat, "self._woke.set()", "pass"),
    "doubtful-prompt-resent": Bug(proceed.next_turn, "if prompt.doubtful:", "if False:"),
    "permission-wait-charged": Bug(replies.count_turn, " - turn.waited_by(now)", ""),
    "verified-on-another-tree": Bug(
        verdicts.judge_claim,
        "if claim is Claim.NEXT:",
        "if claim is Claim.NEXT or done.tree_after != track.tree:",
    ),
    "one-attempt-too-many": Bug(repairs.see, "used >= mandate.attempts", "used > mandate.attempts"),
    "push-after-cancel": Bug(
        Repairer.fast_forward, "not self.track_now().repairs.in_force or ", ""
    ),
    "orphan-never-adopted": Bug(Scheduler._retry, "self.consider(list(self._deferred))", "pass"),
    "winner-stopped-too": Bug(fleet.steps, " if name != fleet.winner", ""),
    "command-without-key": Bug(Steward.command, 'f"{effect.key}/{number}"', "None"),
    "stranger-trusted": Bug(watch.note, "if text.author_writes", "if text.labeller_writes"),
}


def hunt(bug, first=0):
    """The first run that fails with the bug and passes without it."""
    with bug.planted():
        runs = map(Run, range(first, first + MAX_SEEDS))
        failed = next((run for run in runs if run.failure), None)
    if failed and (failure := Run(failed.seed).failure):
        raise failure
    return failed
