"""Where a trajectory is written."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from select import select

from treadle.adapters.git import own_output
from treadle.adapters.git.git import Git, locate
from treadle.errors import TreadleError


class Outlet:
    """Unbuffered, so that a line is out when it has been written."""

    def __init__(self, descriptor: int, *, replace: bool = False) -> None:
        self._descriptor = descriptor
        self._stale = replace

    def write(self, data: bytes) -> None:
        if self._stale:  # Only now, so that a run which cannot start leaves the last one's file.
            self._stale = False
            os.ftruncate(self._descriptor, 0)
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._descriptor, rest) :]
            except BlockingIOError:  # Whoever made the pipe chose that.
                select([], [self._descriptor], [])


@contextmanager
def opened(target: str | None, folder: Path) -> Iterator[Outlet]:
    if target == "-":
        if sys.stdout is None:
            raise TreadleError("stdout is closed. Give --emit-jsonl a file.")
        hide(Path("/dev/stdout"), folder)
        yield Outlet(sys.stdout.fileno())
        return
    path = Path(target or os.devnull)
    try:
        file = path.open("ab")
    except OSError as error:
        raise TreadleError(f"cannot write {path}: {error.strerror}. Check the path.") from error
    with file:
        hide(path, folder)
        yield Outlet(file.fileno(), replace=path.is_file())


def hide(path: Path, folder: Path) -> None:
    """A file that grows in the work tree would pass for the agent's work, so git must ignore it."""
    path, root = path.resolve(), locate(folder, os.environ).root
    if not path.is_relative_to(root) or not path.is_file():
        return
    git = Git(root, os.environ)
    if own_output.is_tracked(git, path):
        raise TreadleError(f"git tracks {path}. Write the trajectory to another file.")
    own_output.ignore(git, [path])
