"""The evidence, the review and its remarks, in each place that shows a result."""

import json
from contextlib import closing
from xml.etree.ElementTree import fromstring

import msgspec
import pytest
from msgspec.structs import replace

from tests.actors.story import Story
from tests.actors.track.test_evidence import EDITED, Counted
from tools.fixtures import readings
from treadle.actors.checks import CheckResult
from treadle.actors.inbox import Action, ItemKind, Settle
from treadle.actors.track import messages as m
from treadle.actors.track.values import NewTests
from treadle.actors.watch.messages import progress_of
from treadle.actors.watch.prompts import pull_request
from treadle.adapters.log import open_log
from treadle.adapters.notify import formats
from treadle.engine.actor import stored_name
from treadle.engine.log.store import Append
from treadle.interop.ynh_trajectory import NOBODY, TrajectoryTranslator
from treadle.ui.cli.ynh_driver import ControlMessage, action_for
from treadle.ui.mcp.result_size import bounded
from treadle.views import status_text
from treadle.views.junit import junit_of
from treadle.views.narration import old_code_line
from treadle.views.ranking import ranked

SENTENCE = "1 test fixed, 1 added (1 fails without the change); 3 pass"
DOUBT = "<b>Rounding</b> is @untested."


class Reviewed(Counted):
    """`remarks` has what the next reviews say."""

    def __init__(self, start, *remarks, verdict="PASS", **settings):
        super().__init__(start, review=True, notify_desktop=True, **settings)
        self.remarks, self.verdicts = list(remarks), [f"verdict {verdict}"] * len(remarks)

    def answer(self, effect):
        answer = super().answer(effect)
        if isinstance(answer, m.Checked) and answer.result.name == "review":
            output = f"{self.remarks.pop(0)}\n\n**Verdict: {answer.result.summary[-4:]}**"
            return replace(answer, result=replace(answer.result, output=output))
        return answer


def feature():
    story = Reviewed("+a, -b", DOUBT)
    story.new_tests = NewTests(("t.py",), ("pytest",))
    story.says("COMPLETE", "+a, +b, +<i>c", "+a, -<i>c")
    return story


def held():
    story = Reviewed("+t.py::a", *["t.py:3 is wrong.\n" + "And more.\n" * 500] * 3, verdict="FAIL")
    story.changed_files = EDITED
    for _ in range(3):
        story.says("COMPLETE", "+t.py::a", "-t.py::a", reason="It had to be.\n" + "Truly.\n" * 400)
    return story


@pytest.fixture
def treadle(tmp_path):
    """Runs a command on a log of the story."""

    def run(story, *arguments):
        events = [(stored_name(type(one)), msgspec.json.encode(one)) for one in story.events]
        if not (home := tmp_path / "home").exists():
            home.mkdir()
            with closing(open_log(home / "log.db")) as log:
                log.append([Append("track/totals", 0, 1, "story", events)])
        return readings.command(home, *arguments)

    return run


def page_of(treadle, story, folder):
    treadle(story, "replay", "totals", "--html", str(folder / "page.html"))
    return (folder / "page.html").read_text()


def test_the_status_names_the_tests_and_gives_the_review(treadle):
    status = json.loads(treadle(feature(), "status", "totals", "--json"))
    found = status["evidence"]
    assert (status["demonstrated"], found["counted"], found["summary"]) == (True, True, SENTENCE)
    kinds = "fixed", "added", "changed", "removed", "skipped"
    assert [found[kind] for kind in kinds] == [["b"], ["<i>c"], [], [], []]
    review = {"verdict": "PASS", "remarks": DOUBT, "tokens": 7, "cost": None}
    assert status["review"] == review | {"of_earlier_claim": False}


def test_a_list_of_names_is_bounded_and_its_total_is_true():
    story = Counted("+a")
    story.says("COMPLETE", ", ".join(["+a", *(f"+new{n}" for n in range(80))]))
    assert (len(story.status.evidence.added), story.status.evidence.totals.added) == (50, 80)


@pytest.mark.parametrize("command", ["status", "why", "log", "replay"])
def test_each_command_gives_the_evidence_and_the_remarks(treadle, command):
    shown = treadle(feature(), command, "totals")
    assert SENTENCE in shown and DOUBT in shown and "Verdict" not in shown
    assert "Demonstrated: a test fails without the work" in shown


def test_a_failure_on_the_old_code_is_no_failed_check(treadle, tmp_path):
    story = feature()
    start, _, claim = treadle(story, "log", "totals").partition("Iteration 1")
    assert "✗ pytest (exit 1, 1 passed, 1 failed" in start and "✓ pytest (3 passed" in claim
    assert "✓ pytest: 1 test fails without the change" in claim and "✗" not in claim
    assert "✗" not in treadle(story, "replay", "totals").partition("Iteration 1")[2]
    assert "failed" not in treadle(story, "why", "totals")
    home = tmp_path / "home"
    rows = readings.query(home, "SELECT purpose, passed, tokens FROM checks ORDER BY position")
    assert [tuple(row.values()) for row in rows] == [
        ("baseline", 0, 0),
        ("claim", 1, 0),
        ("review", 1, 7),
    ]
    assert readings.query(home, "SELECT demonstrated FROM tracks") == [{"demonstrated": 1}]
    translator = TrajectoryTranslator(None, frozenset())
    lines = map(
        json.loads, b"".join(translator.translate(0, one) for one in story.events).splitlines()
    )
    assert [line["data"]["passed"] for line in lines if line["type"] == "sensor_result"] == [True]


@pytest.mark.parametrize(
    ("summary", "tone"),
    [("exit 1", "good"), ("exit 0", "plain"), ("exit 127", "plain"), ("timed out", "plain")],
)
def test_only_a_real_failure_on_the_old_code_is_good_news_and_nothing_there_is_bad(summary, tone):
    assert old_code_line(CheckResult("make", summary == "exit 0", summary)).tone == tone


def test_work_that_is_not_demonstrated_is_labelled_and_not_faulted():
    story = Story(["true"])
    story.claim("COMPLETE")
    lines = {line.text.strip(): line.tone for line in status_text.status_lines(story.status, 0)}
    assert "Evidence: tests were not counted" in lines
    assert [tone for text, tone in lines.items() if "Not demonstrated" in text] == ["plain"]
    smaller, shown = replace(story.status, diff_lines=1), replace(feature().status, diff_lines=99)
    rivals = [replace(one, fleet="race") for one in (smaller, shown)]
    assert ranked(rivals) == rivals[::-1]


def test_remarks_on_earlier_iterations_are_kept_and_reviewed_changes_fail_nothing(
    treadle, tmp_path
):
    story = Reviewed("+t.py::a", "An early doubt.", "A late doubt.")
    story.changed_files = EDITED
    story.says("NEXT", "+t.py::a", "-t.py::a")
    story.says("COMPLETE", "+t.py::a", "-t.py::a")
    status, why = (treadle(story, command, "totals") for command in ("status", "why"))
    outcome = page_of(treadle, story, tmp_path).partition("</section>")[0]
    for shown in (status, why, outcome):
        assert (shown.count("An early doubt."), shown.count("A late doubt.")) == (1, 1)
        assert "Remarks of the review on iteration 1" in shown and "t.py::a" in shown
    assert "14 tokens (14 on review)" in status and "failed" not in why


def test_names_and_remarks_stay_text(treadle, tmp_path):
    story = feature()
    page = page_of(treadle, story, tmp_path)
    assert "&lt;i&gt;c" in page and "&lt;b&gt;Rounding" in page
    assert "<i>c" not in page and "<b>Rounding" not in page
    body = pull_request(7, progress_of(story.track))
    assert f"\n\n    Evidence: {SENTENCE}\n" in body and f"\n      {DOUBT}\n" in body


def test_junit_has_the_evidence():
    track = feature().track
    [suite] = fromstring(junit_of(track))
    facts = {one.get("name"): one.get("value") for one in suite.iter("property")}
    assert (facts["demonstrated"], facts["evidence"], suite.get("failures")) == (
        "true",
        SENTENCE,
        "0",
    )


def test_long_replies_crowd_no_part_out_of_a_held_claim(treadle, tmp_path):
    story = held()
    for shown in (
        *(treadle(story, *command) for command in (["inbox"], ["why", "totals"])),
        formats.text(story.track.outbox.unsent[-1].notification),
        bounded(story.status.inbox[0])["evidence"],
    ):
        parts = "t.py::a", "It had to be.", "t.py:3 is wrong.", EDITED.diff
        places = [shown.index(part) for part in parts]
        assert places == sorted(places)
    page = page_of(treadle, story, tmp_path)
    assert page.index(parts[-1]) < page.index(parts[1]) < page.index(parts[2])


def test_a_front_end_of_ynh_never_overrules_a_review():
    story = held()
    action, text = action_for(ControlMessage("approve_turn"), story.track.inbox.question)
    assert (action, "reviewer" in text) == (Action.ANSWER, True)
    story.when(Settle(story.track.inbox.question.id, Action.REJECT, NOBODY))
    translator = TrajectoryTranslator(None, frozenset([ItemKind.APPROACH]))
    for event in story.events:
        translator.translate(0, event)
    assert translator.exit_code == 13
