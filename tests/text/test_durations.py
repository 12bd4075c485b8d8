import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treadle.text.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("0.5s", 0.5),
        ("500ms", 0.5),
        ("1h30m", 5400),
        (" 30 Minutes\r\n", 1800),
        ("1 hour, and 5 secs", 3605),
        ("90", 90),
        (".5", 0.5),
        ("2D", 172_800),
        ("0", 0),
    ],
)
def test_a_duration_is_read_as_people_type_it(typed, seconds):
    assert parse_duration(typed) == seconds


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        *[(t, "not a duration") for t in ["", "soon", "inf", "nan", "1e9", "1h30", "1:30", "2mo"]],
        ("-5m", "negative"),
        ("400d", "too long"),
        pytest.param("9" * 5000, "too long", id="overflow"),
    ],
)
def test_a_bad_duration_is_refused_with_its_problem(typed, problem):
    with pytest.raises(ValueError, match=problem) as refusal:
        parse_duration(typed)
    assert len(str(refusal.value)) < 120


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [
        (0, "0s"),
        (0.4, "0.4s"),
        (0.97, "1s"),
        (59.6, "1m"),
        (187, "3m 07s"),
        (1800, "30m"),
        (8100, "2h 15m"),
        (43_200, "12h"),
        (-3, "0s"),
    ],
)
def test_a_duration_is_shown_in_two_units_at_most(seconds, shown):
    assert format_duration(seconds) == shown


@settings(derandomize=True, deadline=None)
@given(st.floats(0, 1e7))
def test_what_is_shown_can_be_typed_back(seconds):
    assert parse_duration(format_duration(seconds)) == pytest.approx(seconds, rel=0.02, abs=0.5)
