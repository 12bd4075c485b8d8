"""What hosts tell each other beside the log, so that no two of them find out the same thing.

It is a cache: a note may vanish at any time, which costs only finding out again. Every moment here
is by the cache's own clock, so no two machines' clocks are ever compared.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from hashlib import sha256
from typing import NamedTuple, NewType

import trio

MAX_NOTES = 4096  # In memory. Far more than a host's tracks have use for at once.

Key = NewType("Key", str)


def key_of(*parts: object) -> Key:
    """A digest, so that a part may be a secret, and of any length."""
    return Key(sha256(ascii(parts).encode()).hexdigest())


class Note(NamedTuple):
    at: float = 0
    content: bytes = b""


class SharedCache(ABC):
    def __init__(self) -> None:
        self._waiting: dict[trio.Event, Collection[Key]] = {}

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def read(self, *keys: Key) -> Note:
        """The latest note under any of the keys, or a blank one."""

    @abstractmethod
    def post(self, key: Key, note: Note) -> None:
        """Keep a note, unless the key has a later one."""

    @abstractmethod
    def claim(self, key: Key, since: float) -> AbstractContextManager[float | None]:
        """Take the job of making a key's next note from other hosts, and give the time.

        Gives None if one of them is at it, or there is a note from `since` or later.
        """

    async def wait(self, keys: Collection[Key], seconds: float) -> bool:
        """Whether a key was announced in time. Read just before, with no `await` between."""
        announced = trio.Event()
        self._waiting[announced] = keys
        try:
            with trio.move_on_after(max(0, seconds)):
                await announced.wait()
        finally:
            del self._waiting[announced]
        return announced.is_set()

    def announce(self, key: str | None = None) -> None:
        """Wake those who wait for a key, or for any."""
        for announced, keys in self._waiting.items():
            if key is None or key in keys:
                announced.set()


class MemoryCache(SharedCache):
    """For a host that shares with no other."""

    def __init__(self) -> None:
        super().__init__()
        self._notes: dict[Key, Note] = {}

    def now(self) -> float:
        return trio.current_time()

    def read(self, *keys: Key) -> Note:
        return max(self._notes.get(key, Note()) for key in keys)

    def post(self, key: Key, note: Note) -> None:
        self._notes[key] = max(self._notes.pop(key, note), note)
        if len(self._notes) > MAX_NOTES:
            del self._notes[next(iter(self._notes))]
        self.announce(key)

    def claim(self, key: Key, since: float) -> AbstractContextManager[float | None]:
        return nullcontext(self.now() if self.read(key).at < since else None)


_joined = trio.lowlevel.RunVar[SharedCache | None]("shared_cache", None)


def join(cache: SharedCache) -> None:
    """For the rest of this event loop's life."""
    _joined.set(cache)


def joined() -> SharedCache:
    cache = _joined.get() or MemoryCache()
    join(cache)
    return cache
