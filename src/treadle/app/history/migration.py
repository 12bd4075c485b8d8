"""Copying a log, whole, to a SQLite file or a PostgreSQL database.

Events appended in the same order get the same positions and hashes, so a copy is only appends.
It continues from what the target already holds, and the target is closed to use until it is whole.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import islice, zip_longest
from pathlib import Path

from treadle.adapters.home import Home
from treadle.adapters.log import open_log, open_postgres, postgres_log
from treadle.adapters.replay.export import appends_of
from treadle.adapters.replay.records import checked_by_hash, without_gaps
from treadle.engine.log.store import Log
from treadle.engine.log.url import Location, Url
from treadle.engine.owner import HostId
from treadle.engine.presence import Presence
from treadle.errors import TreadleError

GROUP = 1_000  # Events in one commit.


def migrate(home: Home, target: Location) -> int:
    """Give the number of events that the target now holds."""
    if str(target) == str(home.location):
        raise TreadleError(f"{target} is the log in use. Set TREADLE_LOG to the one to copy from.")
    with closing(open_log(home.location, create=False)) as source:
        if not source.head():
            raise TreadleError(f"the log {home.location} has no events to copy. Check TREADLE_LOG.")
        require_no_hosts(home, home.location)
        require_no_hosts(home, target)
        require_undamaged(source)
        with receiving(target, source) as copy:
            records = source.scan(copy.head())
            while group := list(islice(records, GROUP)):
                copy.append(appends_of(group))
            require_prefix(copy, source, target)
            if (count := copy.head()) != source.head():
                raise TreadleError(
                    f"the log {home.location} grew while it was copied. "
                    "Stop what writes to it, and repeat this command to copy the rest."
                )
        return count


def require_no_hosts(home: Home, location: Location) -> None:
    """A host that kept writing to one copy would leave the other behind."""
    if isinstance(location, Url):
        hosted = postgres_log(location).has_hosts(location)
    else:
        hosts = (HostId(lock.stem, 0) for lock in home.hosts.glob("*.lock"))
        hosted = location == home.log and any(Presence(home.hosts, one).alive() for one in hosts)
    if hosted:
        raise TreadleError(
            f"the log {location} is in use. End each `treadle run`, and on each machine: "
            "treadle daemon stop"
        )


def require_undamaged(source: Log) -> None:
    for _ in without_gaps(checked_by_hash(source.scan())):
        pass


def require_prefix(copy: Log, source: Log, target: Location) -> None:
    """Every field of every event in the copy must be as in the source."""
    for ours, theirs in zip_longest(copy.scan(), islice(source.scan(), copy.head())):
        if ours != theirs:
            raise TreadleError(
                f"{target} holds other events, from position {(ours or theirs).position}. "
                "Logs cannot be merged: copy to an empty database or a new file."
            )


def receiving(target: Location, source: Log) -> AbstractContextManager[Log]:
    return into_database(target, source) if isinstance(target, Url) else into_file(target, source)


@contextmanager
def into_database(url: Url, source: Log) -> Iterator[Log]:
    with closing(open_postgres(url, for_copy=True)) as copy:
        require_prefix(copy, source, url)
        copy.mark(copying=True)
        yield copy
        copy.mark(copying=False)


@contextmanager
def into_file(path: Path, source: Log) -> Iterator[Log]:
    draft = path.with_name(f"{path.name}.copying")
    if path.exists():
        with closing(open_log(path)) as old:
            require_prefix(old, source, path)
        if Path(f"{path}-wal").exists():  # The last process to close a log removes this.
            raise TreadleError(f"another process has {path} open. End it, and try again.")
        Path(f"{draft}-wal").unlink(missing_ok=True)
        path.replace(draft)
    with closing(open_log(draft)) as copy:
        require_prefix(copy, source, draft)
        yield copy
    draft.replace(path)
