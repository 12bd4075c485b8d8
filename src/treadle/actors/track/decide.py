"""Routes each message to its decision, then takes the steps that follow from it."""

from functools import reduce
from typing import assert_never

from treadle.actors.base import Elapsed, Faulted, Instant
from treadle.actors.track import commands, inbox, replies, rounds
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.evolve import evolve
from treadle.actors.track.pending import pending
from treadle.actors.track.proceed import proceed
from treadle.actors.track.state import Track
from treadle.actors.track.steps import end_wait
from treadle.actors.turns import Closed, PermissionWanted, Stirred, TurnOver, Used


def decide(track: Track, message: m.Message, now: Instant) -> list[e.Event]:
    events: list[e.Event] = []
    step = answer(track, message, now)
    while step:
        events += step
        track = reduce(evolve, step, track)
        step = proceed(track, now)
    return events


def answer(track: Track, message: m.Message, now: Instant) -> list[e.Event]:
    if isinstance(message, m.Result | Elapsed | Faulted) and not wanted(track, message.key):
        return []
    match message:
        case m.Start():
            return commands.start(track, message)
        case m.Resume():
            return commands.resume(track, message, now)
        case m.Restart():
            return commands.restart(track, message)
        case m.RequestHalt():
            return commands.halt(track, message)
        case m.Settle():
            return inbox.settle(track, message, now)
        case Used():
            return replies.count_usage(track, message)
        case PermissionWanted():
            return replies.ask_permission(track, message, now)
        case Stirred():
            return replies.wake(track, message, now)
        case m.Shelved():
            return inbox.report_blocked(track, message)
        case TurnOver():
            return replies.count_turn(track, message, now)
        case Closed(serial):
            return [e.AgentGone()] if track.awaits_close(serial) else []
        case Elapsed():
            return end_wait(track, now)
        case m.Result():
            return rounds.record(track, message)
        case Faulted():
            return inbox.report_fault(track, message)
        case _:
            assert_never(message)


def wanted(track: Track, key: str) -> bool:
    return any(effect.key == key for effect in pending(track))
