"""Group commit. It needs no timer: what arrives during one commit goes into the next."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

import trio
from trio.lowlevel import Abort, Task

from treadle.engine.log.store import Append, Record, Rejected

LANE_APPENDS = 64  # Enough to share a sync. Given several lanes, the rest take the next.

Write = Callable[[Sequence[Append]], Awaitable[list[list[Record] | Rejected]]]


@dataclass
class _Group:
    """The task with the first append writes for them all. The rest are its followers."""

    appends: list[Append] = field(default_factory=list)
    followers: list[Task] = field(default_factory=list)
    results: list[list[Record] | Rejected] | BaseException = field(default_factory=list)


class Committer:
    def __init__(self, write: Write, lanes: int = 1) -> None:
        """`lanes` is how many groups may be written at once."""
        self._write = write
        self._open = _Group()
        self._lanes = trio.Semaphore(lanes)
        self._most = LANE_APPENDS if lanes > 1 else math.inf

    async def append(self, append: Append) -> list[Record] | Rejected:
        """Return when the append is durable. A cancellation waits, so that the result is known."""
        if len(self._open.appends) == self._most:
            self._open = _Group()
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
            async with self._lanes:  # Even if one is free, each ready task has time to join.
                if self._open is group:
                    self._open = _Group()
                group.results = await self._write(group.appends)
        except BaseException as error:
            group.results = error
        for task in group.followers:
            trio.lowlevel.reschedule(task)
        if group.followers:
            await trio.lowlevel.checkpoint()  # Resume with the group, not ahead of it.
