"""Running git unattended, and finding the repository that a folder belongs to."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from treadle.errors import TransientError, TreadleError
from treadle.files import replacing
from treadle.text.git import is_transient
from treadle.text.redaction import Redactor
from treadle.work_trees import common_folder_of, own_folder_of

BRANCHES = "refs/heads/"

MIN_VERSION = (2, 31)
"""An older git ignores settings in the environment, which are what keep an agent from pushing."""

TIMEOUT_SECONDS = 600.0
"""Enough to hash a very large work tree, yet a filter that hangs does not hang the track."""

GRACE_SECONDS = 2.0
"""Between TERM, on which git removes its lock files, and KILL."""

LOCK_SECONDS = 10
"""How long to wait for another git, such as a dead host's, to release a lock."""

MAX_STDERR = 2_000
"""Characters of git's error output to keep. The cause comes last."""

# Set when Treadle is started from a hook or an alias, these would aim git somewhere else.
_INHERITED = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "COMMON_DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "INDEX_FILE", "PREFIX"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "NAMESPACE"),
        *("CONFIG", "GRAFT_FILE", "SHALLOW_FILE", "REPLACE_REF_BASE"),
        *("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"),
    )
)
_ENVIRONMENT = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
_IDENTITY = {"user.name": "Treadle", "user.email": "treadle@localhost"}
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",  # Before git 2.36, "false" would name a program to run.
    f"core.filesRefLockTimeout={LOCK_SECONDS * 1000}",
    "gc.auto=0",
    "maintenance.auto=false",
)

_OBJECT_ID = re.compile(r"[0-9a-f]{40,}")


class GitError(TreadleError):
    """Git could not be run, or failed. The message includes git's error output."""


class TransientGitError(GitError, TransientError):
    """The network or the server failed, and nothing was refused."""


class Location(NamedTuple):
    root: Path
    subfolder: str
    """Relative to the root, and "" at the root."""
    branch: str | None
    dirty: bool


class Head(NamedTuple):
    commit: str | None
    """None on a branch that has no commit yet."""
    branch: str | None
    """None when detached."""


class Git:
    """Runs git in one folder. Every method that gives no `Call` blocks until git has ended."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self.folder = folder.resolve()
        kept = {name: value for name, value in environment.items() if name not in _INHERITED}
        self.environment = kept | _ENVIRONMENT
        self._program = shutil.which("git", path=kept.get("PATH")) or "git"
        self._last_diff = ("", ""), b""

    def run(
        self,
        *arguments: str | bytes,
        feed: bytes | None = None,
        into: IO[bytes] | None = None,
        index: Path | None = None,
        settings: Sequence[str] = (),
        allow: Container[int] = (0,),
        seconds: float | None = None,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run one command, on the user's index or another. A status not allowed is an error."""
        fed = feed is not None
        with self.start(*arguments, fed=fed, into=into, index=index, settings=settings) as call:
            return call.finish(feed, allow, seconds)

    def start(
        self,
        *arguments: str | bytes,
        fed: bool = False,
        into: IO[bytes] | None = None,
        index: Path | None = None,
        settings: Sequence[str] = (),
    ) -> "Call":
        """Let git work, or load while it waits to be fed, beside whatever comes next."""
        try:
            process = _Process(
                [*self.command(settings), *arguments],
                cwd=self.folder,
                env=self.environment | ({"GIT_INDEX_FILE": str(index)} if index else {}),
                stdin=subprocess.PIPE if fed else subprocess.DEVNULL,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Out of reach of Ctrl-C and of a kill of our group.
            )
        except OSError as error:
            if isinstance(error, FileNotFoundError) and error.filename == "git":
                raise GitError("git was not found. Install it, or add it to PATH.") from error
            raise GitError(
                f"cannot run git in {self.folder}: {error.strerror}. Check that folder."
            ) from error
        return Call(self, arguments, process)

    def diff_trees(self, old: str, new: str) -> bytes:
        """Raw, with NULs. Several steps of a round ask about one pair, so the last is kept."""
        pair, listing = self._last_diff
        if pair != (old, new):
            listing = self.compare("-z", old, new)
            if _OBJECT_ID.fullmatch(old) and _OBJECT_ID.fullmatch(new):
                self._last_diff = (old, new), listing
        return listing

    def compare(self, *arguments: str | bytes, settings: Sequence[str] = ()) -> bytes:
        with self.start_comparing(*arguments, settings=settings) as call:
            return call.finish().stdout

    def start_comparing(self, *arguments: str | bytes, settings: Sequence[str] = ()) -> "Call":
        """`diff-tree`, with no index. A large one is slow to read, and with any one git may show a
        file as it is on disk, where its line ends can differ."""
        none = self.folder / f".no-index-{os.urandom(8).hex()}"
        return self.start("diff-tree", "-r", *arguments, index=none, settings=settings)

    def require_version(self) -> None:
        found = re.search(r"(\d+)\.(\d+)", text(self.run("--version").stdout))
        if found and (int(found[1]), int(found[2])) < MIN_VERSION:
            needed = ".".join(map(str, MIN_VERSION))
            raise GitError(
                f"{self._program} is git {found[0]}, and Treadle needs {needed} or later. "
                "Install a newer one, or put it first on PATH."
            )

    def command(self, settings: Sequence[str] = ()) -> list[str]:
        """What comes before the arguments."""
        options = (word for setting in (*_SETTINGS, *settings) for word in ("-c", setting))
        return [self._program, *options]

    def failure(self, command: str | bytes, stderr: bytes) -> GitError:
        """Redacted, since a server or a filter may repeat a credential."""
        words = Redactor(self.environment)(text(stderr)).strip()[-MAX_STDERR:]
        kind = TransientGitError if is_transient(words) else GitError
        return kind(f"git {os.fsdecode(command)} failed in {self.folder}: {words}")

    @cached_property
    def own_folder(self) -> Path:
        """Where this work tree's HEAD and index are."""
        with suppress(OSError):  # A work tree's root needs no process.
            if ((named := own_folder_of(self.folder)) / "HEAD").is_file():
                return named
        return self.path("--absolute-git-dir")

    @cached_property
    def common_folder(self) -> Path:
        """Where the refs are, which linked worktrees share."""
        return common_folder_of(self.own_folder)

    @property
    def saved_folder(self) -> Path:
        """For what would otherwise be lost. It outlasts `git clean`, a worktree and a track."""
        return self.common_folder / "treadle-saved"

    @cached_property
    def ignores_case(self) -> bool:
        """Whether `a` and `A` are one file here, as on macOS. Git finds out as it makes a clone."""
        return self.run("config", "--bool", "core.ignoreCase", allow=(0, 1)).stdout == b"true\n"

    def missing_identity(self) -> list[str]:
        """Settings that let git commit for a user who has not told it their name."""
        known = text(self.run("config", "--list", "--name-only").stdout).splitlines()
        if self.environment.get("EMAIL"):
            known.append("user.email")  # Git's other identity variables outrank these settings.
        return [f"{key}={value}" for key, value in _IDENTITY.items() if key not in known]

    def path(self, option: str) -> Path:
        answer = self.run("rev-parse", option).stdout.removesuffix(b"\n")
        return (self.folder / os.fsdecode(answer)).resolve()

    def point(self, ref: str, target: str) -> None:
        """Set a ref that no other git is writing. Where it is a file, that needs no process."""
        path = self.common_folder / ref
        if (self.common_folder / BRANCHES).is_dir():
            with suppress(OSError):
                if path.exists() and path.read_bytes() == f"{target}\n".encode():
                    return  # On ext4, to replace a file costs ten times as much as to make one.
                path.parent.mkdir(parents=True, exist_ok=True)
                # Git overlooks a name that ends so, should a kill leave it behind.
                with replacing(path, f"{path.name}.{os.urandom(4).hex()}.lock") as draft:
                    draft.write_text(f"{target}\n")
                return
        self.run("update-ref", "--no-deref", ref, target)

    def loose_tip(self, ref: str) -> str | None:
        """A branch's commit, in the usual case that it has a file, which needs no process."""
        with suppress(OSError, ValueError, GitError):
            if ref.startswith(BRANCHES) and ".." not in ref:
                tip = (self.common_folder / ref).read_bytes().decode().strip()
                return tip if _OBJECT_ID.fullmatch(tip) else None
        return None

    def head(self) -> Head:
        with suppress(OSError, ValueError):
            pointer = (self.own_folder / "HEAD").read_bytes().decode().removesuffix("\n")
            if commit := self.loose_tip(named := pointer.removeprefix("ref: ")):
                return Head(commit, named.removeprefix(BRANCHES))
        found = self.run("rev-parse", "--quiet", "--verify", "HEAD", allow=(0, 1)).stdout
        ref = self.run("symbolic-ref", "--quiet", "HEAD", allow=(0, 1)).stdout
        return Head(text(found).strip() or None, text(ref.strip()).removeprefix(BRANCHES) or None)


class Call:
    """A git that has been started. One that is left unfinished is fed nothing, and waited for."""

    def __init__(self, git: Git, arguments: Sequence[str | bytes], process: "_Process") -> None:
        self._git, self._arguments, self._process = git, arguments, process

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: Any) -> None:
        self._process.__exit__(*raised)  # After Ctrl-C, this does not wait.

    def finish(
        self, feed: bytes | None = None, allow: Container[int] = (0,), seconds: float | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        process, command, seconds = self._process, self._arguments[0], seconds or TIMEOUT_SECONDS
        try:
            output, stderr = process.communicate(feed, seconds)
        except subprocess.TimeoutExpired:
            process.end()
            advice = b"it was ended after %g s. Run it by hand to see why." % seconds
            raise self._git.failure(command, advice) from None
        if process.returncode not in allow:
            raise self._git.failure(command, stderr or output or b"exit %d" % process.returncode)
        return subprocess.CompletedProcess(self._arguments, process.returncode, output, stderr)


def locate(folder: Path, environment: Mapping[str, str]) -> Location:
    """Find the work tree that holds a folder, or say why a track cannot work there."""
    git = Git(folder, environment)
    facts = "--is-bare-repository", "--is-inside-work-tree", "--show-prefix"
    with git.start("rev-parse", *facts) as asking:
        git.require_version()
        asked = asking.finish(allow=(0, 128))
    if b"not a git repository (or any" in asked.stderr:
        raise GitError(
            f"{folder} is not in a git repository. Go to one, or run `git init` and commit."
        )
    if asked.returncode:
        raise git.failure("rev-parse", asked.stderr)
    bare, inside, prefix = asked.stdout.split(b"\n", 2)
    if bare == b"true":
        raise GitError(f"{folder} is a bare repository. Clone it, and work in the clone.")
    if inside != b"true":
        raise GitError(f"{folder} is git's own folder. Go to the repository's work tree.")
    subfolder = os.fsdecode(prefix.removesuffix(b"\n").removesuffix(b"/"))
    root = git.path("--show-toplevel")
    if (shown := text(bytes(root / subfolder))) != str(root / subfolder):
        raise GitError(f"the path {shown} is not UTF-8, so it cannot be recorded. Rename it.")
    commit, branch = git.head()
    if commit is None:
        raise GitError(
            f"the repository {root} has no commit yet. "
            "Make one: git add -A && git commit --allow-empty -m Start"
        )
    changes = git.run("status", "--porcelain", "--untracked-files=normal").stdout
    return Location(root, subfolder, branch, dirty=bool(changes))


def root_of(folder: Path, environment: Mapping[str, str]) -> Path | None:
    """For a command that also works outside a repository, or before its first commit."""
    with suppress(GitError):
        return Git(folder, environment).path("--show-toplevel")
    return None


def text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """Block: git closes its pipes only by exiting, and a timed wait sleeps a millisecond."""
        return super().wait()

    def end(self) -> None:
        """End git and its filters, which share its process group."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)
            with suppress(subprocess.TimeoutExpired):
                super().wait(GRACE_SECONDS)
