"""A watch: whose text reaches an agent, what is pushed, its caps, and that no issue is dropped."""

import re
from collections import Counter

from treadle.actors.inbox import Action, ItemKind
from treadle.actors.watch import events as e
from treadle.actors.watch import state as s
from treadle.actors.watch.actor import WATCH

REMARK = re.compile(r"remark-\d+")


class WatchAudit:
    def __init__(self, machine):
        self.machine, self.github = machine, machine.github
        self.watch = WATCH.initial
        self.allowed, self.may_push, self.heard = set(), set(), set()
        self.pick_ups, self.retries, self.rounds = Counter(), Counter(), Counter()
        self.bases = {}
        """By track, the commit that was last fetched to be merged in."""

    def __repr__(self):
        return f"{self.watch} with {self.github.listings()}"

    def changed_hands(self):
        self.machine.happened["watch changed hands"] += 1

    def read(self, record, event, state):
        watch, terms = self.watch, self.watch.terms
        issue = watch.issues[event.issue] if isinstance(event, e.IssueEvent) else None
        match event:
            case e.IssueAllowed(number):
                self.allowed.add(number)
            case e.IssuePickedUp(day=day):
                self.pick_ups[day] += 1
                assert not watch.idle, "an idle watch took up an issue"
                assert self.pick_ups[day] <= terms.daily_tracks, "the daily cap was passed"
            case e.TryAllowed():
                self.retries[issue.track] -= 1
            case e.TryStarted():
                self.retries[issue.track] += 1
                assert self.retries[issue.track] < terms.max_tries, "one try too many"
            case e.FeedbackStarted():
                self.rounds[issue.track] += 1
                assert self.rounds[issue.track] <= terms.max_rounds, "one round too many"
            case e.ConflictRoundStarted():
                self.rounds[issue.track] += 1
                asked = issue.work.extra_try_allowed
                assert asked or self.rounds[issue.track] <= terms.max_rounds, "one merge too many"
                assert not watch.idle, "an idle watch took up a conflict"
            case e.BranchFetched(base=base) if base:
                self.bases[issue.track] = base
            case e.IssueItemRaised(item=item) if "does not merge" in item.summary:
                assert issue.pull.mergeability == "clean", "it may conflict, and is called ready"
            case e.IssueItemSettled(action=Action.APPROVE) if issue.item.kind is ItemKind.BRANCH:
                self.may_push.add(issue.track)
        if issue and event.issue in state.issues:
            phase = type(state.issues[event.issue].phase)
            self.machine.happened[f"issue {phase.__name__}"] += phase is not type(issue.phase)
        self.watch = state

    def judge_launch(self, launch):
        issue = self.github.issues[launch.issue]
        assert issue.labeller_writes, "a stranger's label started a track"
        assert issue.author_writes or launch.issue in self.allowed, "a stranger's text was obeyed"

    def judge_push(self, track):
        assert self.watch.terms.push or track in self.may_push, "a branch was pushed unasked"
        world = self.machine.worlds[track]
        if base := self.bases.pop(track, None):
            assert base in world.commits.history(world.checkout.head), "a merge was left out"
            self.machine.happened["conflict resolved"] += 1

    def judge_prompt(self, prompt):
        remarks = set(REMARK.findall(prompt.text)) if prompt.said_by == "the watch" else set()
        assert not remarks & self.heard, "feedback was given to the agent twice"
        self.heard |= remarks

    @property
    def inactive(self):
        """It knows the board as it is, and each issue there has a reason to stand still."""
        watch = self.watch
        if watch is WATCH.initial:
            return True
        known = {issue.listing for issue in watch.issues.values() if issue.listed}
        informed = watch.idle or known == set(self.github.listings())
        return informed and all(map(self.stands, watch.issues.values()))

    def stands(self, issue):
        watch, audit = self.watch, self.machine.audit.tracks.get(issue.track)
        if isinstance(issue.phase, s.PullOpen) and not watch.idle and not self.knows_pull(issue):
            return False
        if issue.item or isinstance(issue.phase, s.LabelRefused | s.Handled):
            return True
        if isinstance(issue.phase, s.InProgress | s.Repairing | s.EndingRepair | s.Stopping):
            return (
                audit is not None and not audit.track.ended_for_good
            )  # Its own audit says if it may.
        if isinstance(
            issue.phase, s.ReadingText | s.Launching | s.Publishing | s.Fetching | s.Cleaning
        ):
            return watch.idle and isinstance(issue.phase, s.ReadingText)
        crowded = sum(one.is_busy for one in watch.issues.values()) >= watch.terms.max_concurrent
        return bool(watch.idle or watch.rest or crowded or issue.dismissed or issue.listing.skipped)

    def knows_pull(self, issue):
        number = issue.pull.number
        remarks = {remark.id for remark in self.github.pulls[number].remarks}
        return issue.pull == self.github.pull(number) and remarks.issubset(issue.pr.seen_remarks)

    def conclude(self):
        """What it believes of its tracks is so."""
        for issue in self.watch.issues.values():
            if isinstance(issue.phase, s.WithTrack) and issue.phase.followed and not issue.faulted:
                truth = self.machine.audit.tracks.get(issue.track)
                stale = truth and issue.work.progress.tokens != truth.track.run.spent.tokens
                assert not stale, f"the watch has lost sight of {issue.track}"
