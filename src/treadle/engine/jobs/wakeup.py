"""A wake-up pipe is a FIFO by which one process wakes another.

The kernel closes it when its holder dies, so having a listener proves life as a pid cannot.
"""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PIPE_BYTES = 65536  # All that a FIFO holds, so one read empties it.


class WakeupPipe:
    """Creates the FIFO if need be and listens to it until closed. The file stays behind."""

    def __init__(self, path: Path) -> None:
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        # Holding a write end too means that a sender who leaves causes no end of file.
        self.fd = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def __enter__(self) -> "WakeupPipe":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)

    def read(self) -> bytes:
        """The notes sent since the last call."""
        try:
            return os.read(self.fd, PIPE_BYTES)
        except BlockingIOError:
            return b""

    async def wait(self) -> None:
        """Return once a wake-up has come since the last wait. Many count as one."""
        import trio

        await trio.lowlevel.wait_readable(self.fd)
        self.read()


def send_wakeup(path: Path, note: bytes = b"\0") -> bool:
    """Wake the listener, without blocking. False if there is none."""
    with _write_end(path) as fd:
        if fd is None:
            return False
        try:
            os.write(fd, note)
        except BlockingIOError:
            pass  # Full of wake-ups that have yet to be read.
        except BrokenPipeError:
            return False
        return True


def has_listener(path: Path) -> bool:
    with _write_end(path) as fd:
        return fd is not None


async def sleep_while_held(path: Path, seconds: float) -> None:
    """Sleep, but on Linux wake as soon as the listener leaves."""
    import trio

    with _write_end(path) as fd, trio.move_on_after(seconds):
        if fd is None:
            await trio.lowlevel.checkpoint()
        elif sys.platform == "linux":
            # A write end has nothing to read: only the loss of its last reader wakes this.
            await trio.lowlevel.wait_readable(fd)
        else:
            await trio.sleep_forever()


@contextmanager
def _write_end(path: Path) -> Iterator[int | None]:
    """The write end, or None if nobody listens."""
    try:
        fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno not in (errno.ENXIO, errno.ENOENT, errno.ENOTDIR):
            raise
        fd = None
    try:
        yield fd
    finally:
        if fd is not None:
            os.close(fd)
