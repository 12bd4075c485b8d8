"""The host keeps the world in line with what its actors say is pending.

There is no recovery code. A host that starts after a crash folds the stream and starts the
pending effects, exactly as it does every day, and each effect looks whether it already happened.
"""

import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple, NoReturn
from weakref import WeakValueDictionary

import trio

from treadle.engine.actor import (
    Actor,
    Effect,
    Elapsed,
    Idle,
    Instant,
    Supervise,
    Tell,
    TellAll,
    Timer,
    Told,
    Value,
)
from treadle.engine.committer import Committer, Write
from treadle.engine.failures import fault_of
from treadle.engine.log.saved import SavedStates
from treadle.engine.log.store import Fence, Log, LogError, Rejected
from treadle.engine.owner import (
    HEARTBEAT_SECONDS,
    HOST,
    OWNER,
    Acquired,
    Heartbeat,
    HostId,
    Released,
)
from treadle.engine.replica import Replica, UnreadableStream
from treadle.errors import Refusal, TreadleError, first_error, with_disk_advice

Report = Callable[[str, Value], Awaitable[None]]
"""Sends an effect's actor a message before the result, under an id unique within the effect."""

Perform = Callable[[Effect, "Reporter"], Awaitable[Value]]

Deliver = Callable[[Sequence[Tell], Fence], Awaitable[list[str]]]
"""Delivers messages in order, and gives the streams that accepted them. It raises a refusal."""

OwnershipHook = Callable[[Fence], AbstractAsyncContextManager[None]]
"""Surrounds an owner's tenure: entered once it has the actor, and before any effect begins."""


class Cell:
    """A lock around a replica. Releasing it after the replica has advanced sets `changed`."""

    def __init__(self, replica: Replica[Any]) -> None:
        self.replica = replica
        self._lock = trio.Lock()
        self._announced = replica.version
        self._changed: trio.Event | None = None
        self._may_be_stale = False

    async def __aenter__(self) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            self._lock.acquire_nowait()  # Spares a pass through the scheduler for each message.
        except trio.WouldBlock:
            await self._lock.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()
        if self.replica.version != self._announced:
            self._announced = self.replica.version
            self._wake()

    async def current(self) -> Any:
        """The state. The host's own appends are in it already, so only `notify` costs a read."""
        async with self:
            if self._may_be_stale:
                self.replica.catch_up()
                self._may_be_stale = False
        return self.replica.state

    @property
    def changed(self) -> trio.Event:
        """Set by the next change or `notify`."""
        if self._changed is None:
            self._changed = trio.Event()
        return self._changed

    def notify(self) -> None:
        """Say that the log, or the world, may have moved on."""
        self._may_be_stale = True
        self._wake()

    def _wake(self) -> None:
        if self._changed is not None:
            self._changed.set()
            self._changed = None


class Replaced(TreadleError):
    """Another host has taken the track over."""

    def __init__(self) -> None:
        super().__init__("another host has taken this track over.")


@dataclass(eq=False)
class _Task:
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    done: trio.Event = field(default_factory=trio.Event)
    faulted: bool = False
    """If its effect is still wanted, it was asked for again before the host saw it vanish."""


class _Owner(NamedTuple):
    """What an actor's effects, and its children's, are performed with."""

    perform: Perform
    deliver: Deliver
    fence: Fence


@dataclass(slots=True)
class Reporter:
    """The `Report` of one effect. Its stream says which actor wants that effect."""

    host: "Host"
    stream: str
    key: str
    fence: Fence

    async def __call__(self, name: str, message: Value, /) -> None:
        await self.host.tell(self.stream, message, f"{self.key}/{name}", self.fence)


class Host:
    def __init__(
        self,
        identity: HostId,
        log: Log,
        actors: Iterable[Actor[Any]],
        *,
        clock: Callable[[], Instant] = time.time,
        write: Write | None = None,
        saved: SavedStates | None = None,
    ) -> None:
        self.identity = identity
        self._log, self._saved = log, saved
        self._actors = {actor.kind: actor for actor in (*actors, OWNER, HOST)}
        self._clock = clock
        self._committer = Committer(
            write or (lambda group: trio.to_thread.run_sync(log.append, group)), log.lanes
        )
        self._cells: WeakValueDictionary[str, Cell] = WeakValueDictionary()
        self._in_flight = 0
        self._woke = trio.Event()
        self.on_streams_changed: Callable[[Iterable[str]], None] = lambda streams: None
        self._acquisitions = count(1)
        self._position = log.head()

    async def tell(
        self, stream: str, message: Value, message_id: str, fence: Fence | None = None
    ) -> int:
        """Deliver a message, and return the stream's version once its events are durable."""
        cell = self._cell(stream)
        replica = cell.replica
        async with cell:
            while append := replica.propose(message, message_id, self._clock(), fence):
                result = await self._committer.append(append)
                if replica.settled_by(append, result):
                    break
                if result is Rejected.FENCED:
                    raise Replaced
            return replica.version

    async def own(
        self,
        stream: str,
        perform: Perform,
        *,
        replacing: HostId | None,
        until: Callable[[Any], bool],
        deliver: Deliver | None = None,
        ownership_hook: OwnershipHook = lambda fence: nullcontext(),
    ) -> None:
        """Acquire an actor and perform its effects, and its children's, until its state says."""
        owner = OWNER.stream(stream)
        message_id = f"{self.identity.id}/{next(self._acquisitions)}"
        epoch = await self.tell(owner, Acquired(self.identity, replacing), message_id)

        async def release(finished_at: int | None = None) -> None:
            await self.tell(owner, Released(self.identity, finished_at), f"{message_id}/release")

        try:
            cell = self._cell(stream)
            async with ownership_hook(fence := Fence(owner, epoch)):
                await self._drive(stream, _Owner(perform, deliver or self._deliver, fence), until)
        except* (UnreadableStream, Refusal):
            await release()  # The host lives on for its other actors.
            raise
        replica = cell.replica
        await release(replica.version if replica.actor.finished(replica.state) else None)

    def require_owner(self, fence: Fence) -> None:
        newest = self._log.last(fence.stream)
        if newest and newest.version != fence.version:
            raise Replaced

    async def when(self, stream: str, holds: Callable[[Any], bool]) -> Any:
        """Wait until an actor's state is as wanted, whoever hosts it, and give that state."""
        cell = self._cell(stream)
        cell.notify()
        while True:
            if holds(state := await cell.current()):
                return state
            await cell.changed.wait()

    def reconsider(self, stream: str) -> None:
        """Ask again whether to go on owning an actor, though its state has not changed."""
        self._cell(stream).notify()

    def refresh(self) -> None:
        """Take in what other processes have appended."""
        head = self._log.head()
        streams = dict.fromkeys(record.stream for record in self._log.scan(self._position))
        self._position = head
        for stream in streams:
            if cell := self._cells.get(stream):
                cell.notify()
        self.on_streams_changed(streams)

    async def beat(self) -> NoReturn:
        """Write one heartbeat each period while any work is in flight."""
        stream = HOST.stream(self.identity.id)
        cell = self._cell(stream)
        while True:
            drift = self._clock() - trio.current_time()
            await trio.sleep(HEARTBEAT_SECONDS)
            if self._clock() - trio.current_time() > drift + 1:
                self._woke.set()
                self._woke = trio.Event()
            self.refresh()  # In case a command died between its append and waking us.
            if self._in_flight:
                await self.tell(stream, Heartbeat(), f"beat-{cell.replica.version + 1}")

    async def _sleep_until(self, timer: Timer) -> None:
        """Trio's clock stops with the machine, so a calendar timer looks again when that wakes."""
        if not timer.wall_clock:
            await trio.sleep(max(0, timer.at - self._clock()))
        while timer.wall_clock and (left := timer.at - self._clock()) > 0:
            with trio.move_on_after(left):
                await self._woke.wait()

    def _cell(self, stream: str) -> Cell:
        cell = self._cells.get(stream)
        if cell is None:
            actor = self._actors[stream.partition("/")[0]]
            cell = self._cells[stream] = Cell(Replica(self._log, actor, stream, self._saved))
        return cell

    async def _deliver(self, tells: Sequence[Tell], fence: Fence) -> list[str]:
        """Enough for actors that need neither admitting nor waking."""
        for tell in tells:
            await self.tell(tell.stream, tell.message, tell.key, fence)
        return [tell.stream for tell in tells]

    async def _drive(self, stream: str, owner: _Owner, until: Callable[[Any], bool]) -> None:
        cell = self._cell(stream)
        replica = cell.replica
        tasks: dict[Effect, _Task] = {}
        cell.notify()
        async with trio.open_nursery() as nursery:
            while True:
                state, changed = await cell.current(), cell.changed
                wanted = replica.pending()
                if until(state):
                    replica.save()
                    nursery.cancel_scope.cancel()
                    return
                over = [old for old, task in tasks.items() if task.faulted or old not in wanted]
                vanished = [tasks.pop(effect) for effect in over]
                for task in vanished:
                    task.scope.cancel()
                if running := [task for task in vanished if not task.done.is_set()]:
                    for task in running:  # What replaces an effect never overlaps with it.
                        await task.done.wait()
                    continue
                for effect in wanted:
                    if effect not in tasks:
                        tasks[effect] = task = _Task()
                        nursery.start_soon(self._run, cell, effect, owner, task)
                await changed.wait()

    async def _run(self, cell: Cell, effect: Effect, owner: _Owner, task: _Task) -> None:
        stream = cell.replica.stream
        with task.scope:
            try:
                await self._perform(stream, effect, owner)
            except Exception as raised:
                error = with_disk_advice(first_error(raised))
                if isinstance(error, LogError | Replaced):
                    raise error from None
                message_id = f"{effect.key}/fault/{cell.replica.version}"
                await self.tell(stream, fault_of(effect, error), message_id, owner.fence)
                task.faulted = True
                cell.notify()
        task.done.set()

    async def _perform(self, stream: str, effect: Effect, owner: _Owner) -> None:
        fence = owner.fence
        match effect:
            case Tell():
                await owner.deliver((effect,), fence)
            case Supervise():
                await self._drive(effect.stream, owner, until=lambda _: False)
            case Timer():
                await self._sleep_until(effect)
                await self.tell(stream, Elapsed(effect.key), effect.key, fence)
            case _:
                self.require_owner(fence)  # The log refuses only results. This must not begin.
                work = not isinstance(effect, Idle)
                self._in_flight += work
                try:
                    result = await self._result(
                        effect, owner, Reporter(self, stream, effect.key, fence)
                    )
                finally:
                    self._in_flight -= work
                await self.tell(stream, result, effect.key, fence)

    async def _result(self, effect: Effect, owner: _Owner, report: Reporter) -> Value:
        if not isinstance(effect, TellAll):
            return await owner.perform(effect, report)
        streams = await owner.deliver(effect.tells, owner.fence)
        return Told(effect.key, {one: await self.when(one, lambda _: True) for one in streams})
