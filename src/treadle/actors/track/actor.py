"""The track as an actor, and what its hosts ask about it."""

from functools import reduce

from treadle.actors.inbox import Action, ItemKind, Settle
from treadle.actors.quota import account_of
from treadle.actors.track.decide import decide
from treadle.actors.track.events import Event
from treadle.actors.track.evolve import evolve
from treadle.actors.track.messages import Command, Resume
from treadle.actors.track.pending import loop_effects, pending
from treadle.actors.track.state import UNSTARTED, Paused, RunningItems, Track, Working
from treadle.engine.actor import Actor, Instant


def finished(track: Track) -> bool:
    return track.conclusion is not None and not pending(track)


TRACK = Actor(
    "track", Event, UNSTARTED, decide, evolve, pending, saved_state_type=Track, finished=finished
)


# When a host that has one track alone may leave it.


def ended(track: Track) -> bool:
    return track.conclusion is not None


def ended_or_needs_person(track: Track) -> bool:
    """It has ended, or needs a person. An agent that asks permission stays up for the next host."""
    asking = isinstance(track.phase, Working) and track.phase.pending_permission is not None
    asking |= isinstance(track.phase, RunningItems) and not track.inbox.question
    return ended(track) or (track.needs_person and (asking or not loop_effects(track)))


def idle(track: Track) -> bool:
    paused = isinstance(track.phase, Paused) and track.resting and not track.must_read_plan
    return paused or ended_or_needs_person(track)


# What may be said to a track while a person is attached to its workspace.


def sets_to_work(track: Track, command: Command, now: Instant) -> bool:
    """Whether the command ends the track's rest, or its pause. Raises the command's refusal."""
    after = reduce(evolve, decide(track, command, now), track)
    return isinstance(command, Resume) or not (after.inactive or after.resting)


# When a person's command asks that the agent be tried now, whatever is known of its limit.


OF_LIMITS = (ItemKind.LONG_WAIT, ItemKind.USAGE_LIMIT)


def account_to_try(track: Track, command: Resume | Settle, now: Instant) -> str | None:
    """That of the agent which the command leaves the track with. Raises the command's refusal."""
    if isinstance(command, Settle) and not approves_limit(track, command):
        return None
    if not (events := decide(track, command, now)):
        return None
    after = reduce(evolve, events, track)
    return account_of(after.agent, after.assignment.machine)


def approves_limit(track: Track, command: Settle) -> bool:
    about = any(item.id == command.id and item.kind in OF_LIMITS for item in track.inbox)
    return about and command.action is Action.APPROVE
