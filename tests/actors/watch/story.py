"""Tells a watch's story one message at a time, with no runtime and no I/O."""

from datetime import datetime
from unittest.mock import patch

import msgspec
from msgspec.structs import replace

from treadle.actors.inbox import Settle
from treadle.actors.settings import Settings
from treadle.actors.track.values import Conclusion, Outcome
from treadle.actors.watch import messages as m
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.events import (
    IssueListing,
    IssueText,
    Pull,
    Remark,
    TrackProgress,
    WatchTerms,
)
from treadle.actors.watch.messages import Board
from treadle.actors.watch.pending import IssueStep, ScanBoard, TellTrack
from treadle.engine.actor import Elapsed, Faulted, Timer, Told

TERMS = WatchTerms("Acme/Shop", "/work", "origin", "main", Settings(agent="claude"), push=True)
TEXT = IssueText("Totals", "They are wrong.", "ann", True, "ann", True, ())
VERIFIED = Conclusion(Outcome.COMPLETE, "done", verified=True)
STUCK = Conclusion(Outcome.STUCK, "no progress")
STOPPED = Conclusion(Outcome.STOPPED, "on request")


def at(moment):
    return datetime.fromisoformat(moment).timestamp()


def carried(effect):
    """The messages of an effect that tells a track, or else the effect itself."""
    return [tell.message for tell in effect.tells] if isinstance(effect, TellTrack) else [effect]


class Story:
    """After each message the world answers every effect, but for timers and those `held`.

    Like the log, it takes a result under one key only once.
    """

    def __init__(self, *numbers, held=(), now="2030-01-10T12:00Z", text=TEXT, **terms):
        self.watch, self.now, self.held, self.text = WATCH.initial, at(now), set(held), text
        self.listings = {number: IssueListing(number, "Totals", ("treadle",)) for number in numbers}
        self.pulls, self.remarks, self.progress, self.trouble = {}, [], {}, ""
        self.events, self.performed, self.answered, self.seen = [], [], set(), set()
        self.commands = {}
        """By issue, what its track was last told."""
        self.restart(**terms)

    def restart(self, **terms):
        self.when(m.StartWatch(replace(TERMS, **terms)))

    def tell(self, message):
        with patch.object(m, "progress_of", lambda progress: progress):  # It stands for a track.
            events = WATCH.decide(self.watch, message, self.now)
        for event in events:
            self.watch = WATCH.evolve(self.watch, WATCH.decoder.decode(msgspec.json.encode(event)))
        self.events += events
        saved = msgspec.json.encode(self.watch)
        assert msgspec.json.decode(saved, type=WATCH.saved_state_type) == self.watch
        keys = [effect.key for effect in self.pending]
        assert len(set(keys)) == len(keys)
        return events

    def when(self, message):
        events = self.tell(message)
        while effect := next(filter(self.is_due, self.pending), None):
            self.seen.add(effect)
            self.performed += carried(effect)
            self.tell(self.answer(effect))
        return events

    def is_due(self, effect):
        kind = type(carried(effect)[0]).__name__
        return (
            isinstance(effect, ScanBoard | IssueStep | TellTrack)
            and kind not in self.held
            and effect not in self.seen
        )

    def answer(self, effect):
        key = effect.key
        match type(effect).__name__:
            case "ScanBoard":
                return m.Scanned(key, self.board)
            case "TellTrack":
                self.commands[effect.issue] = tuple(carried(effect))
                for command in carried(effect):
                    self.obey(effect.issue, type(command).__name__)
                return self.once(Told(key, {effect.tells[0].stream: self.progress[effect.issue]}))
            case "Follow":
                return m.Progressed(key, self.progress.get(effect.issue, TrackProgress(STOPPED)))
            case "Read":
                return self.once(m.WasRead(key, self.text))
            case "Fetch":
                return self.once(m.Fetched(key, "base" * effect.with_base))
            case "Publish":
                pull = Pull(100 + effect.issue, "https://pull", f"head-{key}", ci="pending")
                self.pulls[effect.issue] = pull
                return self.once(m.Published(key, pull))
        return self.once(m.CleanedUp(key))

    def once(self, result):
        assert result.key not in self.answered
        self.answered.add(result.key)
        return result

    def obey(self, number, command):
        old = self.progress.get(number, TrackProgress(STOPPED))
        self.progress[number] = {
            "Launch": TrackProgress(),
            "Restart": TrackProgress(run=old.run + 1),
            "Say": replace(old, conclusion=None),
            "Merge": replace(old, conclusion=None),
            "Resume": replace(old, conclusion=None),
            "EnableRepair": replace(old, repairing=True, attempts=0, tried=()),
            "CancelRepair": replace(old, repairing=False),
        }.get(command, old)

    def scan(self):
        [scan] = self.effects(ScanBoard)
        return self.when(m.Scanned(scan.key, self.board))

    def label(self, number, *labels, **listing):
        self.listings[number] = IssueListing(number, "Totals", ("treadle", *labels), **listing)
        self.scan()

    def close(self, number):
        del self.listings[number]
        self.scan()

    def pull(self, number, **changes):
        self.pulls[number] = replace(self.pulls[number], **changes)
        self.scan()

    def remark(self, number, text):
        self.remarks.append(Remark(100 + number, f"r{len(self.remarks)}", "bob", text))
        self.scan()

    def track(self, number, **changes):
        self.progress[number] = replace(self.progress[number], **changes)
        self.when(m.Progressed(self.step(number).key, self.progress[number]))

    def end(self, number, conclusion=VERIFIED, **changes):
        self.track(number, conclusion=conclusion, **changes)

    def fault(self, effect):
        self.seen.discard(effect)
        self.when(Faulted(effect.key, "disk full"))

    def sleep(self):
        [timer] = self.effects(Timer)
        self.now = timer.at
        self.when(self.once(Elapsed(timer.key)))

    def settle(self, action, text=""):
        self.when(Settle(self.item.id, action, "cat", text))

    def effects(self, kind):
        return [effect for effect in self.pending if isinstance(effect, kind)]

    def done(self, kind):
        return [effect for effect in self.performed if isinstance(effect, kind)]

    def step(self, number):
        [step] = (step for step in self.effects(IssueStep | TellTrack) if step.issue == number)
        return step

    def phase(self, number):
        return type(self.watch.issues[number].phase).__name__

    @property
    def board(self):
        parts = self.listings.values(), self.pulls.values(), self.remarks
        return self.trouble or Board(*map(tuple, parts))

    @property
    def pending(self):
        return WATCH.pending(self.watch)

    @property
    def item(self):
        [item] = self.watch.inbox
        return item


def with_pull(*others, **terms):
    story = Story(1, *others, **terms)
    story.end(1)
    return story
