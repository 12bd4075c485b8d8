"""A request to start a track, its result, and the rules for a track's name."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from treadle.actors.plans import Handover, Plan
from treadle.actors.settings import Fork
from treadle.adapters.git.git import Git
from treadle.app.authority import person
from treadle.app.starting import preflight
from treadle.errors import TreadleError

NAME = re.compile(r"(?!.*\.lock\Z)(?!.{65})[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)*\Z")
"""Fit for a git ref, a branch and a folder."""
NAME_WORDS = 4


class TrackWork(NamedTuple):
    """What a track is to do."""

    task: str
    plan: Plan | None = None
    handover: Handover | None = None


class StartRequest(NamedTuple):
    task: str | None
    name: str | None
    flags: Mapping[str, Any]
    folder: Path
    environment: Mapping[str, str]
    work: TrackWork | None = None
    """Given by a command that knows it. Otherwise it is found from the task and the settings."""
    configurable: Collection[str] | None = None
    """The only settings that `treadle.toml` may give, if it may not give them all."""
    defaults: Mapping[str, Any] = {}
    """For settings that are not `configurable`, where they are not those of `run`."""
    branch: str | None = None
    """A name for its worktree's new branch. The flag `base` says where that starts."""
    base_branch: str | None = None
    """The local branch that `promote` merges into, if `base` does not tell."""
    fleet: str | None = None
    watch: str | None = None
    fork: Fork | None = None
    anywhere: bool = False
    push: bool = False
    """With `anywhere`. No file can give either."""
    by: str = person()
    """Who asks, and by which way in, for the log."""
    by_agent: bool = False
    """It came through MCP."""
    task_is_text: bool = False
    """The task names no file, even if it begins with @."""

    @property
    def task_source(self) -> str | None:
        """The file, focus or plan that the task comes from. None if it was given as text."""
        if self.task is not None:
            path = None if self.task_is_text else preflight.task_file(self.task, self.folder)
            return f"@{path}" if path else None
        plan, focus = self.flags.get("plan"), self.flags.get("focus")
        return (
            f"--focus {focus}"
            if focus
            else f"--plan {(self.folder / plan).resolve() if plan else ''}"
        )


class StartResult(NamedTuple):
    name: str
    new: bool
    warnings: tuple[str, ...] = ()


def folder_named(typed: str, here: Path) -> Path:
    """Where a request starts, when it comes from no shell."""
    folder = here / os.path.expanduser(typed)  # noqa: PTH111  Path's raises for an unknown user.
    if not os.path.isdir(folder):  # noqa: PTH112  And for a name that is too long.
        raise TreadleError(f"{folder} is not a folder. Name one in a git repository.")
    return folder.resolve()


def with_anywhere_flags(
    flags: Mapping[str, object], *, anywhere: bool, push: bool
) -> Mapping[str, object]:
    """The flags of a `run`, with those that `--anywhere` stands for."""
    if push and not anywhere:
        raise TreadleError("--push is for a track that is started with --anywhere.")
    needed = ("worktree", "detach") if anywhere else ()
    if denied := [key for key in needed if flags.get(key) is False]:
        raise TreadleError(f"--anywhere needs a worktree and a daemon. Leave out --no-{denied[0]}.")
    return {**flags, **dict.fromkeys(needed, True)}


# Names


def check_name(name: str) -> None:
    if not NAME.match(name):
        raise TreadleError(
            f"{name!r} cannot name a track. Use up to 64 letters and digits, "
            'joined by "-", "_" or ".".'
        )


def stem_of(task: str) -> str:
    words = re.findall(r"[a-z0-9]+", task[:200].lower())[:NAME_WORDS]
    return "-".join(word[:12] for word in words) or "track"


def numbered(stem: str, joint: str = "-") -> Iterator[str]:
    yield stem
    yield from (f"{stem}{joint}{number}" for number in count(2))


def free_name(task: str, taken: Iterable[str]) -> str:
    lowered = {name.lower() for name in taken}
    return next(name for name in numbered(stem_of(task)) if name not in lowered)


def require_own_refs(name: str, taken: Iterable[str], git: Git) -> None:
    """A track's refs are files under its name, so on macOS `Fix` would overwrite those of `fix`."""
    twin = next((one for one in taken if one != name and one.lower() == name.lower()), None)
    if twin and git.ignores_case:
        raise TreadleError(
            f"the name {name} differs from {twin} only in letter case, which this file system "
            "ignores. Choose another."
        )


def new_id(name: str) -> str:
    """A track gets one for each workspace that it has, since a spool knows only one."""
    return f"{name}-{os.urandom(4).hex()}"
