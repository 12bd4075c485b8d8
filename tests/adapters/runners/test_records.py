import os

import pytest

from treadle.adapters.runners import read_reports
from treadle.adapters.runners.interface import Invocation, RunnerReport
from treadle.adapters.runners.lists import ListStore, combine


def huge(path):
    path.touch()
    os.truncate(path, 33 << 20)


@pytest.mark.parametrize(
    ("make", "problem", "tests"),
    [
        (lambda path: path.write_text("p a\np b"), "did not finish", 1),
        (lambda path: path.write_text(""), "did not finish", 0),
        (lambda path: path.write_bytes(b"p a\n\xff\0\nend\n"), "damaged report", 1),
        (huge, "is over 32 MB", 0),
        (os.mkfifo, "is not a file", 0),
        (lambda path: path.symlink_to("gone"), "No such file", 0),
    ],
)
def test_a_bad_report_is_a_problem(tmp_path, make, problem, tests):
    make(tmp_path / "pytest-1.tests")
    (report,) = read_reports(Invocation("true", tmp_path, tmp_path, tmp_path))
    assert problem in report.problem and len(report.tests) == tests


def test_names_that_redaction_makes_alike_stay_apart():
    report = RunnerReport(
        "pytest", [("t[one]", "passed"), ("t[two]", "failed"), ("a\nb", "passed")]
    )
    found = combine([report], lambda text: text.replace("one", "*").replace("two", "*"))
    assert found == {"t[*]": "passed", "t[*] (#2)": "failed", "a b": "passed"}


def test_a_damaged_list_is_a_lost_one(tmp_path):
    list_id = ListStore(tmp_path).save({"a": "failed"})
    assert ListStore(tmp_path).load(list_id) == {"a": "failed"}
    (tmp_path / f"{list_id}.json").write_text('{"a":"passed"}')
    assert ListStore(tmp_path).load(list_id) is None
