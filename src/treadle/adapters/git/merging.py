"""A merge that is left open in a track's worktree, with its conflicts, for the agent to resolve."""

import os
from collections.abc import Callable, Iterable

from treadle.adapters.git import paths
from treadle.adapters.git.branch import wait_for_index
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import AS_STORED, Edits, store
from treadle.files import replacing
from treadle.text.shorten import listed

# So that no setting of the person's changes the result.
MERGE_OPTIONS = "--no-commit", "--no-ff", "--no-squash", "--no-autostash", "--no-verify-signatures"
MERGE_SETTINGS = *AS_STORED, "rerere.enabled=false", "submodule.recurse=false"


class OpenMerge:
    """Methods block, and each is safe to repeat after a kill."""

    def __init__(self, git: Repository, commit: str) -> None:
        self._git, self._commit = git, commit
        self._begun = git.own_folder / f"treadle-merging-{commit}"
        """Names a commit with the tracked files as they were before. It goes with the worktree."""
        self._applied = git.own_folder / f"treadle-merged-{commit}"
        """Names the commit that was merged into."""

    def apply(self) -> str:
        """Give the commit that was merged into. What an agent has done since is left alone."""
        git = self._git
        if not self._applied.exists():
            wait_for_index(git)
            if self._commit not in git.merging():
                self._undo_unfinished()
                self._merge()
            with replacing(self._applied) as draft:
                draft.write_text(git.words("rev-parse", "HEAD")[0])
        self._begun.unlink(missing_ok=True)
        return self._applied.read_text()

    def take_theirs(self, path: str) -> None:
        self._git.run(
            "checkout", "--quiet", self._commit, "--", f":(top,literal){path}", settings=AS_STORED
        )

    def join_notes(self, is_notes: Callable[[str], bool]) -> None:
        git = self._git
        for path, entry in joined_notes(
            git, filter(is_notes, map(paths.unspell, self.conflicts()))
        ).items():
            assert entry
            git.run("update-index", "--cacheinfo", *entry, path)
            git.run("checkout-index", "--force", "--", path, settings=AS_STORED)

    def undone(self, onto: str, tree: str) -> str:
        """Why this tree is no merge: it puts back files that only the other side had changed."""
        git, commit = self._git, self._commit
        theirs = git.differing(f"{onto}...{commit}") - git.differing(f"{commit}...{onto}")
        if not (lost := theirs - git.differing(onto, tree)):
            return ""
        return (
            f"the merge undoes all that the other side did in {listed(sorted(lost))}. Take that "
            f"back with `git checkout {commit} -- FILE`, and make your work fit it"
        )

    def conflicts(self) -> list[str]:
        listing = self._git.run("diff-files", "--name-only", "--diff-filter=U", "-z").stdout
        return sorted(set(map(paths.spell, paths.split(listing))))

    def obstacle(self, onto: str) -> str:
        """Why a commit made now would not have both sides in its history. Empty if it would."""
        git = self._git
        if not git.is_ancestor(onto, "HEAD"):
            return (
                f"the branch no longer has the commit {onto}, and its history must not be "
                f"rewritten. Go back to that commit, and run `git merge {self._commit}`"
            )
        if self._commit in git.merging() or git.is_ancestor(self._commit, "HEAD"):
            return ""
        return f"the merge was abandoned. Run `git merge {self._commit}`, and resolve it"

    def _merge(self) -> None:
        git = self._git
        settings = (
            *MERGE_SETTINGS,
            *git.missing_identity(),
            f"branch.{git.head().branch}.mergeOptions=",
        )
        git.run("update-index", "-q", "--refresh", allow=(0, 1))
        edits = git.run("stash", "create", settings=settings).stdout.decode().strip()
        with replacing(self._begun) as draft:
            draft.write_text(edits or "HEAD")
        done = git.run(
            "merge", *MERGE_OPTIONS, self._commit, settings=settings, allow=(0, 1, 2, 128)
        )
        if done.returncode and self._commit not in git.merging():  # Git has changed nothing.
            self._begun.unlink()
            raise git.failure("merge", done.stderr or done.stdout)

    def _undo_unfinished(self) -> None:
        """Git writes MERGE_HEAD last. Going by way of the commit removes the files that it adds."""
        if self._begun.exists():
            for tree in (self._commit, self._begun.read_text()):
                self._git.run("read-tree", "--reset", "-u", tree, settings=MERGE_SETTINGS)
            self._git.run("read-tree", "--reset", "HEAD")


def joined_notes(git: Repository, conflicted: Iterable[str]) -> Edits:
    """Agents that each add to the end of one file of notes do not disagree."""
    edits = Edits()
    for path in conflicted:
        base, ours, theirs = (
            git.run("cat-file", "blob", f":{stage}:{path}", allow=(0, 128)).stdout
            for stage in (1, 2, 3)
        )
        if ours and theirs and theirs.startswith(base):
            joined = ours.removesuffix(b"\n") + b"\n" + theirs.removeprefix(base)
            edits[path] = store(git, os.fsdecode(joined))
    return edits
