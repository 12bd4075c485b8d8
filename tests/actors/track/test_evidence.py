"""Claims are judged test by test, and reviewed."""

from msgspec.structs import replace

from tests.actors.story import Story, tag
from tests.actors.test_counting import run
from treadle.actors.checks import Check, CheckResult, Command
from treadle.actors.counting import count_tests
from treadle.actors.inbox import Action
from treadle.actors.track import messages as m
from treadle.actors.track.evidence import evidence_of
from treadle.actors.track.pending import CheckOutOldCode, RunCheck, TakeSnapshot
from treadle.actors.track.values import ChangedTestFiles, Halt, NewTests
from treadle.actors.track.wording import in_words

EDITED = ChangedTestFiles(("t.py",), "-assert total == 60")


class Counted(Story):
    """`runs` has what the next runs of the tests report. The last one stands."""

    def __init__(self, start, **settings):
        self.runs, self.lists, self.verdicts, self.briefs = [start], {}, [], []
        self.exit_code, self.edits_tests = None, True
        super().__init__(["pytest"], **settings)

    def answer(self, effect):
        if isinstance(effect, TakeSnapshot) and self.changed_files and self.edits_tests:
            return replace(super().answer(effect), edited_tests=self.changed_files.paths)
        if not isinstance(effect, RunCheck):
            return super().answer(effect)
        self.checks_run.append(name := effect.check.name)
        if name == "review":
            self.briefs.append(effect.check.source.text)
            said = self.verdicts.pop(0)
            result = CheckResult(name, said == "verdict PASS", said, "t.py:3 why", tokens=7)
        else:
            listed = self.runs.pop(0) if self.runs[1:] else self.runs[0]
            now = self.lists[listed] = run(listed)
            code = int("failed" in now.values()) if self.exit_code is None else self.exit_code
            tests = count_tests(listed, now, effect.compare_tests_with, self.lists.get)
            result = CheckResult(name, not code, f"exit {code}", tests=tests)
        return m.Checked(effect.key, replace(result, attempt=effect.attempt))

    def says(self, claim, *runs, reason="Done."):
        self.runs = list(runs)
        self.reply(f"{reason}\n{tag(claim)}")

    @property
    def result(self):
        end = self.track.conclusion
        return end and (end.verified, end.demonstrated, in_words(evidence_of(self.track)))


def test_a_fix_is_demonstrated_by_the_test_that_was_red():
    story = Counted("+a, -b")
    story.says("COMPLETE", "+a, +b")
    assert story.result == (True, True, "1 test fixed; 2 pass")


def test_a_new_feature_costs_three_runs_and_is_demonstrated_only_if_its_test_needs_it():
    for on_old_code, shown in (("-b", True), ("+b", False)):
        story = Counted("+a")
        story.new_tests = NewTests(("t.py",), ("pytest",))
        story.says("COMPLETE", "+a, +b", on_old_code)
        assert (len(story.checks_run), story.result[:2]) == (3, (True, shown))
    assert story.result[2] == "1 test added; 2 pass"


def test_a_red_test_that_no_longer_runs_is_named_and_then_no_review_can_excuse_it():
    story = Counted("+a, -t.py::b", review=True)
    story.says("COMPLETE", "+a, ?t.py::b")
    assert "were skipped now:\n\n    t.py::b" in story.prompt
    story.says("COMPLETE", "+a, ?t.py::b", reason="It is obsolete.")
    [item] = story.status.inbox
    assert (item.kind, story.briefs) == ("guard", [])
    assert item.evidence.index("t.py::b") < item.evidence.index("It is obsolete.")


def test_a_restart_does_not_forget_the_tests_that_once_ran():
    story = Counted("+a, +b")
    story.says("COMPLETE", "+a")
    story.when(m.RequestHalt(Halt.STOP_NOW))
    story.end_turn("interrupted")
    story.when(m.Restart())
    story.says("COMPLETE", "+a")
    assert "no longer run: b" in story.prompt


def test_an_old_failure_hides_no_new_one():
    story = Counted("+a, -b")
    story.says("NEXT", "+a, -b")
    assert story.status.iteration == 2
    story.says("NEXT", "-a, -b")
    assert "passed before this iteration now fail: a" in story.prompt
    story.says("NEXT", "")
    assert "did not run now" in story.prompt


def test_an_exit_code_of_0_excuses_no_failing_test():
    story = Counted("+a, -b")
    story.exit_code = 0
    story.says("COMPLETE", "+a, -b")
    assert "exit 0, but 1 test failed" in story.prompt


def test_an_untouched_test_that_fails_only_sometimes_is_flaky():
    story = Counted("+a, +b, -c")
    story.says("COMPLETE", "-a, +b, +c", "+a, -b, +c", "+a, +b, +c")
    assert story.result == (True, True, "1 test fixed, 2 flaky; 3 pass")


def test_a_test_that_fails_twice_is_not_run_a_third_time():
    story = Counted("+a")
    story.says("COMPLETE", "-a")
    assert (len(story.checks_run), story.status.outcome) == (3, None)


def test_a_review_settles_a_change_to_a_passing_test_in_the_session_that_made_it():
    story = Counted("+t.py::a", review=True)
    story.changed_files, story.verdicts = EDITED, ["verdict PASS"] * 2
    story.says("NEXT", "+t.py::a", "-t.py::a", reason="The total has changed.")
    assert "as they were written before: t.py::a" in story.briefs[0]
    assert "The total has changed." in story.briefs[0]
    story.edits_tests = False
    story.says("COMPLETE", "+t.py::a", "-t.py::a")
    assert story.result == (True, False, "1 test changed and reviewed; 1 passes")
    assert (story.track.tokens, story.track.run.spent.review_tokens) == (14, 14)


def test_with_no_review_a_person_is_asked_once_and_the_work_is_never_verified():
    story = Counted("+t.py::a")
    story.changed_files = EDITED
    for _ in range(2):
        story.says("NEXT", "+t.py::a", "-t.py::a")
    story.settle(Action.APPROVE)
    story.says("COMPLETE", "+t.py::a", "-t.py::a")
    assert (story.status.outcome, story.status.verified) == ("complete", False)


def test_a_failed_review_goes_to_the_agent_twice_and_then_to_a_person():
    story = Counted("+a", review=True)
    story.verdicts = ["verdict FAIL"] * 3
    for _ in range(2):
        story.says("COMPLETE", "+a")
        assert "t.py:3 why" in story.prompt
    story.says("COMPLETE", "+a")
    assert story.status.inbox[0].kind == "failed_review"
    story.settle(Action.APPROVE)
    assert (story.status.outcome, story.status.verified) == ("complete", False)


def test_no_verdict_is_no_pass_and_not_the_agents_fault():
    story = Counted("+a", review=True)
    story.verdicts = ["no verdict"] * 2
    story.says("COMPLETE", "+a")
    assert (story.status.inbox[0].kind, story.status.turns) == ("failed_review", 1)


def test_a_test_that_an_earlier_iteration_added_is_guarded_too():
    for claim, with_first_tests in (("NEXT", []), ("COMPLETE", ["+a"])):
        story = Counted("+a")
        story.says("NEXT", "+a, +t.py::b")
        story.changed_files = EDITED
        story.says(claim, "+a, +t.py::b", *with_first_tests, "+a, -t.py::b")
        assert "depends on changes to t.py" in story.prompt


def test_the_reviewer_hears_what_a_person_has_said():
    story = Counted("+a", review=True)
    story.verdicts = ["verdict PASS"]
    story.when(m.Say("Leave the totals, and fix the tax.", "someone"))
    story.says("NEXT", "+a")
    story.says("COMPLETE", "+a")
    assert "fix the tax" in story.briefs[0]


def test_a_change_that_was_left_to_the_review_goes_to_a_person_if_that_is_turned_off():
    story = Counted("+t.py::a", review=True)
    story.changed_files, answer = EDITED, story.answer
    story.answer = lambda effect: None if isinstance(effect, CheckOutOldCode) else answer(effect)
    story.says("COMPLETE", "+t.py::a", "-t.py::a", "+t.py::a", "-t.py::a")
    story.answer = answer
    story.when(m.Change({"review": False}))
    assert "depends on changes" in story.prompt


def test_where_the_lists_are_lost_the_totals_tell():
    story = Counted("+a, -b")
    story.lists.clear()
    story.says("NEXT", "-a, -b")
    assert "now fail: 1 test" in story.prompt
    story.says("COMPLETE", "+a, ?b, +c")
    assert "no longer run: 1 test" in story.prompt


def test_a_check_that_replaces_another_may_run_fewer_tests_and_not_skip_them():
    story = Counted("+a, +c, -b")
    story.when(m.Change({"checks": (Check("quick", Command("quick")),)}))
    story.says("COMPLETE", "+a, !b")
    assert "no longer run: b." in story.prompt


def test_a_first_test_does_not_demonstrate_itself():
    story = Story(["pytest"], failing={"pytest": "no tests ran in 0.01s"})
    story.failing = {}
    story.claim("COMPLETE")
    assert (story.status.verified, story.status.demonstrated) == (True, False)
