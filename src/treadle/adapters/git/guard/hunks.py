"""The diff that a person is shown of changes to tests, with the hunks that matter first."""

import re
from collections.abc import Mapping
from pathlib import Path

from treadle.adapters.git.git import Git, text
from treadle.adapters.git.guard.additions import added_lines
from treadle.adapters.git.trees import Edits, Tree, store

MAX_FILES = 200  # Those beyond are shown with their additions, if there is room for them.


def diff_that_matters(
    git: Git, tree: Tree, put_back: Edits, accepted: str | None, scratch: Path
) -> str:
    """Edits since `accepted`, then earlier ones. Added tests are left out, unless that is all."""
    before = tree.amended(put_back, scratch)
    trimmed: Edits = {}
    numbers: dict[str, list[int]] = {}
    for path, (old, new) in list(before.changes(tree).items())[:MAX_FILES]:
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
    patch = text(git.run("diff-tree", "-p", old.name, new.name).stdout)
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
