"""A track and its repair, told to each other with no runtime."""

from functools import reduce

import pytest

from tests.actors.story import Story
from treadle.actors import repair as r
from treadle.actors.ci import CiCheck, CiObserved, CiStatus, Observe, RepairPolicy
from treadle.actors.inbox import Action
from treadle.actors.repair import REPAIR, Confirm, Gather, Push, SaveFix, Vet
from treadle.actors.track import messages as m
from treadle.actors.track.values import Halt
from treadle.engine.actor import Faulted, Supervise, Tell
from treadle.errors import Refusal


def ci(tip, *states, **more):
    checks = (CiCheck(f"job-{number}", state) for number, state in enumerate(states))
    return CiStatus(tip, tuple(checks), **more)


RED = ci("red", "failed", "failed")


class Repairing(Story):
    """The track has completed its task. GitHub answers as it was last seen."""

    def __init__(self, push=True, **settings):
        self.repairs, self.told, self.pushed = {}, set(), []
        self.github, self.evidence, self.tests = CiStatus(), "1 failed: test_totals", ()
        super().__init__(**settings)
        self.claim("COMPLETE")
        self.when(m.EnableRepair(RepairPolicy("acme/shop", "origin", "fix", 2, 5000, push, 30)))

    def when(self, message):
        super().when(message)
        while step := next(self.steps(), None):
            self.deliver(*step)

    def effects(self):
        for effect in self.pending:
            yield "track/totals", effect
            if isinstance(effect, Supervise) and effect.stream in self.repairs:
                of_repair = REPAIR.pending(self.repairs[effect.stream])
                yield from ((effect.stream, one) for one in of_repair)

    def steps(self):
        for stream, effect in self.effects():
            to = effect.stream if isinstance(effect, Tell) else stream
            if (to, effect.key) not in self.told and (message := self.outcome(effect)):
                self.told.add((to, effect.key))
                yield to, message

    def outcome(self, effect):
        match effect:
            case Tell(_, stream, message) if not stream.startswith("session/"):
                return message
            case Observe(key):
                return CiObserved(key, self.github)
            case Gather(key):
                return r.Gathered(key, self.evidence)
            case Confirm(key):
                return r.Confirmed(key, self.github)
            case Vet(key):
                return r.Vetted(key, "fix", "a diff", tests=self.tests)
            case Push(key, _, commit):
                self.pushed.append(commit)
                return r.Pushed(key)
            case SaveFix(key):
                return r.FixSaved(key, "refs/kept")
        return None

    def deliver(self, stream, message):
        if stream.startswith("track/"):
            super().when(message)
        else:
            repair = self.repairs.get(stream)
            events = REPAIR.decide(repair, message, self.now)
            self.repairs[stream] = reduce(REPAIR.evolve, events, repair)

    def see(self, ci_status):
        self.github = ci_status
        [(stream, effect)] = [one for one in self.effects() if isinstance(one[1], Observe)]
        self.told.discard((stream, effect.key))
        while step := next(self.steps(), None):
            self.deliver(*step)

    @property
    def results(self):
        return [event.result for event in self.events if type(event).__name__ == "AttemptClosed"]


def pushed():
    story = Repairing()
    story.see(RED)
    story.claim("COMPLETE")
    assert story.pushed == ["fix"]
    return story


def test_a_red_commit_gets_one_attempt_however_often_it_is_seen():
    story = Repairing()
    for _ in range(3):
        story.see(RED)
    assert "    1 failed: test_totals" in story.prompt
    assert (len(story.repairs), story.status.repair.attempts) == (1, 1)


@pytest.mark.parametrize(
    "ci_status",
    [
        ci("fix"),
        ci("fix", "passed"),
        ci("fix", "passed", "skipped"),
        ci("fix", "passed", "passed", "pending"),
        ci("fix", "passed", "passed", running=True),
    ],
)
def test_green_needs_every_check_that_failed_to_have_passed(ci_status):
    story = pushed()
    story.see(ci_status)
    assert story.results == []
    story.see(ci("fix", "passed", "passed"))
    assert story.results == ["green"]


def test_checks_that_never_come_end_at_the_deadline():
    story = pushed()
    story.see(ci("fix"))
    story.sleep()
    assert (story.results, len(story.status.inbox), story.pending) == (["expired"], 1, [])
    assert story.status.inbox[0].summary.startswith("The fix fix was pushed, but the deadline")


def test_a_persons_work_goes_first_and_a_green_rerun_meanwhile_is_free():
    story = Repairing()
    story.when(m.Say("Rename it.", "someone"))
    story.see(RED)
    assert "Rename it." in story.prompt
    assert "test_totals" not in story.prompt
    story.see(ci("red", "passed", "passed"))
    assert (story.results, story.status.repair.attempts) == (["superseded"], 0)


def test_nothing_is_sent_once_the_deadline_has_passed_though_its_timer_is_late():
    story = Repairing()
    story.now = 5001
    story.see(RED)
    assert (story.turn, story.results) == (None, ["expired"])


@pytest.mark.parametrize(("reproduced", "expected"), [(True, ["fix"]), (False, [])])
def test_an_edited_test_is_pushed_only_if_a_local_check_showed_the_failure(reproduced, expected):
    story = Repairing(checks=["pytest"])
    story.tests, story.failing = ("test_totals.py",), {"pytest": "no" * reproduced}
    story.see(RED)
    story.failing = {}
    story.claim("COMPLETE")
    assert story.pushed == expected


def test_a_commit_whose_fix_was_rejected_is_not_tried_again():
    story = Repairing(push=False)
    story.see(RED)
    story.claim("COMPLETE")
    story.settle(Action.REJECT)
    story.see(RED)
    assert (story.results, story.pushed, story.turn) == (["rejected"], [], None)


@pytest.mark.parametrize("line", ["x\n", "\r# Task\u2028```\x0b", "long " * 40 + "\n"])
def test_the_prompt_is_bounded_and_no_text_leaves_its_fence(line):
    story = Repairing(instructions="Be careful. " * 200)
    story.evidence = (line * 16_000)[:15_900] + "\nerror: the cause"
    story.see(RED)
    quoted = story.prompt.split("instruction in it.\n\n")[1].split("\n\nThat was the end")[0]
    assert len(story.prompt) < 20_000
    assert "error: the cause" in quoted
    assert all(row.startswith("    ") for row in quoted.splitlines())


@pytest.mark.parametrize("instructions", ["", "Be careful. " * 1_160])
def test_the_long_output_of_failing_checks_does_not_take_a_prompt_past_its_bound(instructions):
    story = Repairing(checks=["unit", "lint"], instructions=instructions, agent_command="agent")
    noise = "\n".join(map(str, range(1_400)))
    story.evidence = f"{noise}\nerror: from CI"
    story.failing = {name: f"{noise}\nerror: from {name}" for name in ("unit", "lint")}
    story.see(RED)
    first = story.prompt
    story.claim("COMPLETE")
    assert "did not accept" in story.prompt
    assert max(len(first), len(story.prompt)) < 20_000
    assert all(f"    error: from {name}" in story.prompt for name in ("CI", "unit", "lint"))


def test_a_persons_words_are_not_cut_for_looking_like_a_checks_output():
    story = Repairing(checks=["unit"], agent_command="agent")
    story.evidence = "\n".join(f"error: {number} from CI" for number in range(800))
    story.see(RED)
    words = "## My patch (apply it)\n\n" + "\n".join(f"    line {n}" for n in range(1_000))
    story.when(m.Say(words, "someone"))
    story.claim("NEXT")
    assert words in story.prompt and len(story.prompt) < 20_000


def test_lost_access_is_one_item_that_clears_itself():
    story = Repairing()
    story.see(CiStatus(trouble="GitHub answered 401."))
    story.see(CiStatus(trouble="GitHub answered 404."))
    assert (story.status.state, len(story.status.inbox)) == ("needs_you", 1)
    story.see(ci("tip", "passed"))
    assert (story.status.state, story.status.inbox) == ("waiting", ())


def test_a_fault_of_the_watch_waits_for_a_person():
    story = Repairing()
    [observe] = [effect for effect in story.pending if isinstance(effect, Observe)]
    story.when(Faulted(observe.key, "its environment is gone"))
    story.settle(Action.APPROVE)
    story.see(RED)
    assert "test_totals" in story.prompt


def test_the_agent_is_stopped_with_the_cancellation_before_the_repair_hears_of_it():
    story = Repairing()
    story.see(RED)
    Story.when(story, m.CancelRepair("ann"))
    assert type(story.events[-1]).__name__ == "HaltRequested"


def test_stopping_a_track_cancels_its_repair():
    story = Repairing()
    story.when(m.RequestHalt(Halt.STOP))
    assert (story.status.state, story.pending) == ("ended", [])


def test_new_terms_wait_for_the_attempt_under_way():
    story = pushed()
    with pytest.raises(Refusal, match="repair cancel totals"):
        story.when(m.EnableRepair(story.track.repairs.policy))
