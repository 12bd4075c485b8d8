"""Which of the changed files judge the work, and what the second run has in their place."""

from typing import NamedTuple

from treadle.actors.track.pending import Swap
from treadle.workspace.git import Git
from treadle.workspace.guard.globs import Globs
from treadle.workspace.trees import Entry, Tree


class Reversal(NamedTuple):
    suspects: dict[str, Entry | None]
    new_tests: dict[str, Entry | None]
    hidden: list[str]
    unaffected: tuple[str, ...]


def reversal(git: Git, subfolder: str, effect: Swap) -> Reversal:
    changes = Tree(git, effect.origin).changes(Tree(git, effect.tree))
    guard, allow = Globs(effect.guard, subfolder), Globs(effect.allow, subfolder)
    tests = Globs(["tests/", "test/", "test_*.py", "*.test.js"])
    old = {p: c.old for p, c in changes.items() if (p in tests or p in guard) and p not in allow}
    return Reversal(
        {p: e for p, e in old.items() if e}, {p: e for p, e in old.items() if not e}, [], ()
    )
