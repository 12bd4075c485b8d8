"""Group commit. It needs no timer: what arrives during one commit goes into the next."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import trio

from treadle.log.store import Append, Record, Rejected

Write = Callable[[Sequence[Append]], Awaitable[list[list[Record] | Rejected]]]


@dataclass
class _Group:
    appends: list[Append]
    results: list[list[Record] | Rejected] | Exception | None = None


class Committer:
    def __init__(self, write: Write) -> None:
        self._write = write
        self._open = _Group([])
        self._writing: trio.Event | None = None

    async def append(self, append: Append) -> list[Record] | Rejected:
        """Return when the append is durable. Callers shield this: it may be writing for others."""
        group = self._open
        index = len(group.appends)
        group.appends.append(append)
        while group.results is None:
            if self._writing is not None:
                await self._writing.wait()
            else:
                await self._commit(group)
        if isinstance(group.results, Exception):
            raise group.results
        return group.results[index]

    async def _commit(self, group: _Group) -> None:
        self._writing = done = trio.Event()
        # Else the first of many tasks that are ready would sync alone, while the rest wait.
        await trio.lowlevel.cancel_shielded_checkpoint()
        self._open = _Group([])
        try:
            group.results = await self._write(group.appends)
        except Exception as error:
            group.results = error
        finally:
            self._writing = None
            done.set()
        await trio.lowlevel.cancel_shielded_checkpoint()  # Go on with the group, not ahead of it.
