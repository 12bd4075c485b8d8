"""Tells a track's story one message at a time, with no runtime and no I/O."""

from functools import reduce
from itertools import count

from treadle.actors.checks import Check, CheckResult, Command
from treadle.actors.inbox import Settle
from treadle.actors.plans import PlanSnapshot
from treadle.actors.settings import Assignment, Settings
from treadle.actors.track import messages as m
from treadle.actors.track.actor import TRACK
from treadle.actors.track.pending import (
    CheckOutOldCode,
    DiscardCheckout,
    FindUndelivered,
    ReadPlan,
    RecordLastTree,
    RestoreTests,
    RunCheck,
    SaveWork,
    SetAside,
    SnapshotAfterChecks,
    SwapTests,
    TakeSnapshot,
)
from treadle.actors.turns import (
    Close,
    Closed,
    Ending,
    PromptDelivery,
    TakeTurn,
    TurnOver,
    TurnResult,
)
from treadle.engine.actor import Elapsed, Tell, Timer
from treadle.views.status import status_of

TASK = "Mend the totals."


def tag(claim):
    return f"<promise>{claim}</promise>"


class Story:
    """After each message, the world answers every effect at once, but for turns and timers."""

    def __init__(self, checks=(), failing=None, plan=None, **settings):
        self.track = TRACK.initial
        self.events = []
        self.now = 1000.0
        self.trees = count(1)
        self.tree = "tree-0"
        self.failing = dict(failing or {})
        self.checks_run = []
        self.kept = {}
        self.protected = ()
        self.changed_files = None
        self.new_tests = None
        self.swapped = False
        self.failing_when_swapped = {}
        checks = tuple(
            Check(check, Command(check)) if isinstance(check, str) else check for check in checks
        )
        assignment = Assignment("totals", "totals-1", TASK, "/work")
        self.when(
            m.Start(assignment, Settings(**{"agent": "claude", "checks": checks} | settings), plan)
        )

    def tell(self, message):
        events = TRACK.decide(self.track, message, self.now)
        self.events += events
        self.track = reduce(TRACK.evolve, events, self.track)
        return events

    def when(self, message):
        events = self.tell(message)
        while answer := next(filter(None, map(self.answer, self.pending)), None):
            assert self.tell(answer), f"{answer} changed nothing"
        return events

    def answer(self, effect):
        match effect:
            case TakeSnapshot():
                self.kept |= {effect.ref: self.tree} if effect.ref else {}
                return m.Snapshot(effect.key, self.tree, self.reading(effect), self.protected)
            case ReadPlan():
                return m.PlanRead(effect.key, self.reading(effect) or PlanSnapshot(error="none"))
            case FindUndelivered():
                return m.UndeliveredFound(effect.key)
            case SwapTests():
                self.swapped = bool(self.changed_files)
                return m.TestsSwapped(effect.key, self.changed_files)
            case RunCheck(check=check):
                self.checks_run.append(check.name)
                return m.Checked(effect.key, self.result(check.name, effect.attempt))
            case SnapshotAfterChecks() | RestoreTests():
                self.swapped = False
                return m.AfterChecks(effect.key, self.tree)
            case CheckOutOldCode():
                return m.OldCodeReady(effect.key, self.new_tests)
            case DiscardCheckout():
                return m.AfterChecks(effect.key, effect.tree)
            case SetAside():
                self.kept[effect.ref], self.tree = self.tree, effect.base
                return m.EditsSetAside(effect.key, effect.ref)
            case RecordLastTree():
                return m.LastTree(effect.key, self.tree)
            case SaveWork():
                self.kept[effect.ref] = effect.tree
                return m.WorkSaved(effect.key, effect.ref, None)
            case Tell(message=Close(step_id)):
                return Closed(step_id)
        return None

    def reading(self, effect):
        return None

    def result(self, name, attempt):
        output = (self.failing_when_swapped if self.swapped else self.failing).get(name)
        summary = "exit 1" if output else "exit 0"
        return CheckResult(name, not output, summary, output or "", output or "", attempt=attempt)

    def edit(self):
        self.tree = f"tree-{next(self.trees)}"

    def reply(self, text, *, edit=True, **result):
        if edit:
            self.edit()
        self.end_turn(Ending.REPLIED, text, **result)

    def claim(self, claim, **how):
        self.reply(tag(claim), **how)

    def end_turn(self, ending, text="it broke", delivery=PromptDelivery.DELIVERED, **result):
        step_id = self.turn.request.step_id
        self.when(TurnOver(step_id, TurnResult(ending, delivery, text, **result), running=True))

    def sleep(self):
        """Let the pending timer run out, and give the seconds that took."""
        [timer] = [effect for effect in self.pending if isinstance(effect, Timer)]
        seconds, self.now = timer.at - self.now, timer.at
        self.when(Elapsed(timer.key))
        return seconds

    def settle(self, action, text=""):
        return self.when(Settle(self.status.inbox[0].id, action, "someone", text))

    @property
    def pending(self):
        return TRACK.pending(self.track)

    @property
    def turn(self):
        told = (effect.message for effect in self.pending if isinstance(effect, Tell))
        return next((message for message in told if isinstance(message, TakeTurn)), None)

    @property
    def prompt(self):
        return self.turn.request.prompt

    @property
    def session(self):
        return self.track.session.number

    @property
    def status(self):
        return status_of(self.track)
