"""The environment of the shell that detached a track or started a watch.

It holds secrets, so it is not in the log.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from treadle.actors.settings import Assignment
from treadle.adapters.home import Home
from treadle.engine.jobs.spool import MARK
from treadle.errors import TreadleError
from treadle.files import replacing


def path_of(home: Home, assignment: Assignment) -> Path:
    """A track that may be claimed gets a new id on each machine."""
    stem = f"anywhere@{assignment.name}" if assignment.anywhere else assignment.id
    return home.environments / f"{stem}.json"


def path_of_machine(home: Home) -> Path:
    """For the tracks that this machine claims and did not start."""
    return home.environments / "machine@.json"


def in_force(home: Home, assignment: Assignment) -> Path:
    """A claimed track has the first that is here: its own, its watch's, or the machine's."""
    own, source = path_of(home, assignment), assignment.anywhere
    if source is None:
        return own
    watch = [path_of_watch(home, source.github.lower())] if source.github else []
    return next(filter(Path.exists, [own, *watch]), path_of_machine(home))


def path_of_watch(home: Home, name: str) -> Path:
    return home.environments / f"watch@{name.replace('/', '@')}.json"


def save(home: Home, assignment: Assignment, environment: Mapping[str, str]) -> None:
    write(path_of(home, assignment), environment)


def save_watch(home: Home, name: str, environment: Mapping[str, str]) -> None:
    write(path_of_watch(home, name), environment)


def paths_of(home: Home, assignment: Assignment) -> tuple[Path, Path]:
    """All that a track may have."""
    return path_of(home, assignment), path_of_promotion(home, assignment)


def path_of_promotion(home: Home, assignment: Assignment) -> Path:
    """It is there for as long as the promotion is to go on without the command that began it."""
    return home.environments / f"promotion@{assignment.id}.json"


def write(path: Path, environment: Mapping[str, str]) -> None:
    """Without a job's mark, or the end of that job would end this track's agents too."""
    kept = {name: value for name, value in environment.items() if name != MARK}
    path.parent.mkdir(0o700, exist_ok=True)
    with replacing(path) as draft:
        draft.touch(0o600)
        with draft.open("w") as file:
            json.dump(kept, file)  # Unlike msgspec, this keeps bytes that are not UTF-8.
            file.flush()
            os.fsync(file.fileno())


def version(home: Home, assignment: Assignment) -> tuple[int, int] | None:
    """It changes with each save."""
    try:
        status = in_force(home, assignment).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def load(home: Home, assignment: Assignment) -> dict[str, str]:
    path = in_force(home, assignment)
    if assignment.anywhere and not path.exists():
        return {name: value for name, value in os.environ.items() if name != MARK}
    return read(path, assignment.name, f"resume {assignment.name}")


def load_watch(home: Home, name: str) -> dict[str, str]:
    return read(path_of_watch(home, name), f"the watch of {name}", "watch start")


def read(path: Path, owner: str, remedy: str) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_text()))
    except (OSError, ValueError) as error:
        raise TreadleError(
            f"the environment that {owner} was started with is gone. "
            f"To give it your shell's: treadle {remedy}"
        ) from error
