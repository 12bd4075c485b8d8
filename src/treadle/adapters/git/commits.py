"""The commits that a track's HEAD has gained: what they would leak, and what is the base's."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from treadle.actors.settings import Worktree
from treadle.actors.track.values import Withheld
from treadle.adapters.git import bases
from treadle.adapters.git.branch import TrackBranch
from treadle.adapters.git.git import GitError
from treadle.adapters.git.ledger import Ledger
from treadle.adapters.git.privacy import Privacy
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import Tree


class Commits:
    """Methods block. While HEAD stands still, they start no process."""

    def __init__(
        self,
        git: Repository,
        branch: TrackBranch,
        worktree: Worktree | None,
        ledger: Ledger,
        privacy: Privacy,
        scratch: Path,
    ) -> None:
        self._git, self._branch, self._worktree = git, branch, worktree
        self._ledger, self._privacy, self._scratch = ledger, privacy, scratch
        self.heads: list[str] = []
        """HEAD and what is being merged into it, as they were last vetted."""
        self.leaked: dict[str, Withheld] = {}
        self._bases: dict[str, str | None] = {}

    @property
    def start(self) -> str | None:
        return self._worktree.base if self._worktree else self._ledger.entries.first_head

    @property
    def clean(self) -> list[str]:
        """Those commits that the work builds on, and that have nothing private in them."""
        entries = self._ledger.entries
        merging = [] if entries.leaking else self.heads[1:]
        return [entries.clean_head, *merging] if entries.clean_head else []

    def base_refs(self) -> list[str]:
        base = self._worktree.base_branch if self._worktree else None
        own, began = self._branch.name, self._ledger.timeline.began
        refs = bases.find_base_refs(self._git, base, own, follow=not self._worktree)
        return [ref for ref in refs if not bases.pushed_since(self._git, ref, began)]

    def _moved_by_person(self) -> bool:
        """While checks run in a person's own checkout, it is they who commit and no check."""
        entries, log = self._ledger.entries, self._git.own_folder / "logs/HEAD"
        author = self._ledger.timeline.wrote(log.stat()) if log.exists() else None
        theirs = author == "person" or (author == "check" and not self._worktree)
        return theirs and not entries.leaking

    def _accept_as_persons(self, head: str) -> None:
        entries, git = self._ledger.entries, self._git
        if entries.lent and entries.clean_head and entries.clean_head != head:
            with suppress(GitError):  # `git gc` may have pruned the older one.
                changes = Tree(git, entries.clean_head).changes(Tree(git, head))
                self._ledger.release(path for path, one in changes.items() if one.new)
        entries.clean_head = head
        entries.persons_tips = list(filter(None, (head, self._branch.tip())))

    def add_own(self, commit: str, parent: str | None) -> None:
        """Treadle's commit needs no vetting, and has no more of the base than its parents."""
        entries = self._ledger.entries
        if self.heads[:1] == [parent] and self._heads_now() == [commit] and not entries.leaking:
            self.heads, entries.clean_head = [commit], commit

    def vet(self, *, rewrite: bool, after_turn: bool = False) -> None:
        """Look for what is private in the new commits.

        With `rewrite`, HEAD is brought back onto the track's branch if it can be, and what is
        private is taken out of that branch's history.
        """
        entries, branch, heads = self._ledger.entries, self._branch, self._heads_now()
        off_branch = rewrite and (entries.leaking or self._git.head().branch != branch.name)
        if heads == self.heads and not off_branch:
            return
        if heads and not after_turn and self._moved_by_person():
            self._accept_as_persons(heads[0])
        side = self._git.head().branch if self._worktree and rewrite else None
        if committable := rewrite and not branch.obstacle():
            branch.reattach()
        entries.first_head = entries.first_head or next(iter(heads), None)
        if (since := entries.clean_head or entries.first_head) is None:
            return
        entries.clean_head = since
        tip = branch.tip() if rewrite else None
        new, self.leaked = self._leaks([*heads, *filter(None, [tip])], since)
        if rewrite and self.leaked:
            branch.rewrite(new, self._cleaned, None if side in entries.branches else side)
            _, self.leaked = self._leaks(heads := self._heads_now(), since)
        if rewrite and tip != since:
            branch.keep_if_dropped(since)
        entries.leaking = bool(self.leaked)
        off_branch = rewrite and not committable and self._git.head().branch != branch.name
        entries.clean_head = heads[0] if heads and not (self.leaked or off_branch) else since
        self.heads, self._bases = heads, {}

    def _leaks(self, tips: list[str], since: str) -> tuple[list[list[str]], dict[str, Withheld]]:
        new, entries = [], self._ledger.entries
        if {*tips} - {since}:
            theirs = filter(None, (entries.first_head, *entries.persons_tips))
            new = self._branch.unshared(tips, since, [*self.base_refs(), *theirs])
        leaks = [self._private_in(commit, parents) for commit, *parents in new]
        return new, {path: one for leak in leaks for path, one in leak.items()}

    def base(self, origin: str) -> str | None:
        """If the base branch has been merged in, the tree `origin` with what that brought."""
        if origin not in self._bases:
            git, start, tree = self._git, self.start, None
            moved = start and self.heads not in ([], [start])
            if (
                start
                and moved
                and (span := bases.merged_in(git, start, self.heads, self.base_refs()))
            ):
                tree = bases.rebased_tree(git, origin, *span, self._scratch)
            self._bases[origin] = tree
        return self._bases[origin]

    def _heads_now(self) -> list[str]:
        head = self._git.head().commit
        return [head, *self._git.merging()] if head else []

    def _private_in(self, commit: str, parents: Sequence[str]) -> dict[str, Withheld]:
        return self._privacy.withheld(parents or self.clean[:1], commit, self._ledger)

    def _cleaned(self, commit: str, parents: list[str]) -> str:
        parent, private = (parents or self.clean)[0], self._private_in(commit, parents)
        return self._privacy.without(private, self._git.tree_of(commit), parent, self._scratch)
