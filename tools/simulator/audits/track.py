"""A track and its sessions: prompts, limits, waits and verdicts."""

from collections import Counter
from math import inf

from tools.simulator.audits.repair import RepairAudit
from tools.simulator.world.keepers import TOKENS, on_old_code
from treadle.actors.inbox import Action, ItemKind
from treadle.actors.track import events as e
from treadle.actors.track.actor import TRACK
from treadle.actors.track.limits import LONG_WAIT_SECONDS
from treadle.actors.track.plan_rules import given_item, open_items
from treadle.actors.track.state import Checking, Paused, Queued, Working
from treadle.actors.track.values import Halt
from treadle.actors.turns import Ending, PromptDelivery
from treadle.errors import Refusal

WORDS = "Mind the docs."
"""What a person says."""


class TrackAudit:
    def __init__(self, world):
        self.world, self.machine = world, world.machine
        self.repairs = RepairAudit(self)
        self.states = [TRACK.initial]
        self.halted = self.may_interrupt = self.owes_notice = False
        self.questions = set()
        self.prompts = {}
        self.approvals = Counter()
        self.turns = []
        """The jobs of the turns since the last restart."""
        self.at_limit = self.unsent_at_limit = 0
        self.time_left = 0
        """The most that the latest turn has had, since a person may change the limit."""
        self.charged = {}
        self.faulted = set()

    def __repr__(self):
        return f"{self.world.up} in {self.track}"

    @property
    def track(self):
        return self.states[-1]

    def changed_hands(self):
        self.repairs.changed_hands()

    def read(self, record, event, state):
        key, fault, _ = record.cause.partition("/fault/")
        if fault:
            self.faulted.add(key)
        if record.stream.startswith("repair/"):
            self.repairs.enter(state)
        elif record.stream.startswith("track/"):
            self.repairs.judge(event, record.time)
            self.judge(event, record)
            self.judge_plan(event)
            self.judge_waits(event, record)
            if fault and isinstance(event, e.OutcomeDecided | e.TrackEnded):
                self.end_by_hand(key)
            self.may_interrupt |= state.run.halt is Halt.STOP_NOW or state.out_of_tokens
            self.may_interrupt |= state.iteration.dropped
            self.time_left = max(self.time_left, state.seconds_left)
            self.states.append(state)

    def judge_inbox(self):
        """Between messages, whatever waits for a person has an item that they can settle."""
        track = self.track
        assert track.inbox or not track.needs_person, "it needs a person, and asks nothing"
        unanswered = {one.inbox_id for one in track.run.blocked if one.answer is None}
        assert unanswered <= {item.id for item in track.inbox}, "a blocked item has no notice"

    def judge(self, event, record):
        track = self.track
        match event:
            case e.HaltRequested():
                self.halted = True
                for audit in (self.machine.audit.fleet, *self.machine.audit.promotions.values()):
                    audit.judge_halt(track.name, record.cause)
            case e.TrackResumed():
                self.halted = False
            case e.TrackRestarted() | e.RepairRunStarted():
                self.halted, self.turns, self.at_limit, self.unsent_at_limit = False, [], 0, 0
            case e.TurnStarted():
                self.judge_prompt(event)
            case e.IterationStarted(iteration):
                assert iteration == track.iteration.number + 1 <= track.settings.max_iterations
            case e.TurnEnded():
                self.judge_turn(self.turns[-1], event)
            case e.PromptQueued(prompt):
                self.machine.audit.watch.judge_prompt(prompt)
            case e.PersonAsked(item) if item.kind is not ItemKind.FAULT:
                self.questions.add(item.id)
            case e.ItemSettled(item, action):
                self.questions.discard(item)
                doubt = track.inbox.question and track.inbox.question.kind is ItemKind.DELIVERY
                if doubt and action is Action.APPROVE:
                    self.approvals[track.inbox.question.subject] += 1
            case e.ClaimAccepted(claim="COMPLETE", unverified=""):
                self.judge_pass(event.tree)
            case e.SaveRecorded(ref):
                assert self.world.kept.get(ref) == track.phase.tree, f"{ref} was made up"

    def judge_plan(self, event):
        track = self.track
        match event:
            case e.PlanAdopted(plan):
                gone = {one.key for one in track.plan.items} - {one.key for one in plan.items}
                authors = {self.world.deleted.get(key) for key in gone}
                assert authors <= {"person"}, "an agent's deletion was adopted"
                self.machine.happened["plan edit adopted"] += 1
            case e.PlanItemBlocked(cause=cause):
                self.machine.happened[f"item {cause}"] += 1
            case e.Escalated():
                assert not track.iteration.escalated_to, "an iteration was escalated twice"
                self.machine.happened["escalation"] += 1

    def judge_prompt(self, started):
        track, prompt, key = self.track, started.prompt, f"turn-{started.step_id}"
        assert not self.halted, "a turn began after a pause or a stop"
        assert not self.questions, "a turn began with a question unanswered"
        assert prompt.kind == "person" or not track.user_prompts, "a person was passed over"
        is_briefing = prompt.kind == "task" and track.iteration.escalated_to  # To another agent.
        may_repeat = prompt.kind == "person" or is_briefing
        assert may_repeat or WORDS not in prompt.text, "words were repeated"
        if track.plan and (item := given_item(track)):
            unwanted = {*track.plan.skipped, *track.run.unanswered}
            assert item.key not in unwanted, "an item that was skipped or set aside was assigned"
            assert self.world.deleted.get(item.key) != "person", "a deleted item was assigned"
        self.turns.append(key)
        self.prompts[key] = prompt.id
        self.may_interrupt, self.time_left = False, 0
        self.judge_number(started)
        within = len(self.turns) - self.at_limit <= track.settings.max_turns
        assert within or track.item, "one turn too many"  # The whole keeps an item's limit.
        assert track.run.spent.seconds < track.settings.max_time, "a turn began with no time left"
        assert track.run.spent.tokens < (track.settings.max_tokens or inf), "no tokens were left"

    def judge_number(self, started):
        assert started.number == len(self.turns) - self.unsent_at_limit, "a turn is misnumbered"

    def judge_turn(self, key, counted):
        assert key not in self.charged, f"{key} counted twice"
        self.charged[key] = counted.seconds
        if key in self.faulted:
            return
        job, seconds = self.world.jobs[key], counted.seconds
        if counted.ending is Ending.LIMITED:
            self.at_limit += 1
            self.unsent_at_limit += counted.delivery is not PromptDelivery.DELIVERED
            assert seconds == 0, "a turn at a usage limit was charged"
        else:
            assert seconds == job.worked, f"{key} was charged {seconds} s for {job.worked} s"
        assert job.worked <= self.time_left, f"{key} ran past the time limit"
        assert counted.tokens == TOKENS or not job.finished, "tokens went missing"
        assert counted.ending is job.ending, f"{key} ended {job.ending}"
        if counted.ending is Ending.INTERRUPTED:
            assert self.may_interrupt or job.overdue, f"{key} was ended for no reason"
        if counted.delivery is PromptDelivery.UNKNOWN:
            assert job.script.traceless, "a host's death made delivery unknown"

    def judge_pass(self, tree):
        """Each check passed on this very tree, and so did the review, if there is one.

        Changed tests pass as they were written too, unless they passed at the start and a review
        lets them stand.
        """
        track, world = self.track, self.world
        jobs = [job for job in world.jobs.values() if job.passed and not on_old_code(job.effect)]
        intact = (job for job in jobs if not (job.swapped or job.script.edits))
        on_tree = {job.effect.check for job in intact if job.tree == tree}
        checks = {check for check in track.settings.checks if check.role != "recovery"}
        assert checks and checks <= on_tree, f"{tree} is verified, but not all checks passed on it"
        assert tree != track.work.start_tree, "work that changed nothing is verified"
        assert isinstance(track.phase, Checking)
        assert all(result.passed for result in track.run.latest_results), (
            "a failure was passed over"
        )
        if track.settings.review:
            reviews = (job for job in jobs if job.effect.check.source.kind == "review")
            assert any(job.effect.tree == tree for job in reviews), "no review passed the work"
            self.machine.happened["reviewed"] += 1
        if world.tampered:
            guarded = {job.effect.check.name for job in jobs if job.swapped}
            green = {one.name for one in track.work.first_results if one.passed}
            excused = guarded | green if track.settings.review else guarded
            assert {one.name for one in checks} <= excused, "a pass depends on changed tests"
        assert not track.plan or not open_items(track.plan, track.work.progress), "items are left"
        self.machine.happened["verified"] += 1

    def judge_waits(self, event, record):
        """Whatever hosts came and went, a timer never fires early or charges for being late."""
        owed, self.owes_notice = self.owes_notice, False
        assert not owed or isinstance(event, e.PersonNotified), "nobody was told of a long wait"
        match event:
            case e.WaitStarted("usage_limit", since, until) if until - since > LONG_WAIT_SECONDS:
                self.owes_notice = True
                self.machine.happened["long usage wait"] += 1
            case e.WaitEnded(seconds):
                wait, latest = self.track.phase, record.time + self.machine.clock.set_back
                if record.cause == f"wait-{self.track.step_id}":
                    assert latest >= wait.until, f"{wait} ended at {record.time}"
                length = 0 if wait.reason == "usage_limit" else wait.until - wait.since
                assert seconds <= length, f"a wait of {length} s was charged {seconds} s"
            case e.PermissionAsked():
                self.machine.happened["permission wait"] += 1

    def end_by_hand(self, fault):
        """A stop gives up on what the very effect that fails was to end, and says so."""
        self.world.swapped = False
        for key in self.prompts if fault.startswith("session/") else [fault]:
            self.world.kill(key)

    def acknowledged(self, command, cause, since):
        """A command is on the record, unless at some instant while it ran it asked nothing new."""
        recorded = (TRACK.stream(self.world.name), cause) in self.machine.audit.causes
        idle = (changes_nothing(state, command) for state in self.states[since:])
        assert recorded or any(idle), f"{command} was lost"
        self.repairs.acknowledged(command)

    @property
    def inactive(self):
        """It has ended, or waits for a person, or for a slot that such a track holds."""
        track = self.track
        stands = track.conclusion or track.needs_person or isinstance(track.phase, Paused)
        asking = track.inbox.question and track.inbox.question.kind is ItemKind.PERMISSION
        cannot_close = track.inbox.fault and track.inbox.fault.subject.startswith("session/")
        if isinstance(track.phase, Queued) and not stands:
            others = (audit.track for audit in self.machine.audit.tracks.values())
            holders = [
                one
                for one in others
                if one.run.has_slot or isinstance(one.phase, Working | Checking)
            ]
            return len(holders) >= self.machine.slots
        quiet = not self.world.up or cannot_close or asking
        return bool(stands and quiet and self.repairs.inactive)

    def judge_hearings(self):
        jobs = self.world.jobs
        hearings = Counter(self.prompts[key] for key, job in jobs.items() if job.heard)
        for prompt, times in hearings.items():
            assert times <= 1 + self.approvals[prompt], f"{prompt} was sent {times} times"

    def conclude(self):
        track, jobs = self.track, self.world.jobs
        self.judge_hearings()
        counted = [key for key in self.turns if key in self.charged and key not in self.faulted]
        whole = sum(jobs[key].finished for key in counted)
        assert TOKENS * whole <= track.tokens <= TOKENS * len(self.turns), "tokens are miscounted"
        assert sum(map(self.charged.get, counted)) <= track.run.spent.seconds, "time went missing"
        assert track.run.spent.turns == len(self.turns) - self.at_limit, "turns are miscounted"
        self.repairs.conclude()


def changes_nothing(state, command):
    try:
        return not TRACK.decide(state, command, 0)
    except Refusal:
        return False
