"""Queries about a repository's commits, refs and files, and writes that move no branch."""

import fcntl
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from treadle.adapters.git import paths
from treadle.adapters.git.git import BRANCHES, Git, GitError, text
from treadle.adapters.git.trees import AS_STORED, TreeEntry

MAX_ARGUMENTS = 200  # Paths on one command line.

MAX_COMMITS = 10_000  # Searched from the tip. No track's work lies further back.

SIGNING_SECONDS = 20.0  # Enough for a key that needs the network. Longer means that it is asking.
_NO_PROMPT = {"GPG_TTY": "", "SSH_ASKPASS_REQUIRE": "never"}


class IgnoreRule(NamedTuple):
    source: str
    pattern: str


FILE_MARKS = (b"++ ", b"-- ")  # What follows the first character of a patch's headings.


class Repository(Git):
    """Seen from one of its work trees, or bare. Methods block."""

    def at(self, folder: str | Path) -> "Repository":
        return Repository(self.folder / folder, self.environment)

    def words(self, *arguments: str) -> list[str]:
        """What a command prints, where that is ids, refs or other things that hold no space."""
        return text(self.run(*arguments).stdout).split()

    def setting(self, key: str) -> str:
        return text(self.run("config", key, allow=(0, 1)).stdout).strip()

    def commit(self, revision: str) -> str | None:
        """A branch's own file is believed, without a look at the object."""
        if tip := self.loose_tip(revision):
            return tip
        asked = ("--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return text(self.run("rev-parse", *asked, allow=(0, 1, 128)).stdout).strip() or None

    def object_at(self, commit: str, path: str) -> str | None:
        """What a commit has at a path from the root. With no commit, what the index has."""
        asked = "--quiet", "--verify", "--end-of-options", f"{commit or ':0'}:{path}"
        return text(self.run("rev-parse", *asked, allow=(0, 1, 128)).stdout).strip() or None

    def entry_at(self, commit: str, path: str) -> TreeEntry | None:
        """The same, with its mode."""
        listed = self.words("ls-tree", "--full-tree", commit, "--", f":(literal){path}")
        return TreeEntry(listed[0], listed[2]) if listed else None

    def blobs_of(self, files: Sequence[str]) -> Iterator[tuple[str, str]]:
        """What git would name each of these files and links. Nothing is stored."""
        links = [path for path in files if (self.folder / path).is_symlink()]
        plain = [path for path in files if path not in links and (self.folder / path).is_file()]
        for start in range(0, len(plain), MAX_ARGUMENTS):
            some = plain[start : start + MAX_ARGUMENTS]
            yield from zip(some, self.words("hash-object", "--", *some), strict=True)
        for path in links:
            target = os.readlink(bytes(self.folder / path))  # noqa: PTH115  A Path would tidy it.
            yield path, text(self.run("hash-object", "--stdin", feed=target).stdout).strip()

    def merging(self) -> list[str]:
        """The commits that a merge under way is bringing in."""
        with suppress(FileNotFoundError):
            return (self.own_folder / "MERGE_HEAD").read_text("latin-1").split()
        return []

    def tree_of(self, commit: str) -> str:
        return self.words("rev-parse", "--verify", f"{commit}^{{tree}}")[0]

    def commit_tree(self, tree: str, message: str, *parents: str) -> str:
        """Make an unsigned commit that is on no branch. For one to deliver, see `signed`."""
        lineage = (word for parent in parents for word in ("-p", parent))
        made = self.run(
            *("commit-tree", "--no-gpg-sign", *lineage, tree),
            feed=f"{message}\n".encode(),
            settings=self.missing_identity(),
        )
        return text(made.stdout).strip()

    def signs(self) -> bool:
        """Whether the person's settings have Treadle's commits signed."""
        asked = "config", "--type=bool", "--get-regexp", r"^(commit|treadle)\.gpgsign$"
        given = dict(map(bytes.split, self.run(*asked, allow=(0, 1)).stdout.splitlines()))
        return given.get(b"treadle.gpgsign", given.get(b"commit.gpgsign")) == b"true"

    def signed(self, commit: str) -> str:
        """The commit as it is to be delivered: a signed copy, if the person's settings ask."""
        if not self.signs():
            return commit
        form = "--format=%T%x00%P%x00%an%x00%ae%x00%aI%x00%B"
        shown = self.run("rev-list", "--max-count=1", "--encoding=UTF-8", form, commit, "--").stdout
        tree, parents, *author, message = shown.partition(b"\n")[2].split(b"\0", 5)
        names = "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"
        variables = dict(zip(names, map(os.fsdecode, author), strict=True))
        return self._sign(tree, parents.split(), message.removesuffix(b"\n"), variables)

    def require_signer(self) -> None:
        """If commits are to be signed, sign one now, while no work depends on it."""
        if self.signs():
            self._sign(self.run("mktree", feed=b"").stdout.strip(), [], b"A trial\n", {})

    def _sign(
        self, tree: bytes, parents: Sequence[bytes], message: bytes, author: Mapping[str, str]
    ) -> str:
        git = Git(self.folder, {**self.environment, **author, **_NO_PROMPT})
        lineage = (word for parent in parents for word in (b"-p", parent))
        try:
            made = git.run(
                *(b"commit-tree", b"--gpg-sign", *lineage, tree),
                feed=message,
                settings=[*self.missing_identity(), "i18n.commitEncoding=UTF-8"],
                seconds=SIGNING_SECONDS,
            )
        except GitError as error:
            raise GitError(
                "git is set to sign commits, and cannot do so unattended. Check that "
                "user.signingKey names a key that is here, and unlock it in ssh-agent or "
                "gpg-agent. Or, to leave Treadle's commits unsigned: "
                f"git config treadle.gpgSign false\n{error}"
            ) from None
        return text(made.stdout).strip()

    def subjects(self, tip: str, most: int) -> list[str]:
        """Of the latest commits that people wrote. There are none if `tip` names no commit."""
        asked = "--no-merges", f"--max-count={most}", "--format=%an%x00%s", "--end-of-options", tip
        listing = self.run("rev-list", *asked, "--", allow=(0, 128, 129)).stdout
        rows = (row.partition("\0") for row in text(listing).split("\n") if "\0" in row)
        return [subject for author, _, subject in rows if not author.endswith("[bot]")]

    def has_changes_of(self, branch: str, tip: str) -> bool:
        """Whether the branch has what `tip` changed, as after a squash or a rebase."""
        found = self.run("merge-base", branch, tip, allow=(0, 1)).stdout
        if not (base := text(found).strip()):
            return False
        if self.differing(base, tip).isdisjoint(self.differing(branch, tip)):
            return True
        as_one = self.commit_tree(self.tree_of(tip), "Squashed", base)
        has_merges = self.words("rev-list", "--merges", f"{base}..{tip}")  # `cherry` skips them.
        candidates = [as_one] if has_merges else [as_one, tip]
        if all("+" in self.words("cherry", branch, one, base) for one in candidates):
            return False
        # `cherry` ignores white space, where a change may be nothing else.
        theirs = self._changed_lines("log", "--format=", f"{base}..{branch}")
        return self._changed_lines("diff", base, tip) <= theirs

    def _changed_lines(self, command: str, *revisions: str) -> set[bytes]:
        shape = "--patch", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv"
        lines = self.run(command, *shape, "--no-renames", *revisions, "--").stdout.split(b"\n")
        return {line for line in lines if line[:1] in (b"+", b"-") and line[1:4] not in FILE_MARKS}

    def own_messages(self, since: str, tip: str) -> list[str]:
        """Of a branch's commits since that one, oldest first, without merges or what they bring."""
        asked = "--first-parent", "--no-merges", "--reverse", "--encoding=UTF-8"
        listing = self.run(
            "rev-list", *asked, "--format=%x00%B%x00", f"{since}..{tip}", "--"
        ).stdout
        return [one.strip() for one in text(listing).split("\0")[1::2]]

    def refs(self, *selection: str) -> list[str]:
        return self.words("for-each-ref", "--format=%(refname)", *selection)

    def fill(self) -> None:
        """Write HEAD's files into a work tree that has none, with a worker for each core."""
        settings = *AS_STORED, "checkout.workers=0"
        self.run("reset", "--quiet", "--hard", "--no-recurse-submodules", settings=settings)

    def is_same_project(self, other: "Repository") -> bool:
        """Whether they are work trees or clones of one repository, of which either may be ahead."""
        return self._has_a_tip_of(other) or other._has_a_tip_of(self)

    def _has_a_tip_of(self, other: "Repository") -> bool:
        tips = other.run("rev-parse", "--branches", "--remotes", "HEAD", allow=(0, 128)).stdout
        asked = "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"  # No fetch.
        feed = tips.removesuffix(b"HEAD\n")  # As git prints it before the first commit.
        return bool(self.run("rev-list", *asked, feed=feed, allow=(0, 128)).stdout)

    def is_ancestor(self, commit: str, of: str) -> bool:
        return not self.run("merge-base", "--is-ancestor", commit, of, allow=(0, 1)).returncode

    def local_branch(self, revision: str) -> str | None:
        """The branch that a revision names, or that tracks it, or the current one if it has it."""
        named = self.run("rev-parse", "--verify", "--symbolic-full-name", revision).stdout
        if (ref := text(named).strip()).startswith(BRANCHES):
            return ref.removeprefix(BRANCHES)
        listing = self.run("for-each-ref", "--format=%(refname) %(upstream)", BRANCHES).stdout
        upstreams = (line.split(" ") for line in text(listing).splitlines())
        tracking = [name.removeprefix(BRANCHES) for name, up in upstreams if ref and up == ref]
        current = self.head().branch
        if tracking:
            return current if current in tracking else tracking[0]
        holders = self.refs(f"--contains={revision}", BRANCHES)
        return current if f"{BRANCHES}{current}" in holders else None

    def can_branch(self, name: str) -> bool:
        """Whether the name is valid and free. Git cannot have both `a` and `a/b`."""
        wanted = f"{BRANCHES}{name}/"
        if (
            name.startswith("-")
            or self.run("check-ref-format", wanted[:-1], allow=(0, 1)).returncode
        ):
            return False
        existing = [f"{ref}/" for ref in self.refs(BRANCHES)]
        if self.ignores_case:  # A ref is a file.
            wanted, existing = wanted.casefold(), [ref.casefold() for ref in existing]
        return not any(ref.startswith(wanted) or wanted.startswith(ref) for ref in existing)

    def holds(self, commit: str, path: str) -> bool:
        """Whether a commit has this path, which is relative to the folder."""
        return not self.run("cat-file", "-e", f"{commit}:./{path}", allow=(0, 128)).returncode

    def differs(self, commit: str, path: str) -> bool:
        compared = ("--quiet", "--no-ext-diff", commit, "--", f":(literal){path}")
        return not self.holds(commit, path) or bool(
            self.run("diff", *compared, allow=(0, 1)).returncode
        )

    def differing(self, *what: str) -> set[str]:
        """The files that `git diff` would name, given these revisions or options."""
        listing = self.run("diff", "--name-only", "--no-renames", "-z", *what, "--").stdout
        return set(map(paths.spell, paths.split(listing)))

    @contextmanager
    def counting_lines(self, old: str | None, new: str) -> Iterator[Callable[[], int | None]]:
        """Git counts the lines that were added and removed, while the caller does other work.

        A file that is binary, empty or only renamed counts as one. There is no count without an
        older tree, which `git gc` may have pruned.
        """

        def total() -> int | None:
            with suppress(GitError):
                counts = (row.split(b"\t")[:2] for row in call.finish().stdout.splitlines())
                return sum(max(1, sum(int(n) for n in pair if n.isdigit())) for pair in counts)
            return None

        if old is None or old == new:
            yield lambda: None if old is None else 0
            return
        with self.start_comparing("-M", "--numstat", old, new) as call:
            yield total

    def untracked(self, globs: Sequence[str]) -> list[str]:
        """Files that match, or lie in a folder that does, whether ignored or not. From the root."""
        specs = [f":(glob){glob.rstrip('/')}{within}" for glob in globs for within in ("", "/**")]
        if not specs:
            return []
        listing = self.run("ls-files", "-z", "--others", "--full-name", "--", *specs).stdout
        return [path for path in paths.split(listing) if not path.endswith("/")]

    def untracked_places(self) -> list[str]:
        """Ignored or not. A folder that holds nothing tracked is only named, with a final slash."""
        return paths.split(self.run("ls-files", "-z", "--others", "--directory").stdout)

    def ignore_rules(self, files: Collection[str]) -> dict[str, IgnoreRule]:
        """The rule by which each of these is ignored, for those that are."""
        if not files:
            return {}
        listing = paths.join(f"./{path}" for path in files)
        answer = self.run(
            "check-ignore", "-vz", "--no-index", "--stdin", feed=listing, allow=(0, 1)
        )
        fields = paths.split(answer.stdout)
        found = zip(fields[3::4], map(IgnoreRule, fields[::4], fields[2::4]), strict=True)
        return {path[2:]: rule for path, rule in found if not rule.pattern.startswith("!")}

    @contextmanager
    def exclusively(self, folder: str = "") -> Iterator[None]:
        """Git dies on reading the record of a worktree that another git is still writing.

        Naming one of git's own folders takes another lock than that one.
        """
        descriptor = os.open(self.common_folder / folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


class DatedCommit(NamedTuple):
    id: str
    tree: str
    time: int


class FirstParents:
    """The first parents of a tip, newest first."""

    def __init__(self, git: Repository, tip: str) -> None:
        listing = ("--first-parent", f"--max-count={MAX_COMMITS}", "--format=%H %T %ct")
        rows = text(git.run("rev-list", *listing, tip, "--").stdout)
        self._git = git
        self._commits = [
            DatedCommit(commit, tree, int(time))
            for commit, tree, time in map(str.split, rows.splitlines()[1::2])  # Less headers.
        ]

    def beneath(self, tree: str, time: float) -> DatedCommit:
        """The commit that has this tree, or else the tip as it was when the tree was recorded."""
        exact = (commit for commit in self._commits if commit.tree == tree)
        earlier = (commit for commit in self._commits if commit.time <= time)
        return next(exact, None) or next(earlier, self._commits[-1])

    def commit_of(self, tree: str, time: float, message: str) -> str:
        """A commit with exactly this tree. One that has to be made is on no branch."""
        parent = self.beneath(tree, time)
        if parent.tree == tree:
            return parent.id
        return self._git.signed(self._git.commit_tree(tree, message, parent.id))


def is_tracked(git: Git, path: Path) -> bool:
    """Whether the index has this file, or any file in this folder."""
    return bool(git.run("ls-files", "--", f":(literal){path}").stdout)


def exclude_locally(git: Git, ours: Iterable[Path]) -> None:
    """Have git ignore these paths of the work tree, in this clone alone."""
    names = (str(path.relative_to(git.folder)) for path in ours)
    wanted = (paths.pattern(name).replace(b"\n", b"?") for name in names)  # A rule is one line.
    rules = git.common_folder / "info/exclude"
    known = rules.read_bytes().splitlines() if rules.exists() else []
    if new := [rule for rule in wanted if rule not in known]:
        rules.parent.mkdir(exist_ok=True)
        with rules.open("ab") as file:
            file.write(b"\n".join([b"", *new, b""]))
