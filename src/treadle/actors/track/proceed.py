"""The steps that a track takes by itself, one at a time, until it must wait for something."""

from treadle.actors.claims import Claim
from treadle.actors.inbox import Action, Item, ItemKind
from treadle.actors.track import contract, inbox, prompts, repairs, rounds, verdicts
from treadle.actors.track import events as e
from treadle.actors.track.bounds import MAX_DENIED_STALLS, MAX_STALLS
from treadle.actors.track.pending import iteration_ref
from treadle.actors.track.state import Checking, Finishing, Keeping, Queued, Ready, Track, Waiting
from treadle.actors.track.steps import ask, ask_about_denials, end_wait, finish, queue, stuck
from treadle.actors.track.values import Conclusion, Halt, Outcome, Purpose
from treadle.engine.actor import Instant
from treadle.text.durations import format_duration
from treadle.text.excerpts import counted, headline

ON_REQUEST = Conclusion(Outcome.STOPPED, "stopped on request")

# A person's waiting words wake a track from these. At a limit or a broken agent they cannot go.
WORDS_HELP = (Outcome.COMPLETE, Outcome.STUCK, Outcome.STOPPED)


def proceed(track: Track, now: Instant) -> list[e.Event]:
    if served := repairs.serve(track, now):
        return served
    if track.question:
        return drop(track, track.question, now) if track.stopping else []
    match track.phase:
        case Ready() if not track.repairs.holds_workspace:
            return inbox.outdated(track) or next_step(track, now)
        case Checking() as checking if rounds.is_over(track, checking):
            return verdicts.judge(track, checking, now)
        case Keeping(claim=Claim.NEXT, accepted=True) if not track.commits:
            # Its snapshot has kept it. A COMPLETE waits for a host, which must send the news.
            return [e.WorkKept(iteration_ref(track))]
        case Queued() if not track.settings.detach:
            return [e.SlotGranted()]
        case Waiting(reason) if track.halt or (track.spoken_to and reason == "background"):
            return end_wait(track, now)
        case Finishing(conclusion) if not track.session.running and not owes_branch(track):
            overtaken = track.spoken_to and conclusion.outcome in WORDS_HELP and not track.halt
            return [e.TrackEnded(conclusion), *([e.TrackResumed()] if overtaken else [])]
    return []


def owes_branch(track: Track) -> bool:
    """Whoever sees that a track has ended may look for its work on the remote."""
    return track.remote_task == "push_branch" and track.halt is not Halt.STOP_NOW


def drop(track: Track, question: Item, now: Instant) -> list[e.Event]:
    """A question can come mid-turn, and the turn must then end before the track does."""
    dropped = e.ItemSettled(question.id, Action.DISMISS, "a request to stop")
    if question.kind is ItemKind.PERMISSION:
        return [dropped, inbox.permit(track, now, allowed=False)]
    return [dropped] if question.kind is ItemKind.FAULT else [dropped, stopped(track)]


def stopped(track: Track) -> e.Event:
    return e.OutcomeDecided(track.stop_with or ON_REQUEST)


def next_step(track: Track, now: Instant) -> list[e.Event]:
    """A claim gets its verdict before a pause, a gentle stop or a limit on turns is heeded."""
    can_check = track.halt is not Halt.STOP_NOW and track.seconds_left > 0
    if can_check and (purpose := round_due(track)):
        return get_ready(track, now) or [e.RoundStarted(track.serial + 1, purpose)]
    if track.halt is Halt.PAUSE:
        return [e.TrackPaused()]
    if track.halt:
        return [stopped(track)]
    if last := limit_met(track) or going_nowhere(track):
        return [last]
    if all_blocked(track):
        return []
    if steps := get_ready(track, now):
        return steps
    if not track.iteration_open:
        return [e.IterationStarted(track.iteration + 1)]
    return next_turn(track, now)


def get_ready(track: Track, now: Instant) -> list[e.Event]:
    """What must come before a check or a turn. A track that is halting does not queue."""
    if track.settings.detach and not track.has_slot and not track.halt:
        return [e.SlotRequested(track.serial + 1, now)]
    if track.assignment.worktree and not track.prepared and not track.halt:
        return [e.PreparationStarted(track.serial + 1)]
    return []


def all_blocked(track: Track) -> bool:
    plan, progress, blocked = track.plan, track.accepted_progress, track.unanswered
    return bool(blocked and plan and progress and not contract.next_item(plan, progress, blocked))


def round_due(track: Track) -> Purpose | None:
    if track.claim:
        return Purpose.CLAIM
    if track.halt:
        return None
    if track.baseline is None or track.edits_left:
        return Purpose.BASELINE
    return Purpose.DRAFT if track.draft else None


def limit_met(track: Track) -> e.OutcomeDecided | None:
    limits = track.settings
    if track.seconds_left <= 0:
        return finish(Outcome.MAX_TIME, f"reached its limit of {format_duration(limits.max_time)}")
    if track.out_of_tokens:
        return finish(Outcome.MAX_TOKENS, f"reached its limit of {limits.max_tokens:,} tokens")
    if track.out_of_money:
        return finish(Outcome.MAX_COST, f"reached its limit of ${limits.max_cost:g}")
    if not track.iteration_open and track.iteration >= limits.max_iterations:
        reason = f"reached its limit of {counted(limits.max_iterations, 'iteration')}"
        return finish(Outcome.MAX_ITERATIONS, reason)
    if track.counted.turns >= limits.max_turns:
        return finish(
            Outcome.MAX_TURNS, f"reached its limit of {counted(limits.max_turns, 'turn')}"
        )
    return None


def going_nowhere(track: Track) -> e.Event | None:
    if track.denied and track.stalls >= MAX_DENIED_STALLS:
        return ask_about_denials(track)
    # Within a Ralph iteration, the bound on corrections does this job.
    if track.stalls >= MAX_STALLS and (
        track.settings.loop == "converge" or not track.iteration_open
    ):
        reason = f"for {track.stalls} turns, neither the tree nor the check output got anywhere new"
        return stuck(track, reason)
    return None


def next_turn(track: Track, now: Instant) -> list[e.Event]:
    session = track.session
    if session.running and (session.retired or session.closing):
        return []
    if session.retired:
        return [e.SessionOpened(session.number + 1)]
    if not track.queue:
        if session.briefed:
            return [queue(track, "go_on", prompts.GO_ON)]
        return [queue(track, "task", *prompts.opening(track))]
    prompt = track.queue[0]
    if prompt.doubtful:
        summary = (
            f"It cannot be known whether the agent got the prompt of turn {track.turn_number}."
        )
        return [
            ask(track, ItemKind.DELIVERY, summary, prompt.text or track.assignment.task, prompt.id)
        ]
    if prompt.kind == "correction" and track.settings.interaction != "auto" and not prompt.approved:
        summary = f"A correction is ready for the agent: {headline(prompt.text, 200)}"
        return [ask(track, ItemKind.FEEDBACK, summary, prompt.text, prompt.id)]
    return [e.TurnStarted(track.serial + 1, track.turn_number + 1, prompt, now)]
