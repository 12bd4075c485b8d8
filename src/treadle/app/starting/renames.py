from treadle.app.renames import (
    WorkTree,
    bring_to,
    follow,
    moved,
    read_link,
    started_elsewhere,
    write_link,
)

__all__ = [
    "WorkTree",
    "bring_to",
    "follow",
    "moved",
    "read_link",
    "started_elsewhere",
    "write_link",
]
