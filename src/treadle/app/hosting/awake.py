"""Keeping a laptop from idle sleep while a host has work, where the system offers that."""

import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress

import trio

LOOK_SECONDS = 5  # Far below any idle timeout, and a short run never pays for the process.

# Each holds for as long as `cat` runs. Its input is a pipe that closes however the host dies.
INHIBITORS = (
    ("caffeinate", "-i", "cat"),
    ("systemd-inhibit", "--what=idle", "--who=Treadle", "--why=A track is running", "cat"),
)


async def keep_awake(busy: Callable[[], bool]) -> None:
    while True:
        await trio.sleep(LOOK_SECONDS)
        if busy():
            argv = next((argv for argv in INHIBITORS if shutil.which(argv[0])), None)
            if argv is None:
                return
            with suppress(OSError):
                await inhibit(argv, busy)


async def inhibit(argv: tuple[str, ...], busy: Callable[[], bool]) -> None:
    process = await trio.lowlevel.open_process(
        argv,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Away from Ctrl-C, and from a terminal to ask for a password on.
    )
    assert process.stdin is not None
    async with process.stdin:
        while busy():  # noqa: ASYNC110
            await trio.sleep(LOOK_SECONDS)
    await process.wait()
