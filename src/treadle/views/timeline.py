"""A track's history as steps, grouped by iteration and turn, for a terminal or a page to show.

Every text here is plain, and much of it is an agent's. Whoever shows it must escape it.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec.structs import replace

from treadle.actors import promotion, session
from treadle.actors.landing_protocol import SentBack
from treadle.actors.track import events as track
from treadle.actors.track.wording import remarks_in
from treadle.actors.turns import Ending, TurnResult
from treadle.engine import owner
from treadle.engine.actor import Instant, Value
from treadle.text.durations import format_duration
from treadle.views.history import Events, TrackHistory
from treadle.views.narration import Tone, lines_of

Kind = Literal[
    "iteration",
    "turn",
    "prompt",
    "said",
    "tool",
    "reply",
    "counted",
    "check",
    "remarks",
    "verdict",
    "wait",
    "takeover",
    "ending",
    "resumed",
    "note",
]


class TimelineStep(Value, frozen=True):
    position: int
    time: Instant
    kind: Kind
    tone: Tone
    """Of a check, verdict or ending, "bad" is a failure and "warning" a pass with a doubt."""
    title: str
    """One line. What an agent `said` or gave a `tool`, and `remarks`, have only a text."""
    text: str = ""
    iteration: int = 0
    """0 before the first."""
    turn: int = 0
    """0 before an iteration's first. A turn's checks and verdict belong to it."""
    seconds: float = 0
    """How long a check or a `counted` turn took. It ended at `time`."""
    tokens: int = 0
    """What a check or a `counted` turn used."""
    run: int = 1
    """A restart or a repair begins another, whose iterations and turns count from 1 again."""
    repair: int = 0
    """The attempt that the run is for, until that is over."""
    item: int = 0
    """The number of the track that it is about, if that does an item of a parallel plan."""
    item_id: str = ""
    of_plan: bool = False
    """It is about all of a parallel plan, and so of no iteration."""
    is_rejection: bool = False

    @property
    def chapter(self) -> str:
        return chapter_of(self.run, self.iteration, self.item, of_plan=self.of_plan)


def chapter_of(run: int, iteration: int, item: int = 0, *, of_plan: bool = False) -> str:
    """The same for all the steps of an iteration, an item, or a parallel plan as a whole."""
    return f"{run}-item-{item}" if item else f"{run}-{'plan' if of_plan else iteration}"


class TurnSteps(Value, frozen=True):
    number: int
    steps: tuple[TimelineStep, ...]

    @property
    def tokens(self) -> int:
        return sum(step.tokens for step in self.steps)


class IterationSteps(Value, frozen=True):
    run: int
    number: int
    turns: tuple[TurnSteps, ...]

    @property
    def chapter(self) -> str:
        return self.turns[0].steps[0].chapter

    @property
    def title(self) -> str:
        repair = self.turns[0].steps[0].repair
        run = f"Repair {repair} · " if repair else f"Run {self.run} · " if self.run > 1 else ""
        first = self.turns[0].steps[0]
        if first.of_plan:
            return f"{run}The whole plan"
        if first.item:
            title = first.title.removeprefix("Started") if first.kind == "iteration" else ""
            return f"{run}Item {first.item_id}{title}"
        if first.kind == "iteration":  # It names the plan's item, if there is one.
            return run + first.title
        return run + (f"Iteration {self.number}" if self.number else "The start")


class TrackTimeline(Value, frozen=True):
    name: str
    iterations: tuple[IterationSteps, ...]

    @property
    def steps(self) -> list[TimelineStep]:
        return [step for one in self.iterations for turn in one.turns for step in turn.steps]

    @property
    def ending(self) -> TimelineStep | None:
        """None while the track is unfinished, and for a history that just stops."""
        steps = [step for step in self.steps if not step.item]
        last = next((s for s in reversed(steps) if s.kind in ("ending", "resumed", "turn")), None)
        return last if last and last.kind == "ending" and last.run == steps[-1].run else None


def timeline_of(name: str, steps: Iterable[TimelineStep]) -> TrackTimeline:
    groups = groupby(untangled(steps), attrgetter("run", "iteration", "chapter"))
    iterations = (IterationSteps(run, n, tuple(turns_of(group))) for (run, n, _), group in groups)
    return TrackTimeline(name, tuple(iterations))


def untangled(steps: Iterable[TimelineStep]) -> list[TimelineStep]:
    """Each item's steps come together where it started, and the whole plan's at their last."""
    numbered, places = list(enumerate(steps)), dict[str, int]()
    for index, step in numbered:
        if step.of_plan or (step.item and step.chapter not in places):
            places[step.chapter] = index
    numbered.sort(key=lambda pair: places.get(pair[1].chapter, pair[0]))
    return [step for _, step in numbered]


def turns_of(steps: Iterable[TimelineStep]) -> Iterator[TurnSteps]:
    return (TurnSteps(number, tuple(group)) for number, group in groupby(steps, attrgetter("turn")))


class StepContent(NamedTuple):
    """The part of a step that one event decides."""

    kind: Kind
    tone: Tone
    title: str
    text: str = ""
    seconds: float = 0
    tokens: int = 0


def steps_of(events: Events, history: TrackHistory | None = None) -> Iterator[TimelineStep]:
    """Each event is added to the history, which says where its steps belong."""
    history = history or TrackHistory()
    for at, event in events:
        history.add(at, event)
        for kind, tone, title, text, seconds, tokens in contents_of(event, history):
            now, what = history.iteration, (at.position, at.time, kind, tone, title, text)
            if item := history.item:
                where = item.iteration, item.own.iteration.turn
                step = TimelineStep(
                    *what, *where, seconds, tokens, item.run, item=item.number, item_id=item.id
                )
            else:
                where = 0 if now.of_plan else now.number, now.turn
                step = TimelineStep(
                    *what, *where, seconds, tokens, now.run, history.repair, of_plan=now.of_plan
                )
            yield replace(step, is_rejection=True) if rejects(event) else step


def rejects(event: object) -> bool:
    is_sent_back = isinstance(event, track.LandingFinished) and isinstance(event.end, SentBack)
    return is_sent_back or isinstance(event, track.ClaimRejected)


def contents_of(event: object, history: TrackHistory) -> Iterator[StepContent]:
    """The narration, with the whole texts and the figures that it leaves out."""
    match event:
        case session.PromptIssued(request):
            yield StepContent("prompt", "quiet", "Prompt", request.prompt)
        case session.AgentActed(activity):
            for act in activity:
                tone: Tone = "warning" if act.kind == "warning" else "quiet"
                yield StepContent("tool" if act.kind == "tool" else "said", tone, "", act.text)
        case session.TurnFinished(TurnResult(Ending.REPLIED, text=text)):
            yield StepContent("reply", "plain", "Reply", text)
        case track.TurnEnded(seconds=seconds, tokens=tokens, claim=claim):
            yield from narrated("note", event, history)
            facts = format_duration(seconds), tokens and f"{tokens:,} tokens", claim
            title = "Took " + " · ".join(str(fact) for fact in facts if fact)
            failed = event.ending is not Ending.REPLIED
            yield StepContent("counted", "bad" if failed else "quiet", title, "", seconds, tokens)
        case (
            track.CheckFinished(result)
            | promotion.MergeChecked(result)
            | track.PreparationFinished(result)
        ) if result and (lines := narrated("note", event, history)):
            mark, *rest = lines
            output = "" if result.verdict else result.output
            yield StepContent("check", mark.tone, mark.title, output, result.seconds, result.tokens)
            if result.verdict and (remarks := remarks_in(result)):
                yield StepContent("remarks", "plain", "", remarks)
            yield from rest
        case track.CheckInterrupted(name, seconds, tokens):
            yield StepContent("check", "warning", f"{name} was cut short", "", seconds, tokens)
        case _:
            yield from narrated(KINDS.get(type(event), "note"), event, history)


KINDS: dict[type, Kind] = {
    track.IterationStarted: "iteration",
    track.ItemStarted: "iteration",
    track.ItemFinished: "verdict",
    track.LandingFinished: "verdict",
    track.TurnStarted: "turn",
    track.ClaimAccepted: "verdict",
    track.ClaimRejected: "verdict",
    track.ClaimHeld: "verdict",
    track.WaitStarted: "wait",
    track.TrackEnded: "ending",
    track.TrackResumed: "resumed",
    track.TrackRestarted: "resumed",
    track.RepairRunStarted: "resumed",
    owner.Acquired: "takeover",
}


def narrated(kind: Kind, event: object, history: TrackHistory) -> list[StepContent]:
    return [
        StepContent(kind, line.tone, line.text.strip())
        for line in lines_of(event, history)
        if not line.margin
    ]
