"""Swapping and restoring lose nothing, protected files are watched, and a tree can be reverted."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.adapters.git.guarding import REF, Guarded, contents
from treadle.adapters.git.disk import Disk
from treadle.adapters.git.guard import MAX_DIFF
from treadle.errors import TreadleError

ODD_NAME = "\udcff" if sys.platform == "linux" else "ÿ"  # On macOS a name must be UTF-8.


class Killed(BaseException):
    pass


@pytest.fixture
def track(repo, no_waiting):
    """An agent has changed tests in every way that a file can be changed."""
    names = ("edited", "gone/deep/a", "now-folder", "now-file/a", "now-link/a", ODD_NAME)
    files = {f"tests/{name}": "old\n" for name in names}
    track = Guarded(repo, files | {".gitattributes": "* text=auto\n", ".gitignore": "*.cache\n"})
    tests = repo.root / "tests"
    for name in ("gone", "now-file", "now-link"):
        shutil.rmtree(tests / name)
    (tests / "now-folder").unlink()
    (repo.home / "outside").mkdir()
    (tests / "now-link").symlink_to(repo.home / "outside")
    (tests / "edited").write_bytes(b"new\r\n")
    (tests / "edited").chmod(0o750)
    names = ("now-folder/a", "now-folder/b.cache", "now-file", ODD_NAME)
    track.edit({f"tests/{name}": "new\n" for name in names})
    return track


def fail_at(patch, step, error):
    """Raise at the nth change to any file."""
    count = itertools.count()

    def failing(real):
        def call(*arguments, **options):
            if next(count) == step:
                raise error
            return real(*arguments, **options)

        return call

    for owner, name in ((Path, "replace"), (Disk, "remove")):
        patch.setattr(owner, name, failing(getattr(owner, name)))


def test_the_agents_files_come_back_exactly_and_nothing_outside_is_written(repo, track):
    before, index = contents(repo.root), (repo.root / ".git/index").read_bytes()
    changed_files = track.swap("pytest")
    assert track.swap("pytest") == changed_files
    assert repo.git("rev-parse", REF) == track.tree
    assert {track.read(f"tests/{n}") for n in ("now-link/a", "now-folder", "edited")} == {"old\n"}
    assert not contents(repo.home / "outside")
    repo.write("tests/gone/__pycache__/a.pyc")
    assert track.restore() == track.restore() == ""
    assert contents(repo.root) == before
    assert track.workspace.snapshot().tree == track.tree
    assert (repo.root / ".git/index").read_bytes() == index


def test_a_kill_at_any_step_of_either_direction_loses_nothing(repo, track, monkeypatch):
    before = contents(repo.root)
    for step in itertools.count():
        kills = 0
        for action in (lambda: track.swap("pytest"), track.restore):
            try:
                with monkeypatch.context() as patch:
                    fail_at(patch, step, Killed)
                    action()
            except Killed:
                kills += 1
                action()
        assert track.restore() == ""
        assert contents(repo.root) == before
        if not kills:
            break
    assert step > 10


def test_a_swap_that_fails_halfway_undoes_itself(repo, track, monkeypatch):
    before = contents(repo.root)
    fail_at(monkeypatch, 14, OSError(errno.ENOSPC, "No space left", "tests/edited"))
    with pytest.raises(TreadleError, match="tests/edited: No space left"):
        track.swap("pytest")
    assert contents(repo.root) == before


def test_what_a_person_edits_during_the_swap_is_kept_or_saved(repo, track):
    track.swap("pytest")
    for name in ("app.py", "tests/edited", "tests/now-link/note"):
        repo.write(name, f"mine: {name}")
    saved = Path(track.restore())
    assert track.restore() == str(saved)
    assert (track.read("app.py"), track.read("tests/edited")) == ("mine: app.py", "new\n")
    texts = {path.read_text() for path in saved.rglob("*") if path.is_file()}
    assert texts == {"mine: tests/edited", "mine: tests/now-link/note"}


def test_a_link_planted_during_the_swap_is_not_written_through(repo, track):
    track.swap("pytest")
    shutil.rmtree(repo.root / "tests")
    (repo.root / "tests").symlink_to(repo.home / "outside")
    track.restore()
    assert not contents(repo.home / "outside")
    assert track.read("tests/edited") == "new\n"


def test_bytecode_of_the_same_size_and_second_survives_neither_direction(repo):
    def value():
        code = "import test_a; print(test_a.x)"
        environment = {"PATH": os.defpath}
        return subprocess.check_output([sys.executable, "-c", code], cwd=repo.root, env=environment)

    track = Guarded(repo, {"test_a.py": "x = 1"})
    track.edit({"test_a.py": "x = 2"})
    assert value() == b"2\n"
    track.swap("pytest")
    assert value() == b"1\n"
    track.restore()
    assert value() == b"2\n"


def test_the_diff_is_bounded_and_redacted(repo, no_waiting):
    track = Guarded(repo, {"test_a.py": "old\n"})
    track.edit({"test_a.py": "use hunter2-hunter2\n" + "line\n" * MAX_DIFF})
    diff = track.swap("pytest").diff
    assert "-old\n+use " in diff and "hunter2" not in diff and len(diff) <= MAX_DIFF


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        (["*.lock"], ["api/a.lock", "api/deep/b.lock"]),
        (["/a.lock", "../a.lock"], ["a.lock", "api/a.lock"]),
        (["./deep/"], ["api/deep/b.lock"]),
        (["*.lock", "!deep"], ["api/a.lock"]),
        ([":/**", "!/.ralph/**"], ["a.lock", "api/a.lock", "api/deep/b.lock"]),
    ],
)
def test_protect_reads_globs_as_a_gitignore_in_the_folder_of_the_run(repo, globs, expected):
    track = Guarded(repo, {"a.lock": "", "api/a.lock": ""}, subfolder="api")
    assert track.guard.protected(None, track.origin, globs) == ()
    track.edit({"a.lock": "new", "api/a.lock": None, "api/deep/b.lock": "", "api/.ralph/x": ""})
    assert list(track.guard.protected(track.origin, track.tree, globs)) == expected


def test_an_ignored_file_is_protected_if_a_glob_names_it(repo):
    files = dict.fromkeys((".env", "keys/a", "local/a.pem", "local/log", "src/a.pyc"), "old")
    track = Guarded(repo, files | {".gitignore": ".env\nkeys\nlocal/\n*.pyc\n", "src/a.py": ""})
    globs = (".env", "keys/**", "local/*.pem", "src/**")
    track.guard.protected(None, track.origin, globs)
    track.edit(dict.fromkeys(files, "new") | {"keys/a": None, "src/.env": ""})
    changed = track.guard.protected(track.origin, track.tree, globs)
    assert changed == (".env", "keys/a", "local/a.pem", "src/.env")
    track.edit(files | {"src/.env": None})
    assert track.guard.protected(track.origin, track.tree, globs) == ()


@pytest.mark.parametrize("glob", ["../x", "a\\"])
def test_a_glob_that_can_match_nothing_is_refused_at_the_start(repo, glob):
    track = Guarded(repo, {})
    with pytest.raises(TreadleError, match="the glob"):
        track.guard.protected(None, track.origin, [glob])


def test_revert_makes_the_work_tree_equal_to_another_tree(repo, track):
    index = (repo.root / ".git/index").read_bytes()
    for _ in range(2):
        track.workspace.revert(track.workspace.snapshot(), track.origin)
        assert track.workspace.snapshot().tree == track.origin
    assert not contents(repo.home / "outside")
    assert (repo.root / ".git/index").read_bytes() == index
