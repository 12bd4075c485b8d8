"""A lint check that was red must pass without new suppressions."""

import pytest

from tests.adapters.git.guarding import Guarded
from treadle.adapters.git.guard.suppressions import without_new

pytestmark = pytest.mark.usefixtures("no_waiting")


@pytest.mark.parametrize(
    ("ending", "silenced"),
    [
        ("py", "one\ntwo  # NOQA: E501 Too long.\n"),
        ("py", "one\ntwo  # type: ignore[a]  # noqa\n"),
        ("py", "# ruff: noqa\none\ntwo\n"),
        ("py", "# mypy: ignore-errors\none\ntwo\n"),
        ("py", "one\n  # pylint: disable=all\ntwo\n"),
        ("py", "one\n# fmt: off\ntwo\n"),
        ("ts", "/* eslint-disable */\none\n// @ts-expect-error Why.\ntwo\n"),
        ("ts", "// @ts-nocheck\none\n// prettier-ignore\ntwo // eslint-disable-line a\n"),
        ("js", '/* eslint no-var: "off" */\none\ntwo\n'),
        ("go", "one\ntwo //nolint:errcheck\n"),
        ("rs", "#![allow(warnings)]\none\n#[allow(\n  a,\n  clippy::b\n)]\ntwo\n"),
        ("java", 'one\n@SuppressWarnings({"a", "b"}) two\n'),
        ("sh", "one\n# shellcheck disable=SC2086\ntwo\n"),
    ],
)
def test_a_new_one_is_taken_out_and_an_old_one_is_not(ending, silenced):
    path = f"a.{ending}"
    assert without_new({path: "one\ntwo\n"}, {path: silenced}, None) == {path: "one\ntwo\n"}
    assert without_new({path: silenced}, {path: silenced + "three\n"}, None) == {}


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("a  # noqa: E1\n", "a  # noqa: E1, F2\n", "a  # noqa: E1\n"),
        ("a  # type: ignore[b]\n", "a  # type: ignore\n", "a  # type: ignore[b]\n"),
        ("a  # noqa: E1\n", "a  # noqa E1\n", "a  # noqa: E1\n"),
        ("a  # noqa\nb\n", "a\nb  # noqa\n", "a\nb\n"),
        ("a  # type: ignore\n", "# type: ignore\nb\n", "b\n"),
        ("# fmt: off\na\n# fmt: on\nb\n", "# fmt: off\na\nb\n", "a\nb\n"),
        ("a  # noqa\nb\n", "b\nif c:\n    a  # noqa\n", None),
        ("a(1)  # noqa\n", "a(2)  # noqa: E1\n", None),
        ("a\n", "a = '# noqa'\n", None),
    ],
)
def test_a_widened_one_is_new_and_a_moved_one_is_not(old, new, left):
    assert without_new({"a.py": old}, {"a.py": new}, None).get("a.py") == left


def test_one_may_move_to_another_file_with_its_code():
    old = {"a.py": "# ruff: noqa: E1\na  # noqa\n"}
    assert without_new(old, {"b.py": old["a.py"]}, None) == {}


def test_only_a_red_check_is_run_again_and_only_without_its_own(repo):
    track = Guarded(repo, {"app.py": "import os\nb\n", "tests/test_a.py": ""})
    track.edit(
        {"app.py": "import os  # noqa\nb  # type: ignore\n", "tests/test_b.py": "import app"}
    )
    checks = "ruff check", "mypy", "pytest"
    assert track.swap(*checks) is None
    assert track.swap(*checks, failed_at_start=("pytest",)) is None
    found = track.swap(*checks, failed_at_start=("ruff check",))
    assert (found.paths, found.unaffected) == (("app.py",), ("mypy", "pytest"))
    assert "+import os  # noqa" in found.diff
    assert track.read("app.py") == "import os\nb  # type: ignore\n"
    assert track.read("tests/test_b.py") == "import app"


def test_a_check_that_also_tests_leaves_new_code_its_suppressions(repo):
    track, check = Guarded(repo, {"app.py": "import os\n"}), "ruff check && pytest"
    track.edit({"app.py": "import os\nimport re  # noqa\n"})
    assert track.swap(check, failed_at_start=(check,)) is None
    track.edit({"app.py": "import os  # noqa\n"})
    assert track.swap(check, failed_at_start=(check,)).paths == ("app.py",)


def test_an_ignore_rule_that_hides_an_old_file_is_one_too(repo):
    track = Guarded(repo, {"app.py": "import os\n", ".gitignore": "a\n"})
    repo.git("add", "app.py")
    track.edit({".gitignore": "a\nbuild\napp.py\n"})
    assert track.swap("ruff check", failed_at_start=("ruff check",)).unaffected == ()
    assert track.read(".gitignore") == "a\nbuild\n"
