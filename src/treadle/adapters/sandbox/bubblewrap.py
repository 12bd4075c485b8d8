"""The bubblewrap sandbox: the whole machine, read-only, under a table of exceptions.

A deeper path is mounted later, and so wins. That is how a workspace shows through the hidden state
folder, and how git's configuration stays read-only within a writable one.
"""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from pathlib import Path

from treadle.adapters.git.git import Git
from treadle.adapters.home import user_folder
from treadle.adapters.sandbox.paths import SandboxPaths
from treadle.errors import TreadleError
from treadle.files import replacing

BWRAP_ISOLATION = (
    *("--ro-bind", "/", "/", "--dev", "/dev"),
    *("--unshare-pid", "--proc", "/proc"),  # It can neither signal its keeper nor read its host.
    *("--unshare-ipc", "--cap-drop", "ALL"),  # Or root could undo the mounts.
    *("--setenv", "TMPDIR", "/tmp"),
)

# Within git's folders: what a commit writes in the one that worktrees share, and what names a
# program for git to run, or another folder in which to look for one.
GIT_STORES = ("objects", "refs", "logs", "reftable", "lfs", "rr-cache")
GIT_CONTROLS = ("config", "config.worktree", "hooks", "commondir", "gitdir", "modules", "worktrees")


class MountAccess(Enum):
    WRITE = auto()
    READ = auto()
    PRIVATE = auto()  # An empty folder that goes with the sandbox.


Mounts = dict[Path, MountAccess]


def bwrap_command(
    sandbox_paths: SandboxPaths,
    folder: Path,
    state: Sequence[str],
    environment: Mapping[str, str],
    secrets: Sequence[Path] = (),
) -> list[str]:
    """The words to put before a command. Makes what must exist to be mounted."""
    program, home = find_program(sandbox_paths.workspace, environment), sandbox_paths.home
    try:
        mounts = mount_table(sandbox_paths, [folder / path for path in state], environment)
    except OSError as error:
        raise TreadleError(
            f"the sandbox bwrap cannot start: {error.filename}: {error.strerror}. Fix that path."
        ) from error
    words = [program, *BWRAP_ISOLATION]
    for path in sorted(mounts):
        words += {
            MountAccess.WRITE: ["--bind-try", str(path), str(path)],
            MountAccess.READ: ["--ro-bind-try", str(path), str(path)],
            MountAccess.PRIVATE: ["--tmpfs", str(path)],
        }[mounts[path]]
    for path in secrets:
        words += ["--ro-bind", os.devnull, str(path)]
    hiding = ["--dir", str(home.hidden), "--remount-ro", str(home.path)]
    return [*words, *hiding, "--chdir", str(folder), "--"]


def find_program(workspace: Path, environment: Mapping[str, str]) -> str:
    """Never from the workspace, whose virtual environment is often on PATH."""
    places = (Path(place) for place in os.get_exec_path(environment))
    outside = [str(at) for at in places if at.is_absolute() and not at.is_relative_to(workspace)]
    if program := shutil.which("bwrap", path=os.pathsep.join(outside)):
        return program
    raise TreadleError(
        'the sandbox bwrap cannot start: "bwrap" was not found on PATH. '
        "Install bubblewrap, which needs Linux, or give another wrapper with --sandbox-command."
    )


def mount_table(
    sandbox_paths: SandboxPaths, state: Sequence[Path], environment: Mapping[str, str]
) -> Mounts:
    workspace, settings = sandbox_paths.workspace, user_folder()
    git = Git(workspace, environment)
    for path in state:
        if not path.is_file():
            path.mkdir(parents=True, exist_ok=True)
    create_git_defaults(git)

    stores = [
        git.common_folder / name for name in GIT_STORES if git.common_folder != git.own_folder
    ]
    writable = [path.resolve() for path in (workspace, git.own_folder, *stores, *state)]
    mounts = dict(private_folders(workspace, environment)) | {git.common_folder: MountAccess.READ}
    mounts |= dict.fromkeys(writable, MountAccess.WRITE)

    def exposed(path: Path) -> bool:
        return any(path.is_relative_to(place) for place in writable)

    if exposed(settings.resolve()):
        settings.mkdir(parents=True, exist_ok=True)
    controls = [git.own_folder / name for name in GIT_CONTROLS]
    if (workspace / ".git").is_file():
        controls.append(workspace / ".git")
    frozen = (path.resolve() for path in (settings, *controls))
    home = sandbox_paths.home.path
    guarded = {path: MountAccess.READ for path in frozen if exposed(path)} | {
        home: MountAccess.PRIVATE
    }
    # A mount point cannot be renamed, to make room for a copy. Its parents could be.
    parents = (parent for path in guarded for parent in path.parents if exposed(parent))
    return dict.fromkeys(parents, MountAccess.WRITE) | mounts | guarded


def private_folders(
    workspace: Path, environment: Mapping[str, str]
) -> Iterator[tuple[Path, MountAccess]]:
    """Private folders, which also hides the sockets of the user's session.

    A folder in them stays in sight if it holds the workspace, HOME or a part of PATH.
    """
    needed = (str(workspace), environment.get("HOME", "/"), *os.get_exec_path(environment))
    for name in filter(None, ("/tmp", environment.get("XDG_RUNTIME_DIR"))):
        if (folder := Path(name).resolve()).is_dir():
            for path in map(Path, needed):
                if folder in path.parents:
                    yield folder / path.relative_to(folder).parts[0], MountAccess.READ
            yield folder, MountAccess.PRIVATE


def create_git_defaults(git: Git) -> None:
    """Only what exists can be made read-only, so write the defaults that git would assume."""
    (git.common_folder / "hooks").mkdir(exist_ok=True)
    defaults = {"config.worktree": ""}
    if (git.own_folder / "refs/heads").is_dir():  # With a reftable, git would lock it twice.
        defaults["commondir"] = ".\n"
    for name, content in defaults.items():
        if not os.path.lexists(path := git.own_folder / name):
            with replacing(path) as draft:
                draft.write_text(content)
