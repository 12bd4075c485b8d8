"""The steps that a track takes by itself, one at a time, until it must wait for something."""

from treadle.actors.claims import Claim
from treadle.actors.inbox import Action, Item, ItemKind
from treadle.actors.track import events as e
from treadle.actors.track import (
    inbox,
    item_track,
    merges,
    parallel,
    plan_rules,
    prompts,
    repairs,
    rounds,
    verdicts,
)
from treadle.actors.track.event_builders import (
    ask,
    ask_about_denials,
    decide_outcome,
    end_wait,
    queue_prompt,
)
from treadle.actors.track.giving_up import out_of_corrections, stuck
from treadle.actors.track.limits import MAX_ALIKE_FAILURES, MAX_DENIED_STALLS, MAX_STALLS
from treadle.actors.track.pending import iteration_ref
from treadle.actors.track.state import (
    Checking,
    Finishing,
    Queued,
    Ready,
    RunningItems,
    Saving,
    Track,
    Waiting,
)
from treadle.actors.track.values import Conclusion, Halt, Outcome, PullTerms, Purpose
from treadle.engine.actor import Instant
from treadle.text.durations import format_duration
from treadle.text.shorten import counted, headline

ON_REQUEST = Conclusion(Outcome.STOPPED, "stopped on request")

# After these, a queued `say` or merge resumes the track. At a limit or an agent error it cannot.
RESUMED_BY_PROMPT = (Outcome.COMPLETE, Outcome.STUCK, Outcome.STOPPED)


def proceed(track: Track, now: Instant) -> list[e.Event]:
    """The next step, or none if the track waits for an effect or a person."""
    if served := repairs.serve_request(track, now):
        return served
    if track.inbox.question:
        return dismiss_to_stop(track, track.inbox.question, now) if track.run.stopping else []
    match track.phase:
        case Ready() if not track.repairs.holds_workspace:
            return inbox.outdated(track) or item_track.next_step(track) or next_step(track, now)
        case RunningItems("running"):
            return parallel.next_step(track)
        case Checking() as checking if rounds.is_over(track, checking):
            return verdicts.decide_verdict(track, checking, now)
        case Saving(claim=Claim.NEXT, awaiting_push=False) if not track.commits_work:
            # The snapshot has saved this tree already. A COMPLETE still takes the effect, so that
            # a host is there to send its notifications.
            return [e.SaveRecorded(iteration_ref(track))]
        case Queued() if not track.settings.detach:
            return [e.SlotGranted()]
        case Waiting(reason) if track.run.halt or (track.user_prompts and reason == "background"):
            return end_wait(track, now)
        case Finishing() if track.remote.task == "pull_request" and track.run.halt is Halt.STOP_NOW:
            return [e.RemoteTaskFinished("it was stopped")]
        case Finishing(conclusion, snapshot_due=False) if track.resting and not waits_to_end(track):
            resumes = (
                track.has_requests
                and conclusion.outcome in RESUMED_BY_PROMPT
                and not (track.run.halt or track.item)
            )
            if not resumes and owes_pull_request(track, track.phase):
                github = track.remote.pull_terms.github
                return [e.PullRequested(PullTerms(github, repair=True))]
            return [e.TrackEnded(conclusion), *([e.TrackResumed()] if resumes else [])]
    return []


def owes_pull_request(track: Track, finishing: Finishing) -> bool:
    """A person who stops a track does not expect it to publish, and a repair pushes for itself."""
    assignment = track.assignment
    is_own = assignment.worktree and not (assignment.watch or assignment.fleet or track.item)
    wanted = finishing.conclusion.outcome is not Outcome.TAMPERED and not track.run.stopping
    is_done = finishing.pull_requested or track.run.repairing
    return bool(track.settings.pr and is_own and wanted and not is_done)


def waits_to_end(track: Track) -> bool:
    """Whoever sees that a track has ended may edit its plan, or look for its work on the remote."""
    pushing = track.remote.task == "push_branch" and track.run.halt is not Halt.STOP_NOW
    pushing |= track.remote.task == "pull_request"
    return pushing or track.must_read_plan or track.owes_teardown


def dismiss_to_stop(track: Track, question: Item, now: Instant) -> list[e.Event]:
    """A question can come mid-turn, and the turn must then end before the track does."""
    dropped = e.ItemSettled(question.id, Action.DISMISS, "a request to stop")
    if question.kind is ItemKind.PERMISSION:
        return [dropped, inbox.permit(track, now, allowed=False)]
    return [dropped] if question.kind is ItemKind.FAULT else [dropped, stopped(track)]


def stopped(track: Track) -> e.Event:
    return e.OutcomeDecided(track.run.stop_with or ON_REQUEST)


def next_step(track: Track, now: Instant) -> list[e.Event]:
    """A claim gets its verdict before a pause, a gentle stop or a limit on turns is heeded."""
    if steps := check_or_give_up(track, now):
        return steps
    if steps := parallel.begin(track):
        return get_ready(track, now) or steps
    if track.run.halt is Halt.PAUSE:
        return [e.TrackPaused()]
    if track.run.halt:
        return [stopped(track)]
    if last := limit_met(track):
        return [last]
    if steps := stalled(track):
        return steps
    if all_blocked(track):  # Until a person answers, or edits the plan and resumes.
        return reread_if_asked(track, now)
    if len(track.failed_alike) >= MAX_ALIKE_FAILURES:
        return [inbox.ask_about_failures(track)]
    if parallel.applies(track) and parallel.open_items(track):
        # Items that wait for a person have the workers or turns.
        return reread_if_asked(track, now)
    if steps := get_ready(track, now) or merges.start_if_due(track):
        return steps
    if not track.iteration.open:
        item = plan_rules.given_item(track)
        named = (item.key, headline(item.title)) if item else ("", "")
        return [e.IterationStarted(track.iteration.number + 1, *named)]
    return next_turn(track, now)


def check_or_give_up(track: Track, now: Instant) -> list[e.Event]:
    """What is owed to the work so far: its checks, or giving it up."""
    if track.iteration.open and track.iteration.dropped:
        return [] if track.run.halt else get_ready(track, now) or [drop_item(track)]
    if track.run.halt is Halt.STOP_NOW or track.seconds_left <= 0:
        return []
    if purpose := round_due(track):
        return get_ready(track, now) or [e.RoundStarted(track.step_id + 1, purpose)]
    return out_of_corrections(track)


def get_ready(track: Track, now: Instant) -> list[e.Event]:
    """What must come before a check or a turn. A track that is halting does not queue."""
    if track.settings.detach and not track.run.has_slot and not track.run.halt:
        return [e.SlotRequested(track.step_id + 1, now)]
    if track.assignment.worktree and not track.run.prepared and not track.run.halt:
        return [e.PreparationStarted(track.step_id + 1)]
    return [e.PlanRereadStarted(track.step_id + 1)] if track.plan_as_agent_left_it else []


def reread_if_asked(track: Track, now: Instant) -> list[e.Event]:
    return get_ready(track, now) if track.reread_asked and track.plan_as_agent_left_it else []


def drop_item(track: Track) -> e.Event:
    return e.PlanItemBlocked(track.iteration.item, track.iteration.title, "", "", "dropped")


def all_blocked(track: Track) -> bool:
    if parallel.applies(track):
        return parallel.all_held_up(track)
    plan, progress, blocked = track.plan, track.accepted_progress, track.run.unanswered
    return bool(blocked and plan and progress and not plan_rules.next_item(plan, progress, blocked))


def round_due(track: Track) -> Purpose | None:
    if track.iteration.claim:
        return Purpose.CLAIM
    if track.run.halt:
        return None
    if track.run.baseline is None or track.run.baseline_stale:
        return Purpose.BASELINE
    return Purpose.DRAFT if track.run.draft else None


def limit_met(track: Track) -> e.OutcomeDecided | None:
    limits = track.settings
    if track.seconds_left <= 0:
        return decide_outcome(
            Outcome.MAX_TIME, f"reached its limit of {format_duration(limits.max_time)}"
        )
    if track.item:  # The whole keeps the others.
        return None
    if track.out_of_tokens:
        return decide_outcome(
            Outcome.MAX_TOKENS, f"reached its limit of {limits.max_tokens:,} tokens"
        )
    if track.out_of_money:
        return decide_outcome(Outcome.MAX_COST, f"reached its limit of ${limits.max_cost:g}")
    in_hand = track.iteration.open or track.parallel.items
    if not in_hand and track.iteration.number >= limits.max_iterations:
        reason = f"reached its limit of {counted(limits.max_iterations, 'iteration')}"
        return decide_outcome(Outcome.MAX_ITERATIONS, reason)
    if track.spent_against_limits.turns >= limits.max_turns:
        return decide_outcome(
            Outcome.MAX_TURNS, f"reached its limit of {counted(limits.max_turns, 'turn')}"
        )
    return None


def stalled(track: Track) -> list[e.Event]:
    if track.run.denied and track.run.stalls >= MAX_DENIED_STALLS:
        return [ask_about_denials(track)]
    # Within a Ralph iteration, the bound on corrections does this job.
    if track.run.stalls >= MAX_STALLS and (
        track.settings.loop == "converge" or not track.iteration.open
    ):
        reason = (
            f"for {track.run.stalls} turns, neither the tree nor the check output got anywhere new"
        )
        return stuck(track, reason)
    return []


def next_turn(track: Track, now: Instant) -> list[e.Event]:
    session = track.session
    if session.running and (session.discarded or session.must_restart):
        return []  # Until the agent's processes are gone.
    if session.discarded:
        return [e.SessionOpened(session.number + 1)]
    if not track.queue:
        if session.knows_task:
            return [queue_prompt(track, "go_on", prompts.GO_ON)]
        return [queue_prompt(track, "task", *prompts.baseline_failures(track))]
    prompt = track.queue[0]
    if prompt.maybe_delivered:
        summary = (
            f"It cannot be known whether the agent got the prompt of turn {track.run.turn_number}."
        )
        return [
            ask(track, ItemKind.DELIVERY, summary, prompt.text or track.assignment.task, prompt.id)
        ]
    if prompt.kind == "correction" and track.settings.interaction != "auto" and not prompt.approved:
        summary = f"A correction is ready for the agent: {headline(prompt.text, 200)}"
        return [ask(track, ItemKind.CORRECTION, summary, prompt.text, prompt.id)]
    if track.awaits_turn:
        return []
    return [e.TurnStarted(track.step_id + 1, track.run.turn_number + 1, prompt, now)]
