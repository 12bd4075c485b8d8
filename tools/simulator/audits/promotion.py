"""A promotion: the branch moves only to a checked merge, and then the rivals stop."""

from tools.simulator.world.checkout import files_of
from tools.simulator.world.promoting import files_of_work, owned_by
from treadle.actors import promotion as e
from treadle.actors.rounds import MAX_ROUNDS


class PromotionAudit:
    def __init__(self, machine, name):
        self.machine, self.name, self.branch = machine, name, machine.base_branch
        self.state = self.request = None
        self.merges = self.rounds = 0
        self.landed = self.promoted = self.open = False
        self.rival_states = {}
        """How many states each rival had been in when the promotion was requested."""

    def __repr__(self):
        return repr(self.state)

    def changed_hands(self):
        self.machine.happened["promotion changed hands"] += 1

    def read(self, record, event, state):
        tracks = self.machine.audit.tracks
        match event:
            case e.PromotionRequested():
                assert not self.open, "two promotions of one track overlap"
                self.request, self.merges, self.rounds = event, 1, 1
                self.landed, self.promoted, self.open = False, False, True
                self.rival_states = {name: len(tracks[name].states) for name in event.rivals}
            case e.BranchMoved():
                assert not self.landed, "work that had landed was merged again"
                self.merges, self.rounds = self.merges + 1, 1
                assert self.merges <= e.MAX_MERGES, "one merge too many"
                self.machine.happened["branch moved under a promotion"] += 1
            case e.RoundRepeated():
                self.rounds += 1
                assert self.rounds <= MAX_ROUNDS, "one round too many"
            case e.Promoted(_, commit):
                assert self.branch.holds(commit), "the branch does not hold the merge"
                assert files_of_work(self.machine, self.request.work) <= self.branch.files
                self.promoted = True
                self.machine.happened["promoted"] += 1
            case e.PromotionRefused():
                assert not self.landed or "/fault/" in record.cause, "it landed, and was refused"
                self.machine.happened["promotion refused"] += 1
            case e.PromotionClosed(error):
                self.open = False
                if not error:
                    self.judge_close()
        self.state = state

    def judge_landing(self, commit):
        """Just before the branch moves."""
        request, files = self.request, self.branch.commits[commit].files
        assert self.open, "a branch moved with no promotion"
        assert not self.landed, "one promotion moved the branch twice"
        assert self.branch.files <= files, "a commit on the branch was lost"
        self.landed = True
        if any(self.vouches(one, files) for one in self.machine.audit.tracks[self.name].states):
            self.machine.happened["verified tree promoted"] += 1
            return
        merge = self.branch.merges.get(self.name)
        jobs = merge.jobs.values() if merge else ()
        on_tree = [job for job in jobs if job.passed and files_of(job.tree) == files]
        intact = {job.effect.check for job in on_tree if request.force or not job.script.edits}
        forced = request.force and self.rounds == MAX_ROUNDS
        assert forced or set(request.settings.checks) <= intact, "an unchecked merge landed"

    def vouches(self, track, files):
        """Whether the track was verified on these files, by the checks that the promotion has."""
        return (
            track.conclusion
            and track.conclusion.verified
            and track.settings.checks == self.request.settings.checks
            and owned_by(self.name, track.work.tree) == files
        )

    def judge_halt(self, name, cause):
        if cause.startswith(f"command/{self.name}/promotion"):
            assert self.promoted, f"{name} was stopped, and {self.name} was not promoted"
            assert name != self.name, f"{name} was stopped by its own promotion"
            self.machine.happened["rival stopped by a promotion"] += 1

    def judge_close(self):
        assert self.name not in self.branch.merges, "the checkout of the merge was left behind"
        for name, before in self.rival_states.items() if self.promoted else ():
            since = self.machine.audit.tracks[name].states[before - 1 :]
            assert any(one.run.stopping or one.conclusion for one in since), (
                f"{name} was left running"
            )

    @property
    def inactive(self):
        """One whose process was killed waits for the next `promote`."""
        owner = self.machine.audit.owners.get(e.PROMOTION.stream(self.name))
        return not (self.open and owner and self.machine.tracks.owners.processes.alive(owner))

    def conclude(self):
        if self.promoted:
            assert files_of_work(self.machine, self.request.work) <= self.branch.files
