"""Giving each place where jobs run ten ports of its own, the first of which is `TREADLE_PORT`.

A place is a track's workspace, or a checkout that has its own set-up. A block is a link in the
state folder, named after its first port. Another place may take it once its track has ended.
"""

import os
import socket
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

from treadle.engine.presence import locked

BLOCK_SIZE = 10
BLOCKS = range(10_000, 32_760, BLOCK_SIZE)  # Above this, the kernel picks ports for connections.


def first_port(folder: Path, place: str, memo: Path, is_over: Callable[[str], bool]) -> int:
    """The same for as long as the place is in use. `memo` is the place's own note of it."""
    if (known := target_of(memo)) and target_of(folder / known) == place:
        return int(known)
    # Users and state folders cannot see one another's blocks, so each search starts elsewhere.
    start = zlib.crc32(os.fsencode(place)) % len(BLOCKS)
    folder.mkdir(exist_ok=True)
    with locked(folder.with_suffix(".lock")):
        for port in chain(BLOCKS[start:], BLOCKS[:start]):
            holder = target_of(folder / str(port))
            if (holder in ("", place) or is_over(holder)) and are_free(port):
                point(folder / str(port), place)
                point(memo, str(port))
                return port
    return BLOCKS[start]  # To share ports is better than not to run.


def target_of(link: Path) -> str:
    with suppress(FileNotFoundError):
        return str(link.readlink())
    return ""


def point(link: Path, target: str) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def are_free(first: int) -> bool:
    with ExitStack() as sockets:
        try:
            for port in range(first, first + BLOCK_SIZE):
                sockets.enter_context(socket.socket()).bind(("", port))
        except OSError:
            return False
    return True
