"""A track's repairs: attempts, deadlines, authority to push, and work that must not be lost."""

from collections import defaultdict

import trio

from tools.simulator.world.checkout import files_of
from tools.simulator.world.repairing import edits_workflow
from treadle.actors.inbox import Action, ItemKind
from treadle.actors.repair_protocol import Result, Worked
from treadle.actors.track import events as e
from treadle.actors.track.messages import CancelRepair
from treadle.actors.track.state import Paused


class RepairAudit:
    def __init__(self, audit):
        self.audit, self.world = audit, audit.world
        self.happened, self.clock = audit.machine.happened, audit.machine.clock
        self.entered = defaultdict(trio.Event)
        """For each stage, set when a repair next comes to it."""
        self.policy = self.repair = self.sha = self.accepted = None
        self.work = frozenset()
        self.given = []
        """The red commits that the agent was prompted about, under this policy."""
        self.ended = self.dispatched = self.approved = False

    def changed_hands(self):
        if self.repair:
            self.happened[f"restart while {self.repair.stage}"] += 1

    def enter(self, repair):
        self.repair = repair
        self.entered.pop(repair.stage, trio.Event()).set()

    def judge(self, event, time):
        track = self.audit.track
        if (
            isinstance(event, e.TurnStarted)
            and track.run.repairing
            and event.prompt.kind != "person"
        ):
            assert not self.ended, "the agent was prompted after repair had ended"
            assert time < self.policy.until, "it was prompted after the deadline"
        match event:
            case e.RepairEnabled(policy):
                self.policy, self.given, self.ended = policy, [], False
            case e.RepairDisabled(result):
                due = time + self.clock.set_back >= self.policy.until
                assert due or result is not Result.EXPIRED, "it expired early"
                if result is Result.STILL_RED:
                    assert len(self.given) == self.policy.attempts, "an attempt went missing"
                    self.happened["exhausted attempts"] += 1
                self.ended = True
            case e.AttemptOpened(sha=sha):
                assert not self.ended, "an attempt began while repair was off"
                assert self.repair is None, "two attempts overlap"
                self.sha, self.accepted, self.dispatched, self.approved = sha, None, False, False
            case e.RepairRunStarted():
                assert not self.ended, "the agent was set to work while repair was off"
                assert time < self.policy.until, "the agent was set to work after the deadline"
                assert self.sha not in self.given, f"{self.sha} had two attempts"
                self.dispatched = True
            case e.TurnStarted() if self.dispatched:
                self.dispatched = False
                self.given.append(self.sha)
                assert len(self.given) <= self.policy.attempts, "one attempt too many"
            case e.TurnEnded(ending="limited", delivery="unsent") if track.run.turn_number == 1:
                self.take_back_attempt()
            case e.PromptQueued(prompt) if prompt.kind == "person" and self.repair:
                self.happened["a person's prompt"] += 1
            case e.ClaimAccepted(claim="COMPLETE", tree=tree) if track.run.repairing:
                self.accepted = (*(self.accepted or ()), files_of(tree))
            case e.ItemSettled(item, Action.APPROVE):
                reviews = (one.id for one in track.inbox.notices if one.kind is ItemKind.REVIEW)
                self.approved |= item in reviews
            case e.RepairAnswered(Worked(prompted=True, tree=tree)):
                self.work = files_of(tree) - self.world.commits[self.sha].files
            case e.AttemptClosed():
                self.judge_end(event)
                self.repair, self.dispatched, self.work = None, False, frozenset()
        if (obstacle := self.repair and self.repair.obstacle) and obstacle.access:
            self.happened["revoked access"] += 1
        elif obstacle and obstacle.reason == "It has edits.":
            self.happened["a person's edits in the way"] += 1

    def take_back_attempt(self):
        """The agent has still had no prompt."""
        if self.audit.track.run.repairing and self.sha in self.given:
            self.given.remove(self.sha)
            self.dispatched = True

    def judge_end(self, closed):
        self.happened[f"repair {closed.result.words}"] += 1
        self.happened["newer commit"] += "moved on" in closed.summary
        runs = self.world.remote.runs
        assert closed.commit is None or closed.commit in runs, "a push was made up"
        if not any(key.startswith("closing") for key in self.audit.faulted):
            checkout = self.world.checkout
            kept = (self.world.commits[sha].files for sha in checkout.refs.values())
            assert not (self.work & checkout.written).difference(*kept), "work is under no ref"
        if closed.result is Result.GREEN:
            assert any(verdict == "passed" for _, verdict in runs[closed.commit]), "it is red"

    def acknowledged(self, command):
        if self.policy and isinstance(command, CancelRepair):
            assert self.ended, "a cancellation was lost"

    def judge_push(self, trigger, sha):
        """As it gets under way."""
        commit, policy = self.world.commits[sha], self.policy
        assert not self.ended, "a push began after repair had ended"
        assert self.clock.now() < policy.until, "a push began after the deadline"
        assert commit.parent == trigger.sha, "a push is no fast-forward of the red commit"
        if trigger.sha == self.sha:
            assert self.approved or (policy.push and not edits_workflow(sha)), "no authority"
            assert commit.files in self.accepted, "what was pushed is not what was checked"
            self.happened["approved push"] += self.approved

    def pushed(self):
        self.happened["push under way as repair ended" if self.ended else "push"] += 1

    @property
    def inactive(self):
        """Nothing is left to do, or a person has been asked, or has asked for a pause."""
        track, ci_status = self.audit.track, self.world.remote.ci_status()
        if not self.policy or ci_status.running:
            return not ci_status.running
        if track.inbox.question or isinstance(track.phase, Paused):
            return True
        kinds = {item.kind for item in track.inbox.notices}
        if track.repairs.attempt:
            return not self.ended and bool(kinds & {ItemKind.REVIEW, ItemKind.OBSTACLE})
        if self.ended or ci_status.trouble:
            return self.ended or ItemKind.ACCESS in kinds
        known = ci_status.tip in (*track.repairs.seen, track.repairs.unfixable_sha)
        return self.clock.now() < self.policy.until and (known or not ci_status.red)

    def conclude(self):
        world, checkout = self.world, self.world.checkout
        commits = (*checkout.refs.values(), *world.remote.runs)
        safe = checkout.files.union(*(world.commits[sha].files for sha in commits))
        safe = safe.union(*(files_of(one) for ref, one in world.kept.items() if "blocked" in ref))
        assert checkout.written <= safe, f"{checkout.written - safe} was destroyed"
