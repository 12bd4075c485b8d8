"""The diff that a reviewer is shown."""

import re

from treadle.adapters.git.git import Git
from treadle.app.effects.checks.review import MAX_DIFF, MAX_FILE, MAX_NAMED, diff_for_review
from treadle.text.redaction import Redactor


def shown(project, files, **variables):
    project.commit(files)
    git = Git(project.root, project.environment)
    return diff_for_review(git, "HEAD~", "HEAD", Redactor(variables))


def lines(count):
    return "".join(f"line {number}\n" for number in range(count))


def test_existing_tests_come_first_and_lock_files_last(project):
    project.commit({"tests/test_old.py": "a\n", "tests/test_moved.py": lines(9), "link": "a\n"})
    project.git("mv", "tests/test_moved.py", "unused.py")
    (project.root / "link").unlink()
    (project.root / "link").symlink_to("README")
    changed = "Cargo.lock", "a b.py", "tests/test_new.py", "tests/test_old.py"

    diff, left_out = shown(project, {name: f"{name}\n" for name in changed})

    assert re.findall(r"(?m)^diff --git .* b/(.*)", diff) == [
        *("tests/test_old.py", "unused.py", "a b.py", "link", "link"),
        *("tests/test_new.py", "Cargo.lock"),
    ]
    assert not left_out


def test_a_long_file_crowds_out_no_other_and_all_that_is_missing_is_named(project):
    files = {"a.py": lines(50_000), "b.py": "small\n", "uv.lock": lines(9000)}

    diff, left_out = shown(project, files | {"huge": "x" * (MAX_FILE + 1)})

    assert MAX_DIFF * 0.9 < len(diff) <= MAX_DIFF
    assert "+small\n" in diff
    assert left_out == [
        "huge: too large to show",
        f"a.py: its last {50_000 - diff.count('+line'):,} lines",
        "uv.lock: all of it",
    ]


def test_very_many_files_stay_within_the_bounds(project):
    diff, left_out = shown(project, {f"{number}.py": lines(400) for number in range(200)})

    assert len(diff) <= MAX_DIFF
    assert len(left_out) == MAX_NAMED + 1
    assert left_out[-1] == "and 100 more files"


def test_secrets_are_masked_and_nothing_else_is_hidden(project):
    code = "key = 'hunter2hunter2'\n# \0 \u202e\nreturn 42\n"
    files = {".gitattributes": "*.py -diff\n", "a.py": code, "logo.png": b"\x89\0\0\0\0\0\0" * 99}

    diff, _ = shown(project, files, SOME_TOKEN="hunter2hunter2")

    assert "+key = '[redacted]'\n+# <U+0000> <U+202E>\n+return 42\n" in diff
    assert diff.endswith("A binary file has changed.\n")
