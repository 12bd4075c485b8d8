"""Files that a check made and the agent then changed.

The agent may have filled in a template, or may only have run the check itself. So such a file is
work until the checks show otherwise, by writing it afresh without having read it. Whether they
read it is told by its access time. Where that is not kept, the file stays work.
"""

import os
from contextlib import suppress
from pathlib import Path

from treadle.adapters.git.ledger import FileRecord, Ledger, digest_of, stamp_of

UNREAD = 10**9  # An access time that any reading replaces.


def note(ledger: Ledger) -> None:
    """Record the state of the contested files when a round of checks starts."""
    entries = ledger.entries
    for path, known in list(entries.contested.items()):
        status = ledger.status(path)
        if status is None or path not in entries.work:
            del entries.contested[path]
        elif known.stamp[:2] != stamp_of(status)[:2]:
            known.stamp, known.digest = stamp_of(status), digest_of(ledger.read(path))
            known.fixed &= ledger.timeline.wrote(status) != "agent"


def watch(ledger: Ledger, folder: Path) -> None:
    """Reset their access times, just before the first check runs in `folder`."""
    for path, known in ledger.entries.contested.items():
        with suppress(OSError):
            os.utime(folder / path, ns=(UNREAD, known.stamp[1]), follow_symlinks=False)


def reclaim(ledger: Ledger, folder: Path) -> bool:
    """Give the checks back those that are theirs, and say whether there were any.

    One that they read and change in two rounds running will never settle. It is given back too,
    but is then held against a pass like any other file that the agent wrote outside the work.
    """
    entries, count = ledger.entries, len(ledger.entries.contested)
    for path, known in list(entries.contested.items()):
        with suppress(OSError):
            before = (file := folder / path).lstat()
            if before.st_mtime_ns == known.stamp[1]:
                continue
            data = file.read_bytes()
            unread = before.st_atime_ns == UNREAD != file.lstat().st_atime_ns
            unstable = known.fixed and digest_of(data) != known.digest
            if not (unread or unstable):
                known.fixed = digest_of(data) != known.digest
                continue
            if not unread:
                entries.by_hand.add(path)
            entries.outside[path] = FileRecord(
                "check", stamp_of((ledger.root / path).lstat()), fixed=True
            )
            entries.work.discard(path)
            del entries.contested[path]
    return len(entries.contested) < count
