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
from typing import IO, NamedTuple

from treadle.errors import TreadleError
from treadle.files import replacing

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


class GitError(TreadleError):
    """Git could not be run, or failed. The message includes git's error output."""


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
    """Runs git in one folder. Every call blocks until git has ended."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self.folder = folder.resolve()
        kept = {name: value for name, value in environment.items() if name not in _INHERITED}
        self.environment = kept | _ENVIRONMENT
        self._program = shutil.which("git", path=kept.get("PATH")) or "git"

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
        seconds = seconds or TIMEOUT_SECONDS
        try:
            process = _Process(
                [*self.command(settings), *arguments],
                cwd=self.folder,
                env=self.environment | ({"GIT_INDEX_FILE": str(index)} if index else {}),
                stdin=subprocess.DEVNULL if feed is None else subprocess.PIPE,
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
        with process:
            try:
                output, stderr = process.communicate(feed, seconds)
            except subprocess.TimeoutExpired:
                process.end()
                raise self.failure(
                    arguments[0],
                    b"it was ended after %g s. Run it by hand to see why." % seconds,
                ) from None
        if process.returncode not in allow:
            raise self.failure(arguments[0], stderr or output or b"exit %d" % process.returncode)
        return subprocess.CompletedProcess(arguments, process.returncode, output, stderr)

    def diff_trees(self, old: str, new: str, *options: str) -> bytes:
        """Git is given an index that does not exist, since to read a large one takes longest."""
        none = self.folder / f".no-index-{os.urandom(8).hex()}"
        return self.run("diff-tree", "-r", *options, old, new, index=none).stdout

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
        words = text(stderr).strip()[-MAX_STDERR:]
        return GitError(f"git {os.fsdecode(command)} failed in {self.folder}: {words}")

    @cached_property
    def own_folder(self) -> Path:
        """Where this work tree's HEAD and index are."""
        return self.path("--absolute-git-dir")

    @cached_property
    def common_folder(self) -> Path:
        """Where the refs are, which linked worktrees share."""
        return self.path("--git-common-dir")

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
        """Set a private ref. Where refs are files, writing one whole spares a process."""
        path = self.common_folder / ref
        if (self.common_folder / "refs/heads").is_dir():
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                # Git overlooks a name that ends so, should a kill leave it behind.
                with replacing(path, f"{path.name}.{os.urandom(4).hex()}.lock") as draft:
                    draft.write_text(f"{target}\n")
                return
        self.run("update-ref", "--no-deref", ref, target)

    def head(self) -> Head:
        # The usual case, a branch with a file of its own, needs no process.
        with suppress(OSError, ValueError):
            pointer = (self.own_folder / "HEAD").read_text("utf-8").removesuffix("\n")
            if (name := pointer.removeprefix("ref: refs/heads/")) != pointer:
                commit = (self.common_folder / "refs/heads" / name).read_text("ascii").strip()
                if commit.isalnum():
                    return Head(commit, name)
        found = self.run("rev-parse", "--quiet", "--verify", "HEAD", allow=(0, 1)).stdout
        ref = self.run("symbolic-ref", "--quiet", "HEAD", allow=(0, 1)).stdout
        branch = ref.strip().removeprefix(b"refs/heads/")
        return Head(text(found).strip() or None, text(branch) or None)


def locate(folder: Path, environment: Mapping[str, str]) -> Location:
    """Find the work tree that holds a folder, or say why a track cannot work there."""
    git = Git(folder, environment)
    git.require_version()
    asked = git.run(
        "rev-parse",
        "--is-bare-repository",
        "--is-inside-work-tree",
        "--show-prefix",
        allow=(0, 128),
    )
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
    root = git.path("--show-toplevel")
    subfolder = os.fsdecode(prefix.removesuffix(b"\n").removesuffix(b"/"))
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
