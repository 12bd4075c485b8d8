"""The tests and runner settings in which more was done than to add tests, and their diff.

`edited_tests` is asked at every claim, so it goes by names, and reads only the files that match.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from treadle.adapters.git.disk import folders
from treadle.adapters.git.git import Git, text
from treadle.adapters.git.guard.conventions import (
    MIXED_FILES,
    RUNNER_MODULES,
    RUNNER_SETTINGS,
    TESTS,
)
from treadle.adapters.git.guard.globs import Globs
from treadle.adapters.git.trees import Edits, Tree, TreeChange, TreeEntry, read_texts, store

MAX_READ = 200  # Files that are taken apart at one claim. The rest count as edited.


def edited_tests(
    git: Git,
    accepted: Tree,
    tree: Tree,
    guarded: Globs,
    allowed: Globs,
    merged: dict[str, TreeChange],
) -> Iterator[str]:
    """`merged` has what a merge of the base brought."""
    changes = {
        path: change
        for path, change in accepted.changes(tree).items()
        if _may_affect_tests(path, change) or path in guarded
        if path not in allowed and not change.is_submodule
        if path not in merged or merged[path].new != change.new
    }
    if not changes:
        return
    olds = {path: [changes[path].old] for path in changes}
    for path in changes.keys() & merged.keys():
        olds[path].append(merged[path].new)
    entries = {entry for path in changes for entry in (*olds[path], changes[path].new) if entry}
    texts, read = read_texts(git, entries), 0
    for path, (_, new) in changes.items():
        whole = path in TESTS or path in guarded
        read += bool(whole and olds[path][0])
        if (whole and olds[path][0] and read > MAX_READ) or all(
            _is_edited(git, tree, path, old, new, texts, whole) for old in olds[path]
        ):
            yield path


def _may_affect_tests(path: str, change: TreeChange) -> bool:
    if path.endswith(".rs") or posixpath.basename(path) in MIXED_FILES:
        return True
    is_impostor = not change.old and path in RUNNER_MODULES and path.count("/") <= ("/__" in path)
    return is_impostor or path in TESTS or path in RUNNER_SETTINGS


def _is_edited(
    git: Git,
    tree: Tree,
    path: str,
    old: TreeEntry | None,
    new: TreeEntry | None,
    texts: dict[TreeEntry, str],
    whole: bool,
) -> bool:
    if old and old not in texts:
        return whole or not path.endswith(".rs")
    before, after = texts[old] if old else "", texts.get(new, "") if new else ""
    if not whole and posixpath.basename(path) in MIXED_FILES:
        return _changes_settings(tree, path, before, after)
    if not whole and path.endswith(".rs"):
        return "test" in before and not adds_inline_tests(path, before, after)
    if not old:
        return path not in TESTS or steers_runner(path, after)
    return not (new and new.mode == old.mode and adds_tests(git, tree, path, before, after))


def steers_runner(path: str, source: str) -> bool:
    """Whether a file runs ahead of all the tests around it."""
    if posixpath.basename(path) == "__init__.py" and path in TESTS:
        return bool(source.strip())
    return path in RUNNER_SETTINGS or (path.endswith("_test.go") and "func TestMain(" in source)


def adds_tests(git: Git, tree: Tree, path: str, old: str, new: str) -> bool:
    """Whether that is all. A new fixture could take the place of one in a `conftest.py`."""
    from treadle.adapters.git.guard.additions import only_added

    if path in RUNNER_SETTINGS or path.endswith("__init__.py"):
        return False
    around = ""
    if path.endswith(".py") and new.count("fixture") > old.count("fixture"):
        files = (
            f"{tree.name}:{posixpath.join(at, 'conftest.py')}\n" for at in ("", *folders(path))
        )
        feed = "".join(files).encode(errors="surrogateescape")
        around = git.run("cat-file", "--batch", feed=feed).stdout.decode(errors="replace")
    return only_added(path, old, new, around)


def adds_inline_tests(path: str, old: str, new: str) -> bool:
    """Whether no more than that was done to the tests in a Rust file."""
    from treadle.adapters.git.guard.additions import only_added
    from treadle.adapters.git.guard.manifests import inline_tests

    before, after = ("\n".join(inline_tests(source)) for source in (old, new))
    return not before or before == after or only_added(path, before, after)


def _changes_settings(tree: Tree, path: str, old: str, new: str) -> bool:
    from treadle.adapters.git.guard import manifests
    from treadle.adapters.git.guard.commands import CommandReach

    any_runner = CommandReach(tree, "", "runner")
    any_runner.package_scripts.update(("pretest", "test", "posttest"))
    merge = manifests.merger(path, [any_runner])
    try:
        return merge is not None and merge(old, new) != new
    except manifests.MALFORMED:
        return True


MAX_TRIMMED = 200  # Those beyond are shown with their additions, if there is room for them.


def diff_of_edits(
    git: Git, tree: Tree, put_back: Edits, accepted: str | None, scratch: Path
) -> str:
    """Edits since `accepted`, then earlier ones. Added tests are left out, unless that is all."""
    from treadle.adapters.git.guard.additions import added_lines

    before = tree.amended(put_back, scratch)
    trimmed: Edits = {}
    numbers: dict[str, list[int]] = {}
    for path, (old, new) in list(before.changes(tree).items())[:MAX_TRIMMED]:
        if old and new and (added := added_lines(path, before.read(path), tree.read(path))):
            kept = [row for row in enumerate(tree.read(path).split("\n"), 1) if row[0] not in added]
            trimmed[path] = store(git, "\n".join(line for _, line in kept), new.mode)
            numbers[f"diff --git a/{path} b/{path}"] = [number for number, _ in kept]
    files = _files(git, before, tree.amended(trimmed, scratch)) or _files(git, before, tree)
    lately: dict[str, set[str]] = {}
    if accepted:
        changes = Tree(git, accepted).changes(tree)
        undone = {path: changes[path].old for path in put_back if path in changes}
        for head, hunks in _files(git, tree.amended(undone, scratch), tree):
            lately[_title(head)] = {line for hunk in hunks for line in _changed(hunk)}
    recent, earlier = [], []
    for head, hunks in sorted(files, key=lambda file: "\nnew file mode" in file[0]):
        lines, shown = lately.get(_title(head)), _renumbered(hunks, _title(head), numbers)
        now = [hunk for hunk in shown if lines and not lines.isdisjoint(_changed(hunk))]
        if now or (lines is not None and not hunks):
            recent.append(head + "".join(now))
        if len(now) < len(hunks) or (lines is None and not hunks):
            earlier.append(head + "".join(hunk for hunk in shown if hunk not in now))
    return "".join(recent + earlier)


def _files(git: Git, old: Tree, new: Tree) -> list[tuple[str, list[str]]]:
    """Each file's header and hunks."""
    patch = text(git.compare("-p", old.name, new.name))
    files = (re.split(r"(?m)^(?=@@ )", one) for one in re.split(r"(?m)^(?=diff --git )", patch))
    return [(head, hunks) for head, *hunks in files if head]


def _title(head: str) -> str:
    return head.partition("\n")[0]


def _changed(hunk: str) -> list[str]:
    return [line for line in hunk.split("\n") if line[:1] in "+-" and line[1:].strip()]


def _renumbered(hunks: list[str], title: str, numbers: Mapping[str, list[int]]) -> list[str]:
    """Each begins at its line in the agent's file."""
    real = dict(enumerate(numbers.get(title, ()), 1))
    start = re.compile(r"(?<= \+)\d+")
    return [start.sub(lambda at: str(real.get(int(at[0]), at[0])), hunk, 1) for hunk in hunks]
