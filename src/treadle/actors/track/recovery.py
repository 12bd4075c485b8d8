"""What follows a turn that gave no reply: a retry, a wait for a usage limit, or the end."""

from datetime import UTC, datetime

from treadle.actors.inbox import ItemKind
from treadle.actors.track import events as e
from treadle.actors.track.bounds import (
    LONG_WAIT_SECONDS,
    MAX_FAILED_STARTS,
    MAX_RETRIES,
    MAX_USAGE_WAITS,
)
from treadle.actors.track.state import Track
from treadle.actors.track.steps import ask, finish, notify, wait
from treadle.actors.track.values import Outcome
from treadle.actors.turns import Delivery, Ending, TurnResult
from treadle.engine.actor import Instant
from treadle.text.excerpts import headline


def recover(track: Track, result: TurnResult, now: Instant) -> list[e.Event]:
    """The ladder: retries in the same session, one fresh session with retries, then the end."""
    if result.ending is Ending.INTERRUPTED:
        return []
    if result.ending is Ending.LIMITED:
        return sit_out(track, result, now)
    failures, delay = track.tries.failures, track.settings.retry_delay
    unread = result.delivery is Delivery.UNSENT and failures >= MAX_FAILED_STARTS
    spent = unread or failures > MAX_RETRIES
    # An agent that cannot start one conversation may still be able to start another.
    if result.ending is Ending.FATAL or (spent and track.tries.fallback):
        return [finish(Outcome.AGENT_ERROR, result.text)]
    if unread and not track.session.briefed:
        return [finish(Outcome.AGENT_ERROR, result.text)]
    if spent:
        return [e.SessionRetired(fallback=True), wait(track, "retry", MAX_RETRIES * delay, now)]
    if result.forgotten:
        return [e.SessionRetired()]
    # A delay gives a provider time to recover. It does nothing for a crash, or for a question.
    if result.delivery is Delivery.UNKNOWN or (result.ending is Ending.KILLED and failures == 1):
        return []
    return [wait(track, "retry", failures * delay, now)]


def sit_out(track: Track, result: TurnResult, now: Instant) -> list[e.Event]:
    """Go on with whichever agent is free first, once it is. If neither has a reset, ask."""
    reset, standby = result.reset, track.standby
    if track.session.retired:  # A person has chosen another agent meanwhile.
        return []
    events: list[e.Event] = []
    if (
        standby
        and standby.free_at is not None
        and (reset is None or standby.free_at < max(reset, now))
    ):
        events, reset = [e.AgentSwitched(standby.agent, reset), e.SessionRetired()], standby.free_at
    if reset is None or track.tries.usage_waits > MAX_USAGE_WAITS:
        why = "has no stated reset" if reset is None else "keeps coming back"
        summary = f"The agent's usage limit {why}: {headline(result.text, 200)}"
        return [ask(track, ItemKind.USAGE_LIMIT, summary, result.text)]
    if events and reset <= now:
        return events
    events.append(e.WaitStarted("usage_limit", now, reset))
    if reset - now > LONG_WAIT_SECONDS:
        until = f"{datetime.fromtimestamp(reset, UTC):%Y-%m-%d %H:%M} UTC"  # True whenever read.
        summary = f"The track waits for the agent's usage limit to reset, at {until}."
        events.append(notify(track, ItemKind.LONG_WAIT, summary, result.text))
    return events
