"""The order in which a machine's checks may start, when some must not run side by side.

Each check has a ticket, a file in the state folder, and waits for the earlier ones that it clashes
with. A ticket counts for as long as its job runs, so it needs no host to stand for it.
"""

import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import trio

from treadle.engine.jobs.job import Job, pauses
from treadle.engine.presence import locked

Concurrency = Literal["any", "no_exclusive", "none"]
"""Which other checks may run beside one."""

ABANDONED_SECONDS = 30  # A host that waits renews its ticket, and a launch takes less than this.


class Ticket(NamedTuple):
    concurrency: Concurrency
    job: str

    def clashes_with(self, other: "Ticket") -> bool:
        both = {self.concurrency, other.concurrency}
        return "none" in both or both == {"no_exclusive"}


@asynccontextmanager
async def admitted(folder: Path, job: Job, concurrency: Concurrency) -> AsyncIterator[None]:
    """Launch the job within this, and wait for it."""
    path, own = folder / os.urandom(8).hex(), Ticket(concurrency, str(job.folder))
    ahead: dict[Path, Ticket] = {}
    try:
        for pause in pauses():
            if job.taken():
                break
            if not renew(path):
                ahead = await trio.to_thread.run_sync(join, path, own)
            if not (ahead := {at: one for at, one in ahead.items() if counts(at, one)}):
                break
            await trio.sleep(pause)
        yield
    finally:
        if not job.alive() or job.exit():
            path.unlink(missing_ok=True)


def join(path: Path, own: Ticket) -> dict[Path, Ticket]:
    """Give the tickets to wait for, and remove those that no longer count."""
    folder, ahead = path.parent, {}
    folder.mkdir(exist_ok=True)
    with locked(folder.with_suffix(".lock")):
        for other in folder.iterdir():
            with suppress(FileNotFoundError, msgspec.DecodeError):
                ticket = msgspec.json.decode(other.read_bytes(), type=Ticket)
                if ticket.job != own.job and counts(other, ticket):
                    ahead[other] = ticket
                    continue
            other.unlink(missing_ok=True)
        path.write_bytes(msgspec.json.encode(own))
        renew(path)
    return {other: ticket for other, ticket in ahead.items() if own.clashes_with(ticket)}


def renew(path: Path) -> bool:
    """Its time is by the clock that stops while the machine sleeps."""
    with suppress(FileNotFoundError):
        os.utime(path, (time.monotonic(),) * 2)
        return True
    return False


def counts(path: Path, ticket: Ticket) -> bool:
    job = Job(Path(ticket.job))
    if job.taken():
        return job.alive() and not job.exit()
    with suppress(FileNotFoundError):
        return abs(time.monotonic() - path.stat().st_mtime) < ABANDONED_SECONDS
    return False
