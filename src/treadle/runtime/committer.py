"""Group commit. It needs no timer: what arrives during one commit goes into the next."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

import trio
from trio.lowlevel import Abort, Task

from treadle.log.store import Append, Record, Rejected

Write = Callable[[Sequence[Append]], Awaitable[list[list[Record] | Rejected]]]


@dataclass
class _Group:
    """The task with the first append writes for them all. The rest are its followers."""

    appends: list[Append] = field(default_factory=list)
    followers: list[Task] = field(default_factory=list)
    results: list[list[Record] | Rejected] | BaseException = field(default_factory=list)


class Committer:
    def __init__(self, write: Write) -> None:
        self._write = write
        self._open = _Group()
        self._turn = trio.StrictFIFOLock()

    async def append(self, append: Append) -> list[Record] | Rejected:
        """Return when the append is durable. A cancellation waits, lest its fate be unknown."""
        group = self._open
        index = len(group.appends)
        group.appends.append(append)
        if index:
            # A shielded wait for an event would do the same, and cost more than the append itself.
            group.followers.append(trio.lowlevel.current_task())
            await trio.lowlevel.wait_task_rescheduled(lambda _: Abort.FAILED)
        else:
            with trio.CancelScope(shield=True):
                await self._lead(group)
        if isinstance(group.results, BaseException):
            raise group.results
        return group.results[index]

    async def _lead(self, group: _Group) -> None:
        try:
            async with self._turn:  # Even if it is free, every task that is ready has time to join.
                self._open = _Group()
                group.results = await self._write(group.appends)
        except BaseException as error:
            group.results = error
        for task in group.followers:
            trio.lowlevel.reschedule(task)
        if group.followers:
            await trio.lowlevel.checkpoint()  # Go on with the group, not ahead of it.
