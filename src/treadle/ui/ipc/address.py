"""Where the daemon's socket is."""

import os
import stat
from hashlib import blake2b
from pathlib import Path

from treadle.adapters.home import Home
from treadle.errors import TreadleError

MAX_PATH_BYTES = 100  # A socket's path may have 107 on Linux, and 103 on macOS.


def socket_path(home: Home) -> Path:
    """In the state folder if its path is short enough, and else in a private folder of /tmp."""
    path = home.path / "daemon.sock"
    if len(bytes(path)) <= MAX_PATH_BYTES:
        return path
    folder = Path(f"/tmp/treadle-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise TreadleError(
            f"{folder} is not a private folder of yours, so it cannot hold the daemon's socket. "
            "Remove it, or use a shorter TREADLE_HOME."
        )
    return folder / f"{fingerprint(home)}.sock"


def fingerprint(home: Home) -> str:
    """A short name for a state folder."""
    return blake2b(bytes(home.path), digest_size=6).hexdigest()
