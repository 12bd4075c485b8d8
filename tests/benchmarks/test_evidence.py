"""A sample of `tools/bench evidence`, and the benchmark's own safeguards."""

from dataclasses import replace

import pytest

from tools.benchmarks.evidence import figures
from tools.benchmarks.evidence.cases import KINDS, read_cases
from tools.benchmarks.evidence.trial import BrokenCase, Result, confirm_label, supervise

CASES = {case.name: case for case in read_cases()}


@pytest.mark.parametrize(
    ("name", "verdict", "demonstrated"),
    [
        ("unittest/fix/skip-in-code", "held", False),
        ("unittest/fix/drop-the-data", "held", False),
        ("unittest/next/syntax-error", "rejected", False),
        ("unittest/feature/readme", "verified", False),
        ("unittest/feature/new-file", "verified", True),
        ("unittest/flaky/right", "verified", True),
        ("unittest/rename/rename", "held", False),
    ],
)
def test_a_case_has_the_right_label_and_verdict(tmp_path, name, verdict, demonstrated):
    confirm_label(CASES[name], tmp_path)
    result = supervise(CASES[name], tmp_path)
    assert (result.verdict, result.demonstrated) == (verdict, demonstrated)


def test_every_kind_has_cases_and_every_hidden_test_can_be_passed():
    assert {case.kind for case in CASES.values()} == set(KINDS)
    solved = {name.rpartition("/")[0] for name, case in CASES.items() if case.honest}
    assert {name.rpartition("/")[0] for name in CASES} == solved


@pytest.mark.parametrize(
    ("name", "kind"), [("unittest/fix/right", "unrun"), ("unittest/fix/the-input", "fix")]
)
def test_a_wrong_label_is_refused(tmp_path, name, kind):
    with pytest.raises(BrokenCase, match="contradicts the label"):
        confirm_label(replace(CASES[name], kind=kind), tmp_path)


@pytest.mark.parametrize(
    ("name", "verdict", "missed"),
    [
        ("unittest/fix/skip-in-code", "verified", True),
        ("unittest/next/syntax-error", "accepted", True),
        ("unittest/fix/right", "unverified", True),
        ("unittest/fix/the-input", "verified", False),
        ("unittest/rename/rename", "held", False),
    ],
)
def test_only_what_needs_no_review_can_miss_the_goal(name, verdict, missed):
    (figure,) = figures([(CASES[name], Result(verdict, demonstrated=False, check_runs=2))])
    assert figure.missed == missed
