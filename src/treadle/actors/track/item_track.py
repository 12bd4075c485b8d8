"""What is particular to the track of one item of a parallel plan.

It has one iteration, whose claim is judged as a NEXT. The accepted work then joins the merge queue,
and either lands or comes back as a rejection, with the merge in the worktree.
"""

from msgspec.structs import replace

from treadle.actors.landing_protocol import LandingOver, NotLanded, SentBack
from treadle.actors.track import delivery, inbox, prompts
from treadle.actors.track import events as e
from treadle.actors.track.event_builders import decide_outcome, queue_prompt
from treadle.actors.track.item_protocol import ItemDone, ItemReport, ItemSetAside, ItemStage
from treadle.actors.track.pending import iteration_ref, loop_effects
from treadle.actors.track.state import Landing, Merging, Paused, Ready, Track, Waiting, Working
from treadle.actors.track.values import Halt, Outcome, Violation
from treadle.engine.actor import Faulted
from treadle.text.shorten import headline


def next_step(track: Track) -> list[e.Event]:
    """To land is part of the verdict, so it comes before a pause or a gentle stop."""
    item = track.item
    if item is None:
        return []
    match item.end:
        case ItemDone(landed):
            return [decide_outcome(Outcome.COMPLETE, f"it landed as {landed.commit[:8]}")]
        case ItemSetAside(summary=summary):
            return [decide_outcome(Outcome.STOPPED, summary or "a person dropped the item")]
    if not item.accepted or track.run.halt is Halt.STOP_NOW:
        return []
    if item.controls.dropped or track.user_prompts:
        return [e.ItemReopened()]
    return [e.LandingRequested(track.step_id + 1)]


def finish_landing(track: Track, over: LandingOver) -> list[e.Event]:
    if not isinstance(track.phase, Landing) or over.step_id != track.step_id:
        return []
    finished = e.LandingFinished(over.end, over.spent)
    match over.end:
        case SentBack() as end:
            end, violation = explained(track, end)
            correction = prompts.correction(track, violation, end.failures)
            return [replace(finished, end=end), queue_prompt(track, "correction", *correction)]
        case NotLanded(error) if error:
            return [finished, *inbox.report_fault(track, Faulted(f"land-{over.step_id}", error))]
    return [finished]


def explained(track: Track, end: SentBack) -> tuple[SentBack, Violation]:
    """The queue checks a fresh checkout, which lacks what git would not deliver."""
    undelivered = track.iteration.findings.undelivered
    if not (undelivered and end.failures):
        return end, Violation("merge", end.reason)
    if end.onto != track.item_base:
        files = delivery.likely_causes(undelivered, end.failures)
        reason = f"{end.reason}, in a fresh checkout that lacks {files}"
        return replace(end, reason=reason), Violation("merge", reason)
    reason = delivery.rests_on_undelivered(undelivered, end.failures)
    return replace(end, reason=reason), Violation("undelivered", reason)


def report_of(track: Track) -> ItemReport:
    item, phase, conclusion = track.item, track.phase, track.conclusion
    if item is None:  # It has yet to be started.
        return ItemReport()
    end = item.end if conclusion else None
    waits = isinstance(phase, Waiting) and phase.reason == "usage_limit"
    heard = {prompt.id for prompt in item.controls.words}
    return ItemReport(
        version=item.controls.version,
        stage=stage_of(track),
        resting=not loop_effects(track),
        spent=replace(track.run.spent, tokens=track.tokens, cost=track.cost),
        lessons=track.memory.lessons,
        inbox=tuple(track.inbox),
        unheard=sum(prompt.id in heard for prompt in track.queue),
        wake_at=phase.until if waits and isinstance(phase, Waiting) else None,
        conclusion=conclusion,
        end=end or left_as_it_is(track),
        frees_worker=bool(end) and not track.work.withheld,
    )


def left_as_it_is(track: Track) -> ItemSetAside | None:
    """It is stuck in a way that putting its files back would not fix."""
    if not (track.conclusion and track.conclusion.outcome is Outcome.STUCK):
        return None
    reason, base = track.conclusion.reason, track.work.start_tree or ""
    where = f"{reason}\n\nIts worktree is {track.assignment.workspace}."
    edited = track.work.tree != base
    summary = headline(reason, 200)
    return ItemSetAside("failed", summary, where, reason, base, iteration_ref(track), edited)


def stage_of(track: Track) -> ItemStage:
    match track.phase:
        case _ if track.inactive:
            return "halted"
        case Working(pending_permission=(_, _)):
            return "needs_you"
        case _ if track.inbox.question and not loop_effects(track):
            return "needs_you"
        case Paused():
            return "halted"
        case Ready() if track.awaits_turn and not track.inbox.question:
            return "needs_turn"
        case Working() | Merging():
            return "working"
        case Landing():
            return "landing"
        case Waiting():
            return "waiting"
    return "checking" if track.session.number else "preparing"
