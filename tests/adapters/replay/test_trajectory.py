import json

import pytest

from treadle.adapters.replay.recording import recording_in
from treadle.errors import TreadleError
from treadle.views.timeline import timeline_of

WHEN = "2026-05-04T10:00:00.123456789Z"
CONVERGED = [
    ("session_start", 0, {"session_id": "0" * 16, "harness": "(none)", "task": "Sort the list"}),
    ("turn_approval_required", 0, {"synthesized_feedback": "Use sorted()."}),
    ("turn_start", 1, None),
    ("assistant_message", 1, "It is sorted."),
    ("sensor_result", 1, {"name": "unit", "duration_ms": 1500, "passed": True}),
    ("converged", 1, None),
    ("session_end", 1, {"exit_code": 0, "total_tokens": 900}),
]


def nested(events):
    objects = ({"timestamp": WHEN, "type": t, "turn": n, "data": d} for t, n, d in events)
    return "".join(json.dumps({k: v for k, v in o.items() if v}) + "\n" for o in objects)


@pytest.fixture
def opened(tmp_path):
    def open_text(text, encoding="utf-8"):
        (tmp_path / "run.jsonl").write_bytes(text.encode(encoding))
        return recording_in(tmp_path / "run.jsonl")

    return open_text


def test_fields_under_data(opened):
    recording = opened(nested(CONVERGED))
    assert [(step.turn, step.kind, step.tone, step.text) for step in recording.steps()] == [
        (0, "prompt", "heading", "Sort the list"),
        (0, "wait", "warning", "Use sorted()."),
        (1, "turn", "plain", ""),
        (1, "reply", "plain", "It is sorted."),
        (1, "check", "good", ""),
        (1, "verdict", "plain", ""),
        (1, "ending", "good", ""),
    ]
    outline = recording.trajectory.outline(None)
    assert (outline.outcome, outline.verified, outline.tokens) == ("complete", False, 900)
    assert not recording.notes


def test_flat_fields(opened):
    recording = opened(
        '{"type":"turn_start","turn":2}\n'
        '{"type":"sensor_result","name":"lint","exit_code":0,"duration_ms":10}\n'
        '{"type":"sensor_result","name":"unit","exit_code":3,"duration_ms":2500,"summary":"no"}\n'
        '{"type":"session_end","timestamp":"0001-01-01T00:00:00Z","exit_code":13}\n'
    )
    checks = [(s.turn, s.tone, s.seconds, s.text) for s in recording.steps() if s.kind == "check"]
    assert checks == [(2, "good", 0.01, ""), (2, "bad", 2.5, "no")]
    assert recording.trajectory.outline(None).outcome == "stuck"


def test_passed_outranks_a_missing_exit_code(opened):
    [step] = opened(nested([("sensor_result", 1, {"name": "judge", "passed": False})])).steps()
    assert step.tone == "bad"


@pytest.mark.parametrize(
    "event", [("plan_ready", 1, {"x": 1}), ("session_end", 1, {"exit_code": "0"})]
)
def test_an_event_that_is_not_understood_is_kept_whole(opened, event):
    *_, step = opened(nested([*CONVERGED[:3], event])).steps()
    assert (step.title, step.text) == (f"Unknown event: {event[0]}", nested([event]).strip())


def test_wherever_it_is_cut_it_is_no_success(opened):
    whole = nested(CONVERGED).strip()
    for end in range(whole.index("\n"), len(whole), 7):
        recording = opened(whole[:end])
        assert timeline_of(recording.name, recording.steps()).ending is None
        assert "outcome is unknown" in recording.notes[-1]


def test_lines_that_are_not_events_are_reported(opened):
    first, *rest = nested(CONVERGED)[:-9].splitlines(keepends=True)
    torn, stray, _ = opened("".join([first, "warning: slow disk\n", *rest])).notes
    assert "last line, 8, is torn" in torn
    assert stray.endswith("not events: 2")


@pytest.mark.parametrize(
    "events", [[*CONVERGED, CONVERGED[0]], [*CONVERGED[:3], CONVERGED[-1]]], ids=["again", "exit 0"]
)
def test_success_needs_the_last_session_to_have_converged(opened, events):
    assert opened(nested(events)).trajectory.outline(None).outcome is None


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(opened):
    clean = list(opened(nested(CONVERGED)).steps())
    assert (
        list(opened(nested(CONVERGED).replace("\n", "\r\n") + "\n", "utf-8-sig").steps()) == clean
    )


def test_its_text_is_outside_text(opened):
    [step] = opened(nested([("assistant_message", 1, "\x1b[2Jghp_" + "a1B" * 12)])).steps()
    assert step.text == "[redacted]"


@pytest.mark.parametrize("text", ["", "# Notes\n", '{"type":"user"}\n', "[" * 100_000])
def test_any_other_file_is_refused(opened, text):
    with pytest.raises(TreadleError, match="neither an export nor a trajectory"):
        opened(text)
