"""Reading tracks from the log, and commanding them. Any process may, with or without a host."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from difflib import get_close_matches
from functools import cache, cached_property
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import treadle
from treadle.actors.fleet import FLEET
from treadle.actors.inbox import Action, Settle, was_raised
from treadle.actors.promotion import PROMOTION, Promotion
from treadle.actors.quota import QUOTA, LimitLifted, LimitMet
from treadle.actors.settings import ITEM_MARK, Assignment, parent_of
from treadle.actors.track.actor import TRACK, account_to_try, sets_to_work
from treadle.actors.track.messages import (
    Attach,
    Command,
    Move,
    Relocate,
    RequestHalt,
    Resume,
    Start,
)
from treadle.actors.track.state import Track
from treadle.adapters import attachments
from treadle.adapters.home import Home
from treadle.adapters.log import exists, open_log
from treadle.adapters.notify.webhooks import without_webhook_url
from treadle.app.authority import authorise
from treadle.app.owners import Machines, Owners
from treadle.engine.actor import Actor, State, Value
from treadle.engine.log.saved import SavedStates
from treadle.engine.log.store import Log, MemoryLog, Record
from treadle.engine.owner import Machine, Owner
from treadle.engine.replica import Replica, UnreadableStream, decode, isolated
from treadle.errors import TreadleError
from treadle.views.ranking import ranked
from treadle.views.status import Status, placed, status_of

if TYPE_CHECKING:
    from treadle.engine.cluster import Leases
    from treadle.engine.log.postgres.log import PostgresLog

FIRST_MOVE = "first-move"  # A key by which the log's index tells that a track has ever moved.
FOLDING_CODE = ("actors/**/*.py", "text/*.py", "engine/log/upcasts.py")
LEAVING_SECONDS = 2  # For a host to let go of a track that has nothing more for it to do.


def command_id(key: str | None = None) -> str:
    """The message id of a command. One that is repeated with the same key acts once."""
    return f"command/{key or os.urandom(8).hex()}"


def require_not_item(name: str) -> None:
    if (whole := parent_of(name)) != name:
        raise TreadleError(
            f"{name} is one item of a plan, and takes no command itself. Name its track, {whole}."
        )


@cache
def actors_code() -> str:
    """A digest of the code that folds. Other code might give the same events another state."""
    package, digest = Path(treadle.__file__).parent, blake2b(digest_size=8)
    for path in sorted((path for glob in FOLDING_CODE for path in package.glob(glob)), key=str):
        digest.update(path.read_bytes() + b"\0")
    return digest.hexdigest()


class TrackListing(NamedTuple):
    statuses: list[Status]
    unreadable: list[UnreadableStream]
    updated: dict[str, float]
    """When each had its latest event."""

    def add(self, status: Status, updated: float) -> None:
        self.statuses.append(status)
        self.updated[status.name] = updated


class Tracks:
    def __init__(self, home: Home, log: Log, saved: SavedStates | None = None) -> None:
        self.home = home
        self.log = log
        self.saved = saved

    @cached_property
    def database(self) -> "PostgresLog | None":
        """The log, if other machines share it."""
        if not self.home.database:
            return None
        from treadle.engine.log.postgres.log import PostgresLog  # psycopg is an extra.

        return self.log if isinstance(self.log, PostgresLog) else None

    @cached_property
    def leases(self) -> "Leases | None":
        if not self.database:
            return None
        from treadle.engine.cluster import Leases

        return Leases(self.database.connection)

    @cached_property
    def machines(self) -> Machines:
        return Machines(self.home, several=self.database is not None)

    @cached_property
    def owners(self) -> Owners:
        return Owners(self.log, self.machines, self.leases)

    @classmethod
    @contextmanager
    def open(cls, home: Home) -> Iterator["Tracks"]:
        home.prepare()
        with (
            closing(open_log(home.location)) as log,
            closing(SavedStates(home.saved_states, actors_code())) as saved,
        ):
            home.note_log()
            yield cls(home, log, saved)

    @classmethod
    def peek(cls, home: Home) -> AbstractContextManager["Tracks"]:
        """For a command that must leave nothing behind: with no log yet, there are no tracks."""
        return cls.open(home) if exists(home.location) else nullcontext(cls(home, MemoryLog()))

    @classmethod
    @contextmanager
    def uncached(cls, home: Home) -> Iterator["Tracks"]:
        """For a replay, which neither trusts nor writes a saved state, and creates no log."""
        with closing(open_log(home.location, create=False)) as log:
            yield cls(home, log)

    def local(self, name: str, doing: str) -> Track:
        """A track, for a command that needs its files."""
        track = self.get(name)
        if (machine := track.assignment.machine) and not self.machines.is_here(machine):
            raise TreadleError(
                f"{name} has its workspace on the machine {machine.label}. "
                f"To {doing}, use Treadle there."
            )
        return track

    def names_of(self, actor: Actor[Any]) -> list[str]:
        return [stream.partition("/")[2] for stream in self.log.streams(actor.stream(""))]

    def replica_of(self, actor: Actor[State], name: str) -> Replica[State]:
        return Replica(self.log, actor, actor.stream(name), self.saved)

    def states_of(self, actor: Actor[State]) -> list[State]:
        return [self.replica_of(actor, name).state for name in self.names_of(actor)]

    def readable_states_of(self, actor: Actor[State]) -> list[State]:
        states = []
        for name in self.names_of(actor):
            with suppress(UnreadableStream):
                states.append(self.replica_of(actor, name).state)
        return states

    def names(self) -> list[str]:
        """Without the tracks of a parallel plan's items."""
        return [name for name in self.names_of(TRACK) if ITEM_MARK not in name]

    def item_names(self, whole: str) -> list[str]:
        streams = self.log.streams(TRACK.stream(f"{whole}{ITEM_MARK}"))
        return [stream.partition("/")[2] for stream in streams]

    def item_assignments(self, whole: str) -> list[Assignment]:
        """Oldest first. No item is folded, since its assignment never changes."""
        firsts = (self.log.at(TRACK.stream(name), 1) for name in self.item_names(whole))
        return [decode(TRACK, first).assignment for first in firsts if first]

    def spools_of(self, track: Track) -> list[Path]:
        """Its own and then its items', as far as they exist."""
        spool = self.home.spool(track.assignment.id)
        of_items = spool.parent.glob(f"{spool.name}{ITEM_MARK}*") if track.parallel.count else ()
        return [path for path in (spool, *sorted(of_items)) if path.exists()]

    def is_over(self, track_id: str) -> bool:
        """Whether this log has no unfinished track of this id."""
        name = track_id.rpartition("-")[0]
        with suppress(UnreadableStream):
            track = self.get(name) if self.has(TRACK, name) else None
            return track is None or track.assignment.id != track_id or track.ended_for_good
        return False

    def is_removed(self, name: str) -> bool:
        with suppress(UnreadableStream):
            return self.get(name).removed
        return False

    def has(self, actor: Actor[Any], name: str) -> bool:
        """The name may be anything that was typed, and a log takes only plain text."""
        return name.isascii() and name.isprintable() and bool(self.log.last(actor.stream(name)))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.has(TRACK, name)

    def replica(self, name: str) -> Replica[Track]:
        if name.isascii() and (replica := self.replica_of(TRACK, name)).version:
            return replica
        raise self.unknown(name)

    def unknown(self, name: str) -> TreadleError:
        if self.has(FLEET, name):
            return TreadleError(f"{name} is a fleet. Name one rival: `treadle status` ranks them.")
        near = get_close_matches(name, self.names(), n=1)
        hint = f'Did you mean "{near[0]}"?' if near else "`treadle status` lists them."
        return TreadleError(f'no track is named "{name}". {hint}')

    def get(self, name: str) -> Track:
        return self.replica(name).state

    def all(self) -> TrackListing:
        """But for those that were removed."""
        listing = TrackListing([], [], {})
        for name in self.names():
            try:
                replica = self.replica(name)
                if not replica.state.removed:
                    listing.add(self.status(replica.state), replica.updated)
            except UnreadableStream as error:
                listing.unreadable.append(error)
        return listing._replace(statuses=ranked(listing.statuses))

    def unfinished_in(self, workspace: str, machine: Machine | None = None) -> Iterator[Track]:
        machine = machine or self.home.machine
        for stream in map(TRACK.stream, self.names()):
            with suppress(UnreadableStream):
                if self._may_be_in(stream, workspace) and not self.owners.left_finished(stream):
                    track = Replica(self.log, TRACK, stream, self.saved).state
                    ours = self.machines.same(track.assignment.machine, machine)
                    if ours and not track.conclusion and track.assignment.workspace == workspace:
                        yield track

    def _may_be_in(self, stream: str, workspace: str) -> bool:
        """Until it moves or is claimed, its first event names its workspace, so few are folded."""
        first = self.log.at(stream, 1)
        began = decode(TRACK, first).assignment if first else None
        if began and (began.workspace == workspace or began.anywhere):
            return True
        return self.log.answered(stream, command_id(FIRST_MOVE))

    def owner(self, name: str) -> Owner | None:
        return self.owners.of(TRACK.stream(parent_of(name)))

    def dead_owner(self, name: str) -> Owner | None:
        """The track's owner, if any host may replace it without asking."""
        owner = self.owner(name)
        return owner if owner and not owner.alive else None

    def active_owner(self, name: str) -> Owner | None:
        """The track's owner. One that is about to leave is given the time to."""
        replica, give_up_at = self.replica(name), time.monotonic() + LEAVING_SECONDS
        while (owner := self.owner(name)) and owner.responsive and time.monotonic() < give_up_at:
            replica.catch_up()
            if not replica.state.conclusion:
                break
            time.sleep(0.02)
        return owner

    def status(self, track: Track) -> Status:
        status, machine = self._status(track), track.assignment.machine
        if self.leases is None or machine is None:
            return status
        return placed(status, machine, here=self.machines.is_here(machine))

    def _status(self, track: Track) -> Status:
        owner = None if track.ended_for_good else self.owner(track.name)
        with isolated(TRACK.stream(track.name)):
            if owner and owner.alive:
                return status_of(track, owner.host.pid, suspended=owner.suspended)
            promotable = track.conclusion and track.assignment.worktree
            return status_of(track, promotion=self.promotion(track.name) if promotable else None)

    def promotion(self, name: str) -> Promotion | None:
        return self.replica_of(PROMOTION, name).state.entry()

    def history(self, name: str, after: int = 0) -> Iterator[tuple[Record, Any]]:
        """The events of a track and of all that belongs to it, items included, past a position."""
        from treadle.adapters.replay.records import decoded, records_of

        return decoded(records_of(self.log, name, after))

    def quota(self, account: str) -> LimitMet | None:
        return self.replica_of(QUOTA, account).state

    def prepare_command(self, name: str, command: Command, message_id: str) -> Command:
        """Do what must come before a person's command is recorded, and give what to record."""
        authorise(self.home, command)
        if not isinstance(command, Relocate):
            require_not_item(name)
        self._require_unattached(name, command, message_id)
        command = without_webhook_url(self.home, command)
        if isinstance(command, Resume | Settle):
            self._lift_limit(name, command, message_id)
        return command

    def _require_unattached(self, name: str, command: Command, message_id: str) -> None:
        held = attachments.by_workspace(self.home)
        if not held or isinstance(command, Attach | RequestHalt):
            return
        track = self.replica_of(TRACK, name).state
        assignment = command.assignment if isinstance(command, Start) else track.assignment
        attachment = self.machines.is_here(assignment.machine) and held.get(assignment.workspace)
        is_new = not self.log.answered(TRACK.stream(name), message_id)
        if attachment and is_new and sets_to_work(track, command, time.time()):
            raise attachment.refusal

    def _lift_limit(self, name: str, command: Resume | Settle, message_id: str) -> None:
        """Ahead of the command, since a host may begin a turn as soon as that is in the log."""
        if self.log.answered(TRACK.stream(name), message_id):
            return
        if account := account_to_try(self.replica_of(TRACK, name).state, command, time.time()):
            self.replica_of(QUOTA, account).submit(LimitLifted(), command_id(), time.time())

    def command(self, name: str, command: Command, key: str | None = None) -> bool:
        """Record a command and wake the track's host. Says whether it changed anything."""
        message_id = command_id(key)
        command = self.prepare_command(name, command, message_id)
        replica = self.replica_of(TRACK, name)
        changed = replica.submit(command, message_id, time.time())
        if owner := self.owner(name):
            self.owners.processes.wake(owner.host)
        if replica.state.settings.detach:
            self.owners.processes.wake_daemon()
        return changed

    def command_for_daemon(
        self, actor: Actor[Any], name: str, command: Value, message_id: str
    ) -> bool:
        """The same for a fleet or a watch, which only the daemon hosts."""
        changed = self.replica_of(actor, name).submit(command, message_id, time.time())
        self.owners.processes.wake_daemon()
        return changed

    def move(self, name: str, move: Move | Relocate) -> None:
        self.command(name, move, None if self.already_applied(name, FIRST_MOVE) else FIRST_MOVE)

    def already_applied(self, name: str, key: str | None) -> bool:
        """Whether a command with this key has acted on the track already."""
        return key is not None and self.log.answered(TRACK.stream(name), command_id(key))

    def settle(self, item: str, action: Action, by: str, text: str = "") -> tuple[str, bool]:
        """Give the item's track, and whether the item was still open."""
        name, _, number = item.rpartition(".")
        asked = self.get(name).inbox.item_count if name in self else 0
        if not was_raised(number, asked):
            raise TreadleError(f'the inbox has no item "{item}". `treadle inbox` lists them.')
        return name, self.command(name, Settle(item, action, by, text))
