"""A parallel plan: each item runs and lands once, in order, checked, and within the limits."""

from tools.simulator.audits.track import WORDS, TrackAudit
from tools.simulator.world.checkout import files_of
from tools.simulator.world.project import MARKERS, Place, of_kind, passes, tick
from tools.simulator.world.scripts import Answer
from treadle.actors import promotion as q
from treadle.actors.inbox import ItemKind
from treadle.actors.landing_protocol import ItemLanded, NotLanded, SentBack
from treadle.actors.track import events as e
from treadle.actors.track.state import Paused

EXCUSES = e.HaltRequested | e.TrackResumed | e.TrackRestarted | e.PlanItemSkipped | e.PromptQueued
"""After a person has done one of these to the whole, a tree may be checked again."""


class ItemAudit(TrackAudit):
    """An item's track is held to all that any track is."""

    inactive = True  # The whole answers for it.

    def judge(self, event, record):
        super().judge(event, record)
        whole = self.world.project.whole.audit
        whole.excuses += "/fault/" in record.cause
        match event:
            case e.TurnStarted(prompt=prompt):
                whole.judge_turns(prompt)
            case e.LandingFinished(ItemLanded()):
                made = of_kind("work", files_of(self.track.work.tree))
                assert made <= self.world.project.files, "an item landed without all its work"
            case e.LandingFinished(SentBack(failures=failures)):
                self.machine.happened["merge " + ("failed" if failures else "in conflict")] += 1


class QueueAudit:
    inactive = True

    def __init__(self, project):
        self.project = project

    def read(self, record, event, state):
        self.project.whole.audit.excuses += "/fault/" in record.cause
        match event:
            case q.Promoted(_, commit):
                history = self.project.commits.history(self.project.branch.head)
                assert commit in history, "the branch does not hold the merge"
            case q.RoundRepeated() | q.BranchMoved():
                self.project.whole.audit.excuses += 1
            case q.PromotionRefused(track=track, end=NotLanded(error)) if error:
                self.project.whole.audit.hidden.add(self.project.machine.worlds[track].key)
            case q.MergeOutdated():
                self.project.machine.happened["merged again"] += 1


class WholeAudit(TrackAudit):
    def __init__(self, world):
        super().__init__(world)
        self.project = world.project
        self.in_hand = {}
        """The place of each item's track, by its number."""
        self.landed = set()
        self.hidden = set()
        """The items whose landing may have been hidden by a fault. Their later work lands too."""
        self.turns_before_restart = 0
        self.excuses = 0
        self.checked = {}
        """For each tree and check, its latest run, and how many excuses there were by then."""
        self.said, self.sent = [], set()

    def __repr__(self):
        running = {one.name: one.up for one in self.project.places if one.up}
        return f"{running} in {self.track.phase}, {self.track.inbox}, {self.track.parallel}"

    @property
    def jobs(self):
        return [job for one in self.project.places for job in one.jobs.values()]

    @property
    def turns_taken(self):
        """By it and its items, since the last restart."""
        audits = self.machine.audit.tracks.values()
        return sum(len(one.turns) - one.at_limit for one in audits) - self.turns_before_restart

    def judge(self, event, record):
        super().judge(event, record)
        self.excuses += "/fault/" in record.cause or isinstance(event, EXCUSES)
        match event:
            case e.ItemStarted():
                self.judge_start(event)
            case e.ItemFinished(number):
                place = self.in_hand.pop(number)
                assert not place.up, f"{place.name} was let go with {place.up} running"
            case e.TurnStarted(prompt=prompt):
                self.judge_turns(prompt)
            case e.PromptQueued(prompt) if prompt.text.startswith(WORDS):
                self.said.append(prompt.text)
            case e.TrackRestarted():
                self.turns_before_restart += self.turns_taken
            case e.TrackPaused() | e.TrackEnded() if "/fault/" not in record.cause:
                running = [key for one in self.project.places[1:] for key in one.busy]
                assert not running, f"the whole came to rest with {running} running"

    def judge_start(self, started):
        project, track, key = self.project, self.track, started.key
        assert not self.halted, "an item started after a pause or a stop"
        assert key not in track.plan.skipped, "an item that was skipped was started"
        is_open = tick(key) not in project.files or key in self.hidden
        assert is_open, f"{key} was started after it had landed"
        assert all(one.key != key for one in self.in_hand.values()), f"{key} was started twice"
        assert len(self.in_hand) < track.settings.parallel, "one item too many"
        assert started.iteration <= track.settings.max_iterations, "one iteration too many"
        self.judge_needs(key, project.files)

    def read(self, record, event, state):
        super().read(record, event, state)
        if isinstance(event, e.ItemStarted):
            worker = state.parallel.numbered(event.number).worker
            place = Place(self.project, worker.track, worker.workspace, event.key)
            self.in_hand[event.number] = place

    def judge_needs(self, key, files):
        plan = self.track.plan
        [item] = (one for one in plan.items if one.key == key)
        earlier = {one.key for one in plan.items if one.stage < item.stage}
        for need in sorted(earlier.union(item.needs).difference(plan.skipped)):
            assert tick(need) in files, f"{key} began without {need}"

    def judge_number(self, started):
        assert started.number >= self.turns_taken, "a turn is misnumbered"

    def judge_turns(self, prompt):
        self.sent.add(prompt.text)
        assert self.turns_taken <= self.track.settings.max_turns, "one turn too many for the whole"

    def judge_launch(self, place, job):
        if isinstance(job.script, Answer):
            if place.key and not place.begun:
                self.judge_needs(place.key, files_of(job.tree))
            return
        self.machine.happened["merges checked at once"] += (
            sum(bool(lane.busy) for lane in self.project.lanes.values()) > 1
        )
        run = job.tree, job.effect.check.name
        earlier, excuses = self.checked.get(run, (None, None))
        self.excuses += job.script.killed
        self.checked[run] = job, self.excuses - job.script.killed
        if earlier and earlier.finished and excuses == self.excuses and job.effect.attempt == 1:
            # A landing that a fault hid is told last, with no results for the branch's tip.
            is_final = place is self.world and (self.hidden or not self.project.pristine)
            # Each item that starts from a person's commit, or a hidden one, takes its own baseline.
            is_baseline = place.key and not place.begun and ("-person" in job.tree or self.hidden)
            assert is_final or is_baseline, (
                f"{job.effect.key} checks the tree of {earlier.effect.key} again"
            )

    def passed_on(self, files):
        return {job.effect.check for job in self.jobs if job.passed and files_of(job.tree) == files}

    def judge_landing(self, merge):
        """Just before the branch moves."""
        project, key = self.project, self.machine.worlds[merge.track].key
        before, files = project.files, project.commits[merge.commit].files
        assert key not in self.landed or key in self.hidden, f"{key} landed twice"
        assert of_kind("tick", files) == of_kind("tick", before) | {tick(key)}, "a tick is wrong"
        assert of_kind("work", before) <= files, "work on the branch was lost"
        others = {file for file in of_kind("work", files - before) if not file.endswith(f"-{key}")}
        assert not others, f"{others} landed with {key}"
        assert MARKERS not in files, "conflict markers landed"
        ran = {
            job.effect.check for job in self.jobs if job.finished and files_of(job.tree) == files
        }
        for check in self.track.settings.checks:
            if check.role == "regular":
                assert check in ran, "an unchecked merge landed"
                assert passes(check, files) or not passes(check, before), f"{key} broke a check"
        self.landed.add(key)
        self.machine.happened["item landed"] += 1

    def judge_pass(self, tree):
        files, track = files_of(tree), self.track
        assert files == self.project.branch.files, "another tree than the final one is verified"
        assert set(track.settings.checks) <= self.passed_on(files), "not all checks passed on it"
        wanted = {one.key for one in track.plan.items}.difference(track.plan.skipped)
        assert wanted <= self.landed, "it is verified, and items are left"
        self.machine.happened["parallel plan verified"] += 1

    @property
    def inactive(self):
        """While it has a fault, nothing is done for its items, and their agents stay up."""
        track = self.track
        if not (track.conclusion or track.needs_person or isinstance(track.phase, Paused)):
            return False
        kinds = {item.kind for item in track.inbox}
        stay_up = kinds & {ItemKind.FAULT, ItemKind.PERMISSION}
        return bool(stay_up) or not any(one.up for one in self.project.places)

    def end_by_hand(self, fault):
        """As the person was told to."""
        for place in self.project.places:
            if audit := self.machine.audit.tracks.get(place.name):
                audit.may_interrupt = True
            for key in place.up:
                place.kill(key)

    def conclude(self):
        self.judge_hearings()
        if not self.track.inbox.fault:
            assert self.track.run.spent.turns == self.turns_taken, (
                "the whole's turns are miscounted"
            )
