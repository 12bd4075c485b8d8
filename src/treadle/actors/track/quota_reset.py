"""When a person's command asks that the agent be tried now, whatever is known of its limit."""

from functools import reduce

from treadle.actors.inbox import Action, ItemKind, Settle
from treadle.actors.quota import account_of
from treadle.actors.track.decide import decide
from treadle.actors.track.evolve import evolve
from treadle.actors.track.messages import Resume
from treadle.actors.track.state import Track
from treadle.engine.actor import Instant

OF_LIMITS = (ItemKind.LONG_WAIT, ItemKind.USAGE_LIMIT)


def account_to_try(track: Track, command: Resume | Settle, now: Instant) -> str | None:
    """That of the agent which the command leaves the track with. Raises the command's refusal."""
    if isinstance(command, Settle) and not approves_limit(track, command):
        return None
    if not (events := decide(track, command, now)):
        return None
    after = reduce(evolve, events, track)
    return account_of(after.settings.chosen_agent, after.assignment.machine)


def approves_limit(track: Track, command: Settle) -> bool:
    about = any(item.id == command.id and item.kind in OF_LIMITS for item in track.inbox)
    return about and command.action is Action.APPROVE
