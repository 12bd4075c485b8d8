"""What the base branch has brought into the work, which is not the agent's change."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from treadle.adapters.git.git import text
from treadle.adapters.git.repository import BRANCHES, Repository
from treadle.adapters.git.trees import Entry, Tree

_PUSH = re.compile(rb"> (\d++) \S++\tupdate by push")


def find_base_refs(
    git: Repository, base: str | None, own: str | None, *, follow: bool
) -> list[str]:
    """The base branch, here and on each remote. If none was recorded, the default branch.

    To `follow` is to count what others push to the track's own branch too.
    """
    usual = ["main", "master"]
    if base is None:
        pointers = git.words("for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD")
        usual = pointers or usual
    names = [name for name in ([base] if base else usual) if name != own]
    patterns = [f"{at}{name}" for name in names for at in (BRANCHES, "refs/remotes/*/")]
    patterns += [f"refs/remotes/*/{own}"] if follow and own else []
    return git.refs(*patterns) if patterns else []


def pushed_since(git: Repository, ref: str, moment: int) -> bool:
    """Whether a push moved the ref. The agent's commits would then pass for the base's."""
    log = git.common_folder / "logs" / ref
    pushes = _PUSH.findall(log.read_bytes()) if log.is_file() else []
    return any(int(second) >= moment // 10**9 for second in pushes)


def merged_in(
    git: Repository, start: str, heads: Sequence[str], refs: Sequence[str]
) -> tuple[str, str] | None:
    """The last commit of the base that `start` had, and the later one that `heads` have."""

    def shared(commit: str) -> list[str]:
        return text(git.run("merge-base", commit, *refs, allow=(0, 1, 128)).stdout).split()

    if not refs or not (then := shared(start)):
        return None
    now = then[0]
    for commit in (commit for head in heads for commit in shared(head)):
        now = commit if commit != now and git.is_ancestor(now, commit) else now
    return (then[0], now) if now != then[0] else None


def rebased_tree(git: Repository, origin: str, old: str, new: str, scratch: Path) -> str:
    """The tree that a track would have begun with, had the base been at `new` and not at `old`."""
    ours = Tree(git, old).changes(Tree(git, origin))
    edits = {}
    for path, (was, now) in Tree(git, old).changes(Tree(git, new)).items():
        edits[path] = _merged_entry(git, was, ours[path].new, now) if path in ours else now
    return Tree(git, origin).amended(edits, scratch).name


def _merged_entry(git: Repository, *entries: Entry | None) -> Entry | None:
    """Merge one file three ways. In a conflict, the base's version wins."""
    was, ours, theirs = entries
    if not (was and ours and theirs and was.is_file and ours.is_file and theirs.is_file):
        return theirs
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("ours", "was", "theirs")]
        for file, entry in zip(files, (ours, was, theirs), strict=True):
            file.write_bytes(git.run("cat-file", "blob", entry.id).stdout)
        if git.run("merge-file", "--theirs", *map(os.fspath, files), allow=range(256)).returncode:
            return theirs
        return Entry(theirs.mode, git.words("hash-object", "-w", "--no-filters", str(files[0]))[0])
