"""Containing an agent or a check: the variables that it gets, and the sandbox that it runs in.

Treadle's own secrets are withheld unless a person names them.

The bubblewrap sandbox is the whole machine, read-only, under a table of exceptions. A deeper path
is mounted later, and so wins. That is how a workspace shows through the hidden state folder, and
how git's configuration stays read-only within a writable one.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from treadle.actors.agent import Containment
from treadle.adapters.git.git import Git
from treadle.adapters.git.remotes import without_push
from treadle.adapters.home import Home, user_folder
from treadle.adapters.isolation import Isolation, Redirection
from treadle.engine.jobs.spec import Spec
from treadle.errors import TreadleError
from treadle.files import replacing
from treadle.text.redaction import SECRET_NAME, Redactor
from treadle.text.shorten import clip

# Squad keeps the key of each role's GitHub App in SQUAD_<ROLE>_PRIVATE_KEY.
_TREADLE_VARIABLE = re.compile(r"(?:GH|GITHUB|TREADLE|SQUAD)_|(?:\w+_)?APP_PRIVATE_KEY")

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

PROBE_SECONDS = 60  # A wrapper may have a container or a virtual machine to start.
ERROR_CHARACTERS = 1_000
_REDIRECT = 'PATH=$1$PATH; while shift; [ "$1" != -- ]; do export "$1"; done; shift; exec "$@"'


class SandboxPaths(NamedTuple):
    workspace: Path
    home: Home
    source: Path | None = None
    """The work tree that the workspace was made from, or for a track in place the workspace."""


def withhold(environment: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if name in passed or not (_TREADLE_VARIABLE.match(name) and SECRET_NAME.search(name))
    }


def key_files(environment: Mapping[str, str], passed: Collection[str]) -> Iterator[Path]:
    """The files that withheld variables name, such as a GitHub App's key."""
    for name in sorted(environment.keys() - withhold(environment, passed).keys()):
        with suppress(OSError, RuntimeError):  # Most hold the secret itself, which is no path.
            path = Path(environment[name].strip()).expanduser()
            if path.is_absolute() and path.is_file():
                yield path.resolve()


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
    program, home = find_bwrap(sandbox_paths.workspace, environment), sandbox_paths.home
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


def find_bwrap(workspace: Path, environment: Mapping[str, str]) -> str:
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
    guarded = {path: MountAccess.READ for path in frozen if exposed(path)}
    guarded |= dict.fromkeys(sandbox_paths.home.folders, MountAccess.PRIVATE)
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


def redirection_for(spec: Spec, sandbox_paths: SandboxPaths) -> Redirection | None:
    """What makes a program in one of Treadle's checkouts run that checkout's code. This blocks."""
    (workspace, _, source), folder = sandbox_paths, Path(spec.cwd)
    is_checkout = source != workspace and (workspace / ".git").is_file()
    if source and is_checkout and folder.resolve().is_relative_to(workspace.resolve()):
        return Isolation(workspace, source, folder, spec.env).redirection()
    return None


def contain(
    spec: Spec,
    containment: Containment,
    sandbox_paths: SandboxPaths,
    state: Sequence[str] = (),
    redirection: Redirection | None = None,
) -> Spec:
    """`state` is the program's own folders. With bubblewrap, this blocks."""
    argv, environment = spec.argv, withhold(spec.env, containment.pass_env)
    if containment.no_push:
        environment = without_push(environment, containment.no_push)
    if redirection and containment.sandboxed:
        # The job can write these folders, so nothing outside the sandbox may run what is in them.
        settings = (f"{name}={value}" for name, value in redirection.variables.items())
        programs = "".join(f"{place}{os.pathsep}" for place in redirection.programs)
        argv = ["/bin/sh", "-c", _REDIRECT, "sandbox", programs, *settings, "--", *argv]
    elif redirection:
        path = os.pathsep.join([*redirection.programs, *os.get_exec_path(environment)])
        environment |= {**redirection.variables, "PATH": path}
    if containment.sandbox == "bwrap":
        writable = (*state, *containment.writable)
        secrets = list(key_files(spec.env, containment.pass_env))
        argv = [
            *bwrap_command(sandbox_paths, Path(spec.cwd), writable, environment, secrets),
            *argv,
        ]
    if containment.command:
        argv = ["/bin/sh", "-c", f'{containment.command.strip()} "$@"', "sandbox", *argv]
        environment["TREADLE_WORKSPACE"] = str(sandbox_paths.workspace)
    return replace(spec, argv=argv, env=environment)


def vet_sandbox(
    containment: Containment,
    sandbox_paths: SandboxPaths,
    folder: Path,
    environment: Mapping[str, str],
) -> None:
    """Have a word echoed through the sandbox, since an agent is spoken to on its input."""
    if not containment.sandboxed:
        return
    word = os.urandom(8).hex()
    echo = Spec(["/bin/sh", "-c", "cat"], folder, environment, PROBE_SECONDS, word.encode())
    if problem := probe(contain(echo, containment, sandbox_paths), word):
        name, advice = (
            (f"`{containment.command}`", "It must run the command that follows it.")
            if containment.command
            else ("bwrap", "It needs Linux, with user namespaces allowed.")
        )
        problem = clip(Redactor(environment)(problem), ERROR_CHARACTERS).rstrip(".")
        raise TreadleError(f"the sandbox {name} cannot start: {problem}. {advice}")


def probe(spec: Spec, expected: str) -> str | None:
    try:
        done = subprocess.run(
            spec.argv,
            cwd=spec.cwd,
            env=spec.env,
            input=spec.stdin,
            capture_output=True,
            timeout=spec.seconds,
        )
    except subprocess.TimeoutExpired:
        return f"it did not finish in {PROBE_SECONDS} s"
    if done.returncode:
        return done.stderr.decode(errors="replace").strip() or f"exit {done.returncode}"
    return None if expected.encode() in done.stdout else "it does not pass on input and output"
