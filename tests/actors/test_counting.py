"""Comparing two runs, test by test."""

import pytest

from treadle.actors.counting import MAX_NAMES, Comparison, count_tests

OUTCOMES = {"+": "passed", "-": "failed", "?": "skipped", "!": "aborted", "~": "unrun"}


def run(text):
    """Such as "+a.py::one, -a.py::two"."""
    return {word[1:]: OUTCOMES[word[0]] for word in text.split(", ") if word}


def differences(before, now, **options):
    wanted, lists = Comparison(start="start", accepted="start"), {"start": run(before)}
    found = count_tests("now", run(now), wanted, lists.get, **options).since_start
    return {
        kind: names.names for kind in found.__struct_fields__ if (names := getattr(found, kind))
    }


def rerun(kind, start, claimed, now):
    lists = {"start": run(start), "claimed": run(claimed)}
    tally = count_tests("now", run(now), Comparison(kind, "start", claimed="claimed"), lists.get)
    return tally.fail_here.names, tally.red_fail_here.names


def test_each_kind_of_difference_is_named():
    assert differences("+a, +b, +c, -d, -e, -f, ?g", "-a, ?b, +d, -e, ?f, +h, ?i") == {
        "broken": ("a",),
        "skipped": ("b", "f"),
        "missing": ("c",),
        "fixed": ("d",),
        "red_gone": ("f",),
        "added": ("h",),
    }


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ("f::case[0x7f3a]", "f::case[0x7e11]"),
        ("f::made at 2026-01-02T10:11:12", "f::made at 2026-01-02T10:11:59"),
        ("f::reads /tmp/abc/x", "f::reads /tmp/qrs/x"),
        ("f::user k3Jx", "f::user 9fQa"),
        (
            "f::id 1b4e28ba-beef-11d2-883f-0016d3cca427",
            "f::id 6fa459ea-ee8a-3ca4-894e-db77e160355e",
        ),
    ],
)
def test_a_name_that_varies_raises_no_alarm_and_hides_no_failure(before, now):
    assert differences(f"+{before}", f"+{now}") == {}
    assert differences(f"+{before}", f"-{now}") == {"broken": (before,)}


def test_one_case_fewer_is_missed():
    assert differences("+f::t[1], -f::t[2]", "+f::t[1]")["red_gone"] == ("f::t[2]",)
    assert len(differences("+f::t[1], +f::t[2]", "+f::t[3]")["missing"]) == 1


def test_a_file_that_cannot_be_loaded_stands_for_its_tests():
    assert differences("-f", "+f::a, +f::b") == {"fixed": ("f::a", "f::b")}
    assert differences("-f, +f::a", "+f::a") == {"fixed": ("f",)}
    assert differences("+f::a, -f::b", "-f") == {"broken": ("f::a",)}
    assert differences("-f", "?f::a, ?f::b")["red_gone"] == ("f::a", "f::b")
    assert differences("-f", "+f::a, ?f::b, !f::c")["red_gone"] == ("f::c",)


def test_a_test_that_the_runner_never_came_to_is_not_new_and_must_not_go():
    found = differences("~a, ~b, ~c, ~d", "+a, ?b, !c")
    assert found == {"skipped": ("c",), "missing": ("d",)}


def test_a_passing_test_does_not_stand_for_its_subtests():
    assert differences("+p::T, +p::T::sub", "+p::T") == {"missing": ("p::T::sub",)}


def test_a_test_that_may_change_may_go():
    assert differences("+a, +b", "", excuse={"a": "merged"}.get) == {"missing": ("b",)}
    assert differences("+a", "", excuse=lambda _: "allowed") == {"allowed_missing": ("a",)}


def test_names_are_bounded_and_the_count_is_true():
    lists = {"start": {f"t{'x' * n}": "passed" for n in range(400)}}
    missing = count_tests("now", {}, Comparison(start="start"), lists.get).since_start.missing
    assert (missing.count, len(missing.names)) == (400, MAX_NAMES)


def test_with_the_old_tests_what_was_red_is_told_from_what_passed():
    found = rerun("old_tests", "+a, -b, -c, +d", "+a, +b, -c, +d", "-a, -b, -c, +d")
    assert found == (("a",), ("b",))
    assert rerun("old_tests", "+f::a", "+f::a", "-f") == (("f::a",), ())
    assert rerun("old_tests", "-a", "+a, +b", "+a, -b") == ((), ("b",))


def test_on_the_old_code_only_new_tests_fail_with_their_file():
    start, claimed = "+f::old", "+f::old, +f::new, +g::new, +g::idle"
    assert rerun("old_code", start, claimed, "-f, -g::new, +g::idle")[0] == ("f::new", "g::new")


def test_rows_that_are_numbered_again_keep_their_own_outcomes():
    before, now = "+f::t[row0-1.0 MB], -f::t[row1-1.0 GB]", "+f::t[row0-1.0 GB]"
    assert differences(before, now) == {
        "missing": ("f::t[row0-1.0 MB]",),
        "fixed": ("f::t[row1-1.0 GB]",),
    }


def test_a_passing_test_may_move_and_a_red_one_may_not():
    assert differences("+f::a, -f::b", "+g::S::a, +g::b")["missing"] == ("f::b",)


def test_a_test_that_had_not_run_at_the_start_must_pass_as_it_was_written():
    assert rerun("old_tests", "-a, ~b", "+a, ?b", "+a, -b") == ((), ("b",))
    assert rerun("old_tests", "?a", "+a", "-a") == ((), ("a",))


def test_a_new_case_of_an_old_test_is_not_red_if_nothing_was():
    assert rerun("old_tests", "+t[a]", "+t[a], +t[b]", "+t[a], -t[b]") == (("t[b]",), ())


def test_with_no_earlier_run_only_a_skip_by_the_code_is_named():
    found = count_tests("now", run("+a, ?b, !c"), Comparison(), {}.get).since_start
    assert found.gone.names == ("c",)


def test_a_merge_excuses_neither_a_skip_by_the_code_nor_the_loss_of_the_tracks_own_test():
    assert differences("+a, +b", "!a, ?b", excuse=lambda _: "merged") == {"skipped": ("a",)}
    lists = {"start": run("+f::t[row0-a]"), "accepted": run("+f::t[row0-b], +f::t[row1-a]")}
    wanted = Comparison(None, "start", "accepted", merged=("before", "after"))
    tally = count_tests("now", run("+theirs"), wanted, lists.get, lambda _: "merged")
    assert tally.since_accepted.missing.names == ("f::t[row0-b]",)


def test_a_passing_test_that_the_old_tests_do_not_have_was_not_changed():
    assert rerun("old_tests", "+a, +b", "+a, +b", "+a") == ((), ())
    assert rerun("old_tests", "+a, +b", "+a, +b", "-a") == (("a", "b"), ())
    assert rerun("old_tests", "+a, -b", "+a, +b", "+a") == ((), ("b",))
