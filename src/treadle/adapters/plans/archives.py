"""Where a finished plan may have been put away, such as `docs/plans/completed/`."""

import os
import re
from collections.abc import Iterator
from glob import escape
from pathlib import Path, PurePath

MAX_COPIES = 20  # Each is read in full.

_ARCHIVE = re.compile(r"[._]?(?:completed?|done|finished|closed|archive[ds]?)", re.IGNORECASE)


def archived_copies(path: str, folder: Path) -> list[str]:
    """The files in a nearby archive that have the plan's name, perhaps dated. The newest first."""
    name = PurePath(path)
    pattern = f"*{escape(name.stem)}*{escape(name.suffix)}"
    found = {
        file
        for archive in _archives(name, folder)
        for depth in range(3)
        for file in archive.glob("*/" * depth + pattern)
    }
    newest = sorted(found, key=lambda file: (-file.lstat().st_ctime_ns, file))
    return [os.path.relpath(file, folder) for file in newest[:MAX_COPIES]]


def _archives(name: PurePath, folder: Path) -> Iterator[Path]:
    for parent in name.parents:
        yield from (one for one in (folder / parent).glob("*") if _ARCHIVE.fullmatch(one.name))
