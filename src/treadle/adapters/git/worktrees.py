"""A track's branch and linked worktree: making them, and removing them if no work would be lost.

A worktree is checked out under a draft name and renamed into place, so one that exists is complete.
"""

import os
import shlex
import shutil
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from treadle.actors.track.state import Track
from treadle.adapters.git import paths
from treadle.adapters.git.branch import wait_for_index
from treadle.adapters.git.dependencies import is_build_output
from treadle.adapters.git.disk import DRAFT, Disk, FileContent
from treadle.adapters.git.git import BRANCHES, GitError
from treadle.adapters.git.ledger import stamp_of
from treadle.adapters.git.outside import same_content
from treadle.adapters.git.relocation import relocate
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import Workspace
from treadle.adapters.git.trees import AS_STORED, Tree
from treadle.adapters.git.upstream import PublishedBranch
from treadle.text.git import private_ref
from treadle.text.shorten import listed
from treadle.work_trees import read_git_link

MAX_RESCUED = 20 * 2**20  # Bytes. With more, the worktree may as well stay.

QUIET_CHECKOUT = (*AS_STORED, "submodule.recurse=false")


class LinkedTree:
    """Every method blocks, and is safe to repeat after a kill."""

    def __init__(
        self, repository: Path, root: Path, branch: str, environment: Mapping[str, str]
    ) -> None:
        self.repository = Repository(repository, environment)
        self.root, self.branch = root, branch
        self._ref = f"{BRANCHES}{branch}"
        self._last_tip = private_ref(root.name, "tip")
        """Where the branch was when it was deleted, should the track be woken."""

    @property
    def git(self) -> Repository:
        return self.repository.at(self.root)

    @property
    def exists(self) -> bool:
        return (self.root / ".git").is_file()

    @property
    def readiness(self) -> Path:
        """Says what was copied and set up, once that has passed. It goes with the worktree."""
        return self.git.own_folder / "treadle-ready"

    def ready_since(self) -> int:
        """The first moment, by the file system's clock, that is after the set-up."""
        return self.readiness.stat().st_mtime_ns + 1 if self.readiness.exists() else 0

    def tip(self) -> str | None:
        return self.repository.commit(self._ref) or self.repository.commit(self._last_tip)

    def require_tip(self) -> str:
        if (tip := self.tip()) is None:
            raise GitError(f"the branch {self.branch} is gone from {self.repository.folder}.")
        return tip

    def take_in(self, remote: Remote, track: Track, base: str) -> None:
        """Bring the worktree to the remote's tip, unless it has that already."""
        theirs = remote.fetch_tip(self.branch, track.name)
        if not self.repository.is_ancestor(theirs, self.require_tip()):
            self.make(base)
            if obstacle := PublishedBranch(self.git, track).go_to(theirs, base):
                raise GitError(obstacle)

    def make(self, base: str) -> None:
        if self.exists:
            return
        repository, draft = self.repository, self._beside("draft")
        self.root.parent.mkdir(0o700, parents=True, exist_ok=True)
        with repository.exclusively():
            self._forget()
            if not repository.commit(self._ref):
                # Unlike `git branch`, this sets no upstream, and so needs no lock on the config.
                repository.run("update-ref", self._ref, self.tip() or base, "")
            repository.run("worktree", "add", "--quiet", "--no-checkout", str(draft), self.branch)
        drafted = repository.at(draft)
        drafted.fill()
        with repository.exclusively():
            if self.root.exists() and any(self.root.iterdir()):  # Written since it was deleted.
                self.root.rename(self._beside("rescued"))
            (drafted.own_folder / "gitdir").write_bytes(bytes(self.root / ".git") + b"\n")
            draft.rename(self.root)

    def switch_to(self, base: str) -> None:
        """Put a worktree that another branch had on this one. What git ignores stays."""
        wait_for_index(self.git)
        self.git.run(
            "checkout", "--quiet", "--force", "-B", self.branch, base, settings=QUIET_CHECKOUT
        )

    def retire_branch(self, track: str) -> None:
        """An item's commits have landed as one, or were set aside. A private ref keeps them."""
        if tip := self.repository.commit(self._ref):
            self.repository.point(private_ref(track, "tip"), tip)
            self.repository.run("update-ref", "-d", self._ref, tip)

    def copy(self, files: Sequence[str]) -> None:
        """Bring files from the repository, but never over one that is here or through a link."""
        disk, source, usable = Disk(self.root), self.repository.folder, dict[str, bool]()
        for path in files:  # An environment has tens of thousands, so each folder is vetted once.
            folder = path.rpartition("/")[0]
            if folder not in usable:
                usable[folder] = not disk.obstacles(f"{folder}/{DRAFT}".lstrip("/"))
                if usable[folder]:
                    (self.root / folder).mkdir(parents=True, exist_ok=True)
                    (self.root / folder / DRAFT).unlink(missing_ok=True)
            if usable[folder] and not os.path.lexists(target := f"{self.root}/{path}"):
                draft = f"{self.root}/{folder}/{DRAFT}"
                shutil.copy2(f"{source}/{path}", draft, follow_symlinks=False)
                os.replace(draft, target)  # noqa: PTH105  A Path for each would double the time.
        relocate(self.repository.folder, self.root, files)

    def remove(self) -> None:
        """Remove the worktree, whatever it holds. The branch stays."""
        with self.repository.exclusively():
            if self.exists:
                self.root.rename(self._beside("draft"))
            self._forget()

    def delete_branch(self, tip: str) -> None:
        self.repository.run("update-ref", self._last_tip, tip)
        self.repository.run("branch", "--quiet", "-D", self.branch)

    def _beside(self, kind: str) -> Path:
        return self.root.with_name(f"{self.root.name}-{kind}-{os.urandom(4).hex()}")

    def _forget(self) -> None:
        """Drop drafts and git's records of them. `git worktree prune` would drop the user's too."""
        drafts = f"{self.root.name}-draft-*"
        for draft in self.root.parent.glob(drafts):
            shutil.rmtree(draft, ignore_errors=True)  # A dead host's git may still be filling it.
        for record in (self.repository.common_folder / "worktrees").glob(drafts):
            with suppress(FileNotFoundError):
                link = record / read_git_link(record / "gitdir")
                if link.is_file() and not link.match(f"{drafts}/.git"):
                    raise GitError(f"the worktree {self.root} is now {link.parent}. Move it back.")
            shutil.rmtree(record, ignore_errors=True)


def unsaved_work(
    tree: LinkedTree, workspace: Workspace, *, rescue: bool, kept: str = "", advise: bool = True
) -> str | None:
    """Why removing the worktree would lose something, if it would.

    Where the agent's version of a generated file is all that would be, it is saved with `rescue`.
    `kept` is a tree that a ref keeps.
    """
    git = tree.git
    if (git.own_folder / "locked").exists():
        return "it is locked (git worktree unlock)"
    commit, branch = git.head()
    if commit is None or not (branch or tree.repository.refs(f"--contains={commit}")):
        return "it has commits that are on no branch"

    outside = workspace.outside()
    edited = Tree(git, commit).changes(Tree(git, workspace.scanner.tree))
    staged = paths.split(git.run("diff-index", "--cached", "--name-only", "-z", commit).stdout)
    if (changed := {*edited, *staged}) and workspace.scanner.tree != kept:
        return f"it has uncommitted changes to {listed(paths.spelled(changed))}"

    folders = git.run("ls-tree", "-rdz", "--name-only", commit).stdout
    places = {*paths.split(folders), *outside.repositories}
    if nested := [path for path in places if os.path.lexists(tree.root / path / ".git")]:
        return f"it holds another repository, in {listed(paths.spelled(nested))}"

    ledger, source = workspace.ledger, tree.repository.folder
    written = outside.written_by("agent", "judge", "person")
    for place, files in outside.written_by("unknown", since=tree.ready_since()).items():
        written[place] = written.get(place, {}) | files
    in_modules = (path for one in workspace.index.gitlinks for path in Disk(tree.root).walk(one))
    only_here = {
        path: status
        for files in written.values()
        for path, status in files.items()
        if not stat.S_ISDIR(status.st_mode)
        and not path.startswith(tuple(outside.caches))
        and ledger.entries.reproduced.get(path) != stamp_of(status)
        and not same_content(tree.root / path, source / path)
    }
    generated = {
        path for path in only_here if path in ledger.entries.regenerated or is_build_output(path)
    }
    if sum(only_here[path].st_size for path in generated) > MAX_RESCUED:
        generated = set()
    if lost := [*only_here.keys() - generated, *in_modules]:
        discard = shlex.join(["git", "worktree", "remove", "--force", str(tree.root)])
        advice = f". To discard it: {discard}" * advise
        return f"it has the only copy of {listed(paths.spelled(lost), 5)}{advice}"
    for path in generated if rescue else ():
        if content := Disk(tree.root).read(path):
            _save(Disk(workspace.saved), path, content)
    return None


def _save(saved: Disk, path: str, content: FileContent) -> None:
    """A track that was resumed may be collected again, and the earlier copy stays."""
    for number in count():
        name = f"generated{number or ''}/{path}"
        if saved.read(name) in (None, content) and not saved.obstacles(name):
            saved.write(name, content, durable=False)
            return
