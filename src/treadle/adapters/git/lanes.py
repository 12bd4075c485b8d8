"""A lane: one of a merge queue's checkouts, which serves one item's merge after another."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle.actors.landing_protocol import PromotionRequested
from treadle.actors.settings import Settings
from treadle.adapters.git import paths
from treadle.adapters.git.checkouts import Checkout, Conflict
from treadle.adapters.git.git import GitError
from treadle.adapters.git.merging import MERGE_OPTIONS, MERGE_SETTINGS, joined_notes
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import Edits, Index, Tree
from treadle.text.shorten import listed


class Squashed(NamedTuple):
    commit: str
    tree: str
    is_set_up: bool


class Lane:
    """With a set-up, it keeps what that and the checks have made. Otherwise each merge is clean.

    Methods block, and are safe to repeat: a lane that is not marked as ready is made again.
    """

    def __init__(self, git: Repository, checkout: Checkout) -> None:
        self._git, self.checkout = git, checkout

    @property
    def _recipe(self) -> Path:
        return self.checkout.scratch / "set-up"

    def mark_set_up(self, settings: Settings) -> None:
        self._recipe.write_text(json.dumps([settings.copy, settings.setup]))

    def merge(
        self, request: PromotionRequested, onto: str, plan: Edits, is_notes: Callable[[str], bool]
    ) -> Squashed:
        """One commit on `onto`, with the work and this plan. Raises Conflict."""
        checkout, settings = self.checkout, request.settings
        if checkout.take_ready() and not (checkout.root / ".gitmodules").exists():
            with suppress(GitError):  # A file that an earlier check left may be in the way.
                last = checkout.git.words("rev-parse", "HEAD")[0]
                checkout.git.run("reset", "--quiet", "--hard", onto, settings=MERGE_SETTINGS)
                if not settings.setup:
                    checkout.git.run("clean", "--quiet", "-ffdx")
                try:
                    commit, tree = self._squash(request, onto, plan, is_notes)
                except Conflict:
                    checkout.git.run("reset", "--quiet", "--hard", last, settings=MERGE_SETTINGS)
                    checkout.mark_ready()
                    raise
                return Squashed(commit, tree, self._stays_set_up(settings, last, tree))
        checkout.make(onto)
        return Squashed(*self._squash(request, onto, plan, is_notes), is_set_up=False)

    def _stays_set_up(self, settings: Settings, old: str, new: str) -> bool:
        from treadle.adapters.git.guard.conventions import DEPENDENCY_FILES  # Slow to load.

        recipe = self._recipe.read_text() if self._recipe.exists() else None
        if recipe == json.dumps([settings.copy, settings.setup]):
            changes = Tree(self._git, old).changes(Tree(self._git, new))
            if not any(path in DEPENDENCY_FILES for path in changes):
                return True
        self._recipe.unlink(missing_ok=True)
        return False

    def _squash(
        self, request: PromotionRequested, onto: str, plan: Edits, is_notes: Callable[[str], bool]
    ) -> tuple[str, str]:
        git, item = self.checkout.git, request.item
        assert item
        as_at_base = {path: git.entry_at(item.base, path) for path in plan}
        work = Tree(git, request.work).amended(as_at_base, self.checkout.scratch)
        merged = git.run(
            *("merge", *MERGE_OPTIONS, git.commit_tree(work.name, item.message, item.base)),
            settings=[*MERGE_SETTINGS, *git.missing_identity()],
            allow=(0, 1),
        )
        edits = dict(plan)
        if merged.returncode:
            conflicts = {*map(paths.unspell, git.differing("--diff-filter=U"))}
            if not conflicts:
                raise git.failure("merge", merged.stderr)
            edits |= joined_notes(git, filter(is_notes, conflicts))
            if unresolved := conflicts - edits.keys():
                raise Conflict(listed(sorted(paths.spelled(unresolved))))
        lines = (f"{' '.join(entry)}\t{path}" for path, entry in edits.items() if entry)
        git.run("update-index", "-z", "--index-info", feed=paths.join(lines))
        tree = Index(git).tree()
        commit = git.signed(git.commit_tree(tree, item.message, onto))
        git.run("reset", "--quiet", "--hard", commit, settings=MERGE_SETTINGS)
        self.checkout.include(onto)
        return commit, tree
