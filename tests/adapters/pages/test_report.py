"""The page says what happened, keeps text as text, and has a bound on its size."""

import json
import re
from types import SimpleNamespace

import pytest

from tests.support.browser import DESKTOP, PHONE, fits
from tests.support.project import NAME
from treadle.adapters.pages import report
from treadle.adapters.pages.chapters import chapters_of
from treadle.adapters.pages.charts import COLUMNS, ChartSpan, chart_of
from treadle.adapters.pages.report import report_of
from treadle.adapters.replay.recording import Recording
from treadle.views.timeline import TimelineStep

MARKUP = '"></title></style></svg></pre><img src=x onerror=alert(1)><script>f()</script>{{7*7}}'
FILE = "<img src=x onerror=alert(3)>"


def page_of(project, *flags, source=NAME):
    path = project.notes / "report.html"
    project.treadle("replay", source, "--html", str(path), *flags)
    return path


def foreign(steps, name="theirs", **fields):
    """Steps alone, as another tool's trajectory gives them."""
    return Recording(name, tuple, trajectory=SimpleNamespace(steps=lambda at: steps), **fields)


def test_a_page_has_the_outcome_its_cause_and_each_iterations_diff(project):
    project.agent('echo "step $TREADLE_ITERATION" >work; claim NEXT')
    project.run("--check", "echo not yet; false", "--max-iterations", "2", code=10)
    html = page_of(project).read_text()
    assert "Ended as max_iterations" in html and "not yet" in html
    assert re.findall(r'class="(added|removed)" data-line="1">(.*?)</p>', html) == [
        ("added", "step 1"),
        ("removed", "step <mark>1</mark>"),
        ("added", "step <mark>2</mark>"),
    ]

    earlier = next(event for event in project.log() if event["type"] == "TurnStarted")
    html = page_of(project, "--at", str(earlier["position"])).read_text()
    assert "Not finished: working" in html and 'class="added"' not in html


def test_a_page_is_not_written_over_its_source(project):
    project.run()
    project.treadle("export", NAME, "-o", "run.jsonl")
    project.treadle("replay", "run.jsonl", "--html", "run.jsonl", code=2)
    assert "Complete but unverified" in page_of(project, source="run.jsonl").read_text()


def test_a_record_that_just_stops_has_no_outcome():
    passed = TimelineStep(1, 0, "check", "good", "✓ pytest", seconds=1)
    html = report_of(foreign([passed], notes=("The last line is torn.",)))
    assert "No outcome" in html and "The last line is torn." in html


def test_a_very_long_track_gives_a_bounded_page_with_its_whole_chart():
    def steps():
        for turn in range(1, 3001):
            place = {"position": turn, "time": 60 * turn, "iteration": turn, "turn": turn}
            yield TimelineStep(kind="reply", tone="plain", title="", text="word " * 2000, **place)
            yield TimelineStep(
                kind="counted", tone="quiet", title="", seconds=50, tokens=10, **place
            )

    html = report_of(foreign(steps()))
    assert len(html) < 3_000_000 and html.count("<rect") <= 2 * COLUMNS
    assert "30,000 in all" in html and "Iteration 3000" in html and "steps are left out" in html


def test_a_busy_turn_keeps_its_first_and_last_tool_calls():
    html = report_of(
        foreign([TimelineStep(n, n, "tool", "quiet", "", f"call-{n}") for n in range(100)])
    )
    assert re.findall(r"call-(\d+)", html) == [str(n) for n in (*range(15), *range(85, 100))]
    assert "70 left out" in html


def test_one_failure_among_thousands_of_checks_is_seen():
    spans = [ChartSpan("Checks", "bad" if n == 2345 else "good", "", n, 1) for n in range(5000)]
    assert [bar.span.tone for bar in chart_of(spans).lanes["Checks"]].count("bad") == 1


def test_a_night_of_waiting_does_not_squeeze_the_work():
    chart = chart_of([ChartSpan("Turns", "quiet", "", end, 60) for end in (60, 40_000)])
    assert all(bar.width > 45 for bar in chart.lanes["Turns"])
    assert "11h" in chart.lanes["Idle"][0].span.title


def test_a_lock_file_is_folded_and_costs_the_report_no_file_and_no_count(project):
    project.agent("seq -f 'package-%g' 16000 >a.lock; echo 'x = 1' >main.py; claim COMPLETE")
    project.run()
    html = " ".join(page_of(project).read_text().split())
    assert "2 files changed" in html and "+16,001" in html
    assert '<details class="file"> <summary><code>a.lock</code>' in html
    assert '<details class="file" open> <summary><code>main.py</code>' in html


def test_a_stopped_turns_edits_are_the_tracks_and_later_ones_are_not(project):
    project.agent("echo by-the-agent >work; gate busy")
    project.detach()
    project.reached("busy")
    project.treadle("stop", NAME, "--now")
    (project.root / "README").write_text("by-a-person\n")
    for shown in (page_of(project).read_text(), project.treadle("diff", NAME).out):
        assert "by-the-agent" in shown and "by-a-person" not in shown


def assert_inert(browser, path):
    for width, theme in ((PHONE, "dark"), (DESKTOP, "light")):
        page = browser.open(path.as_uri(), width=width, theme=theme)
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert page.locator("img, script, [style], [onerror]").count() == 0
        assert page.locator("main").bounding_box()["width"] == min(width, 960)  # It is styled.
        assert fits(page)
    assert not browser.complaints and set(browser.requests) == {path.as_uri()}
    return page


@pytest.mark.heavy
def test_markup_from_a_real_track_stays_text(project, browser):
    project.commit({"markup": f"{MARKUP}\n"})
    project.agent(
        f"cat markup markup >'{FILE}'; cat markup\n"
        '[ "$TREADLE_TURN" = 1 ] && claim COMPLETE || claim BLOCKED'
    )
    check = f"cat markup; false # {MARKUP}"
    project.run("--name", NAME, "--check", check, task=MARKUP + "w" * 300, code=40)

    page = assert_inert(browser, page_of(project))
    for place in (".lead", "#outcome", "blockquote", ".step pre", ".added", ".facts"):
        assert MARKUP in page.locator(place).first.inner_text()
    assert FILE in page.inner_text(".file summary")


@pytest.mark.heavy
def test_markup_in_every_field_of_a_step_stays_text(browser, tmp_path, monkeypatch):
    kinds = ("turn", "prompt", "said", "tool", "reply", "counted", "check", "verdict", "ending")
    steps = [
        TimelineStep(1, 9, kind, "bad", MARKUP, f"\u202e{MARKUP}", 1, 1, 2, 3) for kind in kinds
    ]
    diffs = {"1-1": f"diff --git {json.dumps(MARKUP)}\n@@ {MARKUP}\n+{MARKUP}\n{MARKUP}"}
    monkeypatch.setattr(report, "chapters_of", lambda iterations, _: chapters_of(iterations, diffs))
    path = tmp_path / "report.html"
    path.write_text(report_of(foreign(steps, MARKUP, notes=(MARKUP,))))

    page = assert_inert(browser, path)
    assert page.inner_text("h1") == MARKUP and "\u202e" not in page.content()
    assert MARKUP in page.inner_text(".hunk")
