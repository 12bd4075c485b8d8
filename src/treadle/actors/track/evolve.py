"""How each event changes a track.

A fold applies facts, and must give an old log the meaning that it had, so a rule that may change
belongs in a decision. The bounds here only limit what the state remembers.
"""

from collections.abc import Callable
from typing import Any, TypeVar, get_args
from zlib import crc32

from msgspec.structs import astuple, replace

from treadle.actors import implied_notifications as implied
from treadle.actors import repair_protocol
from treadle.actors.checks import CheckResult
from treadle.actors.claims import Claim
from treadle.actors.inbox import Action, Item, ItemKind
from treadle.actors.landing_protocol import ItemLanded, SentBack
from treadle.actors.outbox import Notification, OutboxEvent
from treadle.actors.plans import PlanDifferences
from treadle.actors.settings import ITEM_MARK
from treadle.actors.track import events as e
from treadle.actors.track.inbox import KINDS
from treadle.actors.track.item_protocol import ItemDone, ItemSetAside, Worker
from treadle.actors.track.notifications import of_end, of_item
from treadle.actors.track.plan_rules import initial_progress, with_tick
from treadle.actors.track.state import (
    NO_FINDINGS,
    AlternateAgent,
    Attempt,
    Blocked,
    Checking,
    DoTask,
    DraftApproach,
    Ended,
    Findings,
    Finishing,
    Goal,
    ItemInHand,
    Iteration,
    Landing,
    Memory,
    Merge,
    Merges,
    Merging,
    OwnItem,
    Paused,
    Preparing,
    Queued,
    ReadingPlan,
    Ready,
    Rejection,
    RepairCi,
    Repairs,
    Run,
    RunningItems,
    Saving,
    SessionReport,
    SessionView,
    SettingAside,
    StandingBy,
    Track,
    Tries,
    Waiting,
    Working,
    WorkState,
    first_goal,
)
from treadle.actors.track.values import GUARDS, Baseline, Prompt, Purpose, Spent, Violation, Waiver
from treadle.actors.turns import Ending, PromptDelivery
from treadle.text.shorten import clip

# The table from each kind of event to its fold, and the changes that several folds make.


E = TypeVar("E")
Fold = Callable[[Track, E], Track]

_FOLDS: dict[type, Fold[Any]] = {}

READY, AFTER_TURN = Ready(), Ready(after_turn=True)


def evolve(track: Track, event: e.Event) -> Track:
    track = _FOLDS[type(event)](track, event)
    if not track.outbox.unsent or track.outbox.opened:
        return track
    return replace(track, outbox=implied.without_late_retries(track.outbox, track.inbox.ids))


def on(kind: type[E]) -> Callable[[Fold[E]], Fold[E]]:
    return lambda fold: _FOLDS.setdefault(kind, fold)


def with_implied(track: Track, notification: Callable[[], Notification]) -> Track:
    """Only for the events that notified in 0.1.0. Any other notification is `decide`'s to queue."""
    if not implied.apply_to(track.outbox, track.settings):
        return track
    outbox = implied.queued(track.outbox, notification(), track.settings, track.sandboxed_folder)
    return replace(track, outbox=outbox)


def with_run(track: Track, **changes: Any) -> Track:
    return replace(track, run=replace(track.run, **changes))


def with_tries(track: Track, **changes: Any) -> Track:
    tries = replace(track.iteration.tries, **changes)
    return replace(track, iteration=replace(track.iteration, tries=tries))


def with_fresh_tries(track: Track) -> Track:
    return replace(track, iteration=replace(track.iteration, tries=Tries()))


def with_findings(track: Track, **changes: Any) -> Track:
    findings = replace(track.iteration.findings, **changes)
    return replace(track, iteration=replace(track.iteration, findings=findings))


def with_attempt(track: Track, **changes: Any) -> Track:
    assert track.repairs.attempt is not None
    attempt = replace(track.repairs.attempt, **changes)
    return replace(track, repairs=replace(track.repairs, attempt=attempt))


def with_merge(track: Track, **changes: Any) -> Track:
    assert track.merges.current is not None
    current = replace(track.merges.current, **changes)
    return replace(track, merges=replace(track.merges, current=current))


def with_parallel(track: Track, **changes: Any) -> Track:
    return replace(track, parallel=replace(track.parallel, **changes))


def with_each_in_hand(track: Track, change: Callable[[ItemInHand], ItemInHand]) -> Track:
    items = track.parallel.items
    return with_parallel(track, items=tuple(map(change, items))) if items else track


def with_in_hand(track: Track, number: int, **changes: Any) -> Track:
    return with_each_in_hand(
        track, lambda one: replace(one, **changes) if one.number == number else one
    )


def with_own_item(track: Track, **changes: Any) -> Track:
    assert track.item is not None
    return replace(track, item=replace(track.item, **changes))


def with_lessons(track: Track, new: tuple[str, ...]) -> Track:
    lessons = tuple(dict.fromkeys(track.memory.lessons + new))
    lessons = lessons[:MAX_LESSONS] + lessons[MAX_LESSONS:][-MAX_LESSONS:]
    return replace(track, memory=replace(track.memory, lessons=lessons))


def without_notices(track: Track, gone: Callable[[Item], bool]) -> Track:
    notices = tuple(item for item in track.inbox.notices if not gone(item))
    return replace(track, inbox=replace(track.inbox, notices=notices))


def with_session_closing(track: Track) -> Track:
    return replace(track, session=replace(track.session, must_restart=True))


def charged(spent: Spent, seconds: float, tokens: int = 0, cost: float = 0) -> Spent:
    return replace(
        spent, seconds=spent.seconds + seconds, tokens=spent.tokens + tokens, cost=spent.cost + cost
    )


def without_last_correction(track: Track) -> Tries:
    """A correction that the agent never saw is not held against it."""
    tries, rejected = track.iteration.tries, track.iteration.rejected
    if rejected is None:
        return tries
    return replace(
        tries,
        corrections=max(0, tries.corrections - track.counts_corrections(rejected.violation)),
        violated_rules=tuple(
            rule for rule in tries.violated_rules if rule != rejected.violation.rule
        ),
    )


# Starting, halting, resuming and ending.


@on(e.TrackStarted)
def started(track: Track, event: e.TrackStarted) -> Track:
    handover, fork = event.handover, event.assignment.fork
    standing = tuple(
        Prompt(f"p{number}", "person", text, always=True)
        for number, text in enumerate(fork.standing if fork else (), 1)
    )
    track = Track(
        event.assignment,
        event.settings,
        plan=event.plan,
        iteration=Iteration(number=handover.iteration - 1 if handover else 0),
        run=Run(goal=first_goal(event.settings), handover=handover),
        work=WorkState(
            progress=initial_progress(event.plan) if event.plan else None,
            start_tree=fork.start_tree if fork else None,
        ),
        memory=Memory(lessons=fork.lessons if fork else ()),
        standing_prompts=standing,
        prompt_count=len(standing),
    )
    if (brief := event.item) is None:
        return track
    return replace(
        track,
        item=OwnItem(brief, brief.controls),
        iteration=Iteration(number=brief.iteration - 1),
        run=replace(track.run, halt=brief.controls.halt),
        work=WorkState(known=brief.start),
        queue=brief.controls.words,
        standing_prompts=brief.controls.standing,
    )


@on(e.SettingsChanged)
def settings_changed(track: Track, event: e.SettingsChanged) -> Track:
    other_agent = {"agent", "agent_command", "fallback_agent"} & set(event.changed)
    if "plan_first" in event.changed and (track.run.drafting or track.run.goal == DoTask()):
        track = with_run(track, goal=first_goal(event.settings))
    track = with_each_in_hand(
        track, lambda one: replace(one, changed_settings=one.changed_settings.union(event.changed))
    )
    return replace(
        with_run(track, settings_changed=True),
        settings=event.settings,
        model_pinned=track.model_pinned and "model" not in event.changed,
        switched_from=None if other_agent else track.switched_from,
        controls_version=track.controls_version + 1,
    )


@on(e.ModelPinned)
def model_pinned(track: Track, event: e.ModelPinned) -> Track:
    settings = replace(track.settings, model=event.model, effort=event.effort)
    return replace(track, settings=settings, model_pinned=True)


@on(e.AgentSwitched)
def agent_switched(track: Track, event: e.AgentSwitched) -> Track:
    new, switched_from = event.agent, AlternateAgent(track.settings.chosen_agent, event.quota_reset)
    settings = replace(
        track.settings,
        agent=new.name,
        agent_command=new.command,
        model=new.model,
        effort=new.effort,
    )
    return replace(
        track, settings=settings, model_pinned=new.model is not None, switched_from=switched_from
    )


@on(e.HaltRequested)
def halt_requested(track: Track, event: e.HaltRequested) -> Track:
    phase = READY if isinstance(track.phase, Paused | Queued) else track.phase
    run = replace(track.run, halt=event.halt, stop_with=event.conclusion)
    return replace(track, phase=phase, run=run, controls_version=track.controls_version + 1)


@on(e.SlotRequested)
def slot_requested(track: Track, event: e.SlotRequested) -> Track:
    return replace(track, phase=Queued(event.since), step_id=event.step_id)


@on(e.SlotGranted)
def slot_granted(track: Track, event: e.SlotGranted) -> Track:
    return replace(track, phase=READY, run=replace(track.run, has_slot=True))


@on(e.PreparationStarted)
def preparation_started(track: Track, event: e.PreparationStarted) -> Track:
    work = replace(track.work, is_set_up=True)
    return replace(track, phase=Preparing(), step_id=event.step_id, work=work)


@on(e.PreparationFinished)
def preparation_finished(track: Track, event: e.PreparationFinished) -> Track:
    run = replace(track.run, prepared=event.setup is None or event.setup.passed)
    artifacts = tuple(dict.fromkeys(track.work.check_artifacts + event.check_artifacts))
    work = replace(track.work, check_artifacts=artifacts)
    if track.merges.current:
        track = with_merge(track, applied=False)
    return replace(track, phase=READY, run=run, work=work)


@on(e.TeardownFinished)
def teardown_finished(track: Track, event: e.TeardownFinished) -> Track:
    return replace(with_run(track, prepared=False), work=replace(track.work, is_set_up=False))


@on(e.TrackPaused)
def paused(track: Track, event: e.TrackPaused) -> Track:
    run = replace(track.run, halt=None, has_slot=False)
    return replace(with_session_closing(track), phase=Paused(), run=run)


@on(e.TrackResumed)
def resumed(track: Track, event: e.TrackResumed) -> Track:
    phase = READY if track.inactive or isinstance(track.phase, Paused) else track.phase
    if track.inactive:  # `gc` may have removed its worktree meanwhile.
        track = with_fresh_tries(with_run(track, stalls=0, prepared=False))
    return replace(
        with_parallel(with_run(track, halt=None), resumes=track.parallel.resumes + 1),
        phase=phase,
        controls_version=track.controls_version + 1,
        reread_asked=True,
    )


@on(e.TrackRestarted)
def restarted(track: Track, event: e.TrackRestarted) -> Track:
    return next_run(track, first_goal(track.settings))


def next_run(track: Track, goal: Goal) -> Track:
    """What was unfinished is dropped, but for the prompts of people and the items in hand."""
    track = with_each_in_hand(track, lambda one: replace(one, began=-one.report.spent.seconds))
    return replace(
        track,
        phase=READY,
        iteration=Iteration(),
        run=Run(number=track.run.number + 1, goal=goal),
        work=replace(track.work, progress=track.accepted_progress, head=None),
        session=replace(track.session, discarded=True),
        queue=track.user_prompts,
        inbox=replace(track.inbox, question=None, displaced=None),
        remote=replace(track.remote, error=""),
    )


@on(e.OutcomeDecided)
def outcome_decided(track: Track, event: e.OutcomeDecided) -> Track:
    is_due = track.phase == AFTER_TURN and not track.item
    phase = Finishing(event.conclusion, snapshot_due=is_due)
    return replace(with_session_closing(track), phase=phase)


@on(e.LastTreeRecorded)
def last_tree_recorded(track: Track, event: e.LastTreeRecorded) -> Track:
    assert isinstance(track.phase, Finishing)
    phase = replace(track.phase, snapshot_due=False)
    return replace(track, phase=phase, work=replace(track.work, left_tree=event.tree or None))


@on(e.TrackEnded)
def ended(track: Track, event: e.TrackEnded) -> Track:
    """Items that are set aside are freed, so that a resumed track tries them again."""
    if not track.run.repairing:
        track = with_implied(track, lambda: of_end(track, event.conclusion))
    answered = _freed(track.run.blocked, lambda one: one.answer is None)
    notices = tuple(item for item in track.inbox.notices if KINDS[item.kind].outlasts_run)
    return replace(
        track,
        phase=Ended(event.conclusion),
        run=replace(track.run, halt=None, has_slot=False, blocked=answered, failed_alike=()),
        inbox=replace(track.inbox, question=None, displaced=None, notices=notices),
    )


def _freed(blocked: tuple[Blocked, ...], chosen: Callable[[Blocked], bool]) -> tuple[Blocked, ...]:
    """A question is forgotten. A failure is kept for the next try, as if approved without notes."""
    kept = (one for one in blocked if one.failed or not chosen(one))
    return tuple(replace(one, answer="") if chosen(one) else one for one in kept)


# Prompts, turns and waits.


# Every turn is compared with these, and to look a member up in its enum costs as much as `replace`.
_REPLIED, _LIMITED, _WAIT = Ending.REPLIED, Ending.LIMITED, Claim.WAIT
_DELIVERED = PromptDelivery.DELIVERED
_ERRORS = frozenset((Ending.FAILED, Ending.FATAL, Ending.KILLED))
_JUDGED = (Claim.NEXT, Claim.COMPLETE)

MAX_TOLD, MAX_TOLD_LENGTH = 20, 4_000
MAX_LESSONS = 50  # Of the first, and as many of the last.
MAX_REPORTS = 12
MAX_NOTES = 20


def _with_message(work: WorkState, text: str) -> WorkState:
    told = (*work.user_messages, clip(text, MAX_TOLD_LENGTH))
    return replace(work, user_messages=told[-MAX_TOLD:])


@on(e.IterationStarted)
def iteration_started(track: Track, event: e.IterationStarted) -> Track:
    iteration = Iteration(number=event.iteration, open=True, item=event.item, title=event.title)
    if track.item and track.item.controls.dropped:
        iteration = replace(iteration, dropped=True)
    return replace(track, iteration=iteration)


@on(e.Escalated)
def escalated(track: Track, event: e.Escalated) -> Track:
    return replace(
        with_run(track, stalls=0),
        phase=READY,
        iteration=replace(track.iteration, escalated_to=event.agent, tries=Tries(), claim=None),
        session=replace(track.session, discarded=True),
    )


@on(e.SessionOpened)
def session_opened(track: Track, event: e.SessionOpened) -> Track:
    return replace(track, session=SessionView(event.number, discarded=False))


@on(e.SessionDiscarded)
def session_discarded(track: Track, event: e.SessionDiscarded) -> Track:
    if event.fresh_session:
        track = with_tries(track, nudges=0, failures=0, fresh_session=True)
    return replace(track, session=replace(track.session, discarded=True))


@on(e.AgentGone)
def agent_gone(track: Track, event: e.AgentGone) -> Track:
    return replace(track, session=replace(track.session, running=False))


@on(e.PromptQueued)
def prompt_queued(track: Track, event: e.PromptQueued) -> Track:
    prompt = event.prompt
    if prompt.kind == "person":
        track = with_run(with_tries(track, nudges=0, failures=0), stalls=0)
        queue = _people_first(*track.queue, prompt)
    else:  # Treadle only ever has one thing to say, and its latest stands.
        queue = (*track.user_prompts, prompt) if track.queue else (prompt,)
        if prompt.kind == "nudge":
            track = with_tries(track, nudges=track.iteration.tries.nudges + 1)
    if prompt.reviewed_tree:
        track = replace(track, work=replace(track.work, reviewed_tree=prompt.reviewed_tree))
    if prompt.always:
        track = replace(track, standing_prompts=(*track.standing_prompts, prompt))
    return replace(track, queue=queue, prompt_count=track.prompt_count + 1)


@on(e.PromptRequeued)
def prompt_requeued(track: Track, event: e.PromptRequeued) -> Track:
    others = (prompt for prompt in track.queue if prompt.id != event.prompt.id)
    return replace(track, queue=_people_first(event.prompt, *others))


def _people_first(*prompts: Prompt) -> tuple[Prompt, ...]:
    return tuple(sorted(prompts, key=lambda prompt: prompt.kind != "person"))


@on(e.PromptWithdrawn)
def prompt_withdrawn(track: Track, event: e.PromptWithdrawn) -> Track:
    """Treadle takes a prompt off the queue, but only a person ends a standing one."""
    standing = (one for one in track.standing_prompts if one.id != event.id or not event.by)
    queue = (prompt for prompt in track.queue if prompt.id != event.id)
    return replace(track, queue=tuple(queue), standing_prompts=tuple(standing))


@on(e.TurnStarted)
def turn_started(track: Track, event: e.TurnStarted) -> Track:
    iteration, spent, rest = track.iteration, track.run.spent, track.queue[1:]
    if rest:  # Treadle's own prompts answer the previous turn, so this one makes them obsolete.
        if any(prompt.kind == "correction" for prompt in rest):
            iteration = replace(iteration, tries=without_last_correction(track))
        rest = tuple(prompt for prompt in rest if prompt.kind == "person")
    if event.prompt.kind == "person":
        iteration = replace(iteration, user_messages=(*iteration.user_messages, event.prompt.text))
    if event.prompt.kind == "person" and not event.prompt.always:
        track = replace(track, work=_with_message(track.work, event.prompt.text))
    return replace(
        track,
        phase=Working(event.prompt, track.agent, event.since),
        iteration=replace(iteration, rejected=None) if iteration.rejected else iteration,
        run=replace(track.run, spent=replace(spent, turns=spent.turns + 1)),
        session=replace(track.session, step_id=event.step_id, running=True, must_restart=False),
        queue=rest,
        step_id=event.step_id,
    )


@on(e.UsageCounted)
def usage_counted(track: Track, event: e.UsageCounted) -> Track:
    assert isinstance(track.phase, Working)
    counted = replace(track, phase=replace(track.phase, tokens=event.tokens, cost=event.cost))
    over = counted.out_of_tokens or counted.out_of_money
    return replace(counted, controls_version=track.controls_version + 1) if over else counted


@on(e.TurnEnded)
def turn_ended(track: Track, event: e.TurnEnded) -> Track:
    run, iteration, session = track.run, track.iteration, track.session
    delivered, limited = event.delivery is _DELIVERED, event.ending is _LIMITED
    before, work = run.spent, track.work
    spent = Spent(
        before.turns - limited,
        before.tokens + event.tokens,
        before.seconds + event.seconds,
        before.errors + (event.ending in _ERRORS),
        before.cost + event.cost,
        before.free_turns + (limited and delivered),
        before.review_tokens,
        before.review_cost,
    )
    if event.denied:
        run = replace(run, denied=tuple(dict.fromkeys(run.denied + event.denied)))
    claim = event.claim if event.claim in _JUDGED else None
    tries = _tries_after(iteration.tries, event)
    explanation = event.explanation or iteration.explanation
    iteration = replace(
        iteration, tries=tries, claim=claim, explanation=explanation, summary=event.summary
    )
    if event.commit_text:
        iteration = replace(iteration, commit_text=event.commit_text)
    if event.notes:
        iteration = replace(iteration, notes=_latest_notes(iteration.notes + event.notes))
    if event.lessons:
        track = with_lessons(track, event.lessons)
    if work.person_worked and delivered:
        work = replace(work, person_worked=False)
    return replace(
        track,
        phase=AFTER_TURN,
        iteration=iteration,
        work=replace(work, left_tree=None),
        run=replace(run, spent=spent),
        session=replace(
            session,
            knows_task=session.knows_task or delivered,
            running=event.running,
            conversation=event.conversation,
        ),
    )


def _tries_after(tries: Tries, turn: e.TurnEnded) -> Tries:
    if turn.ending is _REPLIED and turn.claim is _WAIT:
        return replace(tries, nudges=0, failures=0, usage_waits=0, waits=tries.waits + 1)
    if turn.ending is _REPLIED:
        is_clear = not (tries.rounds or tries.failures or tries.usage_waits)
        return tries if is_clear else replace(tries, rounds=0, failures=0, usage_waits=0)
    if turn.ending is _LIMITED:
        return replace(tries, usage_waits=tries.usage_waits + 1)
    if turn.ending in _ERRORS:
        return replace(tries, nudges=0, failures=tries.failures + 1)
    return tries


@on(e.WaitStarted)
def wait_started(track: Track, event: e.WaitStarted) -> Track:
    track = with_session_closing(track) if event.reason == "usage_limit" else track
    phase = Waiting(event.reason, event.since, event.until)
    return replace(track, phase=phase, run=replace(track.run, has_slot=False))


@on(e.WaitEnded)
def wait_ended(track: Track, event: e.WaitEnded) -> Track:
    track = without_notices(track, lambda item: item.kind is ItemKind.LONG_WAIT)
    return replace(with_run(track, spent=charged(track.run.spent, event.seconds)), phase=READY)


# Checks and verdicts.


# The longest back-and-forth that is recognised. With `_after_verdict`, it is a storage format: it
# says which denials were still standing when a person granted them.
MAX_DIGESTS = 20
MAX_FAILED = 50


@on(e.RoundStarted)
def round_started(track: Track, event: e.RoundStarted) -> Track:
    phase, last = Checking(track.settings, purpose=event.purpose), track.phase
    iteration = track.iteration
    if type(last) is Checking:  # A later round of one claim, on the same tree.
        phase = replace(phase, unverified=last.unverified)
        if event.purpose in GUARDS:
            track = with_session_closing(track)  # What it left running could write to the tests.
            phase = replace(
                phase, fresh_checkout=last.fresh_checkout and event.purpose is Purpose.GUARD
            )
        elif event.purpose is Purpose.OLD_CODE:
            phase = replace(phase, fresh_checkout=True)
        else:
            phase = replace(phase, tree_ready=True, undelivered=last.undelivered)
    else:
        tries = replace(iteration.tries, rounds=iteration.tries.rounds + 1)
        iteration = replace(iteration, tries=tries)
        if track.run.settings_changed:
            track = with_run(track, settings_changed=False)
    if track.run.latest_results and not track.settings.checks:  # Or no result would replace them.
        track = with_run(track, latest_results=())
    return replace(track, phase=phase, iteration=iteration, step_id=event.step_id)


@on(e.TreeRecorded)
def tree_recorded(track: Track, event: e.TreeRecorded) -> Track:
    phase = replace(
        _round(track),
        tree_ready=True,
        violation=event.violation,
        unverified=event.unverified,
        finding_undelivered=event.finding_undelivered,
    )
    work = replace(
        track.work,
        tree=event.tree,
        left_tree="",
        content_id=event.content_id or event.tree,
        progress_id=(event.only_notes and track.work.progress_id) or event.content_id or event.tree,
        head=event.head,
        progress=event.progress,
        merged_start_tree=event.merged_start_tree,
    )
    findings = Findings(event.edited_tests) if event.edited_tests else NO_FINDINGS
    iteration = replace(track.iteration, claim=event.claim, findings=findings)
    return replace(track, phase=phase, iteration=iteration, work=work)


@on(e.FilesWithheld)
def files_withheld(track: Track, event: e.FilesWithheld) -> Track:
    return replace(track, work=replace(track.work, withheld=track.work.withheld.union(event.paths)))


@on(e.UndeliveredRecorded)
def undelivered_recorded(track: Track, event: e.UndeliveredRecorded) -> Track:
    checking = replace(
        _round(track),
        finding_undelivered=False,
        fresh_checkout=event.fresh_checkout,
        undelivered=event.undelivered,
    )
    unverified = checking.unverified or event.unverified
    if track.item:
        track = with_findings(
            track, undelivered=event.undelivered, pristine=event.pristine, doubt=event.unverified
        )
    needs_setup = bool(
        event.fresh_checkout and track.assignment.worktree and checking.settings.setup
    )
    return replace(track, phase=replace(checking, needs_setup=needs_setup, unverified=unverified))


@on(e.SetupFinished)
def setup_finished(track: Track, event: e.SetupFinished) -> Track:
    if not event.result.passed:
        track = with_run(track, latest_results=(event.result,))
    return replace(track, phase=_round(track).with_result(event.result))


@on(e.OldTestsSwappedIn)
def old_tests_swapped_in(track: Track, event: e.OldTestsSwappedIn) -> Track:
    phase = replace(_round(track), tree_ready=True, changed_files=event.changed_files)
    changed_files = event.changed_files or track.iteration.findings.changed_files
    return replace(with_findings(track, changed_files=changed_files), phase=phase)


@on(e.OldCodeCheckedOut)
def old_code_checked_out(track: Track, event: e.OldCodeCheckedOut) -> Track:
    return replace(track, phase=replace(_round(track), tree_ready=True, new_tests=event.tests))


@on(e.CheckFinished)
def check_finished(track: Track, event: e.CheckFinished) -> Track:
    checking, result, run = _round(track).with_result(event.result), event.result, track.run
    spent = run.spent
    if not result.reused:
        spent = charged(spent, result.seconds, result.tokens, result.cost)
    match checking.purpose:
        case Purpose.CLAIM if not (result.passed or result.is_due_alone):
            failed = (*run.recent_failures, (track.work.content_id, result.name))[-MAX_FAILED:]
            run = replace(run, latest_results=checking.results, recent_failures=failed)
        case Purpose.BASELINE | Purpose.CLAIM:
            run = replace(run, latest_results=checking.results)
        case Purpose.GUARD:
            track = with_findings(track, with_old_tests=checking.results)
        case Purpose.RECENT_GUARD:
            track = with_findings(track, with_accepted_tests=checking.results)
        case Purpose.OLD_CODE:
            track = with_findings(track, on_old_code=checking.results)
        case Purpose.REVIEW:
            track, run = with_findings(track, review=result), replace(run, review=result)
            spent = _on_review(spent, result.tokens, result.cost)
    return replace(track, phase=checking, run=replace(run, spent=spent))


@on(e.CheckInterrupted)
def check_interrupted(track: Track, event: e.CheckInterrupted) -> Track:
    spent = charged(track.run.spent, event.seconds, event.tokens, event.cost)
    phase = replace(_round(track), interrupted=True, quota_reset=event.quota_reset)
    if phase.purpose is Purpose.REVIEW:
        spent = _on_review(spent, event.tokens, event.cost)
    return replace(with_run(track, spent=spent), phase=phase)


def _on_review(spent: Spent, tokens: int, cost: float) -> Spent:
    return replace(
        spent, review_tokens=spent.review_tokens + tokens, review_cost=spent.review_cost + cost
    )


@on(e.RoundFinished)
def round_finished(track: Track, event: e.RoundFinished) -> Track:
    work = track.work
    if event.without_artifacts:
        identity = event.without_artifacts if work.content_id == work.tree else work.content_id
        progress_id = identity if work.progress_id == work.content_id else work.progress_id
        work = replace(
            work, tree=event.without_artifacts, content_id=identity, progress_id=progress_id
        )
    if event.check_artifacts:
        work = replace(work, check_artifacts=work.check_artifacts + event.check_artifacts)
    if track.iteration.findings.pristine and event.tree != work.tree:
        track = with_findings(track, pristine=False)
    if work.known:  # It serves once, or a check that had failed could never be tried again.
        work = replace(work, known=None)
    phase = replace(_round(track), tree_after=event.tree, changed_meanwhile=event.changed)
    return replace(track, phase=phase, work=work)


@on(e.RoundVoided)
def round_voided(track: Track, event: e.RoundVoided) -> Track:
    return replace(track, phase=READY)


@on(e.BaselineRecorded)
def baseline_recorded(track: Track, event: e.BaselineRecorded) -> Track:
    run, work = track.run, track.work
    if track.settings.parallel:
        track = with_parallel(track, checks=track.settings.checks)
    if run.repairing and track.repairs.attempt:
        track = with_attempt(
            track, reproduced=not all(result.passed for result in run.latest_results)
        )
    if run.baseline_stale:
        baseline = Baseline(event.tree, run.latest_results, track.accepted_progress)
        track = with_run(track, baseline=baseline, baseline_stale=False)
        return replace(track, phase=READY, work=replace(work, accepted_results=run.latest_results))
    if work.start_tree is None:
        work = replace(work, first_results=(), accepted_results=(), waiver=None)
    inherited = run.handover.progress if run.handover else None
    baseline = Baseline(event.tree, run.latest_results, inherited or work.progress)
    return replace(
        track,
        phase=Saving(event.tree),
        iteration=replace(track.iteration, claim=None),
        run=_after_verdict(run, work, baseline),
        work=replace(
            work,
            start_tree=work.start_tree or event.tree,
            start_commit=work.start_commit if work.start_tree else work.head,
            first_results=_with_new_checks(work.first_results, run.latest_results),
            accepted_results=_with_new_checks(work.accepted_results, run.latest_results),
        ),
    )


def _with_new_checks(
    known: tuple[CheckResult, ...], latest: tuple[CheckResult, ...]
) -> tuple[CheckResult, ...]:
    names = {result.name for result in known}
    return (*known, *(result for result in latest if result.name not in names))


@on(e.BaselineDropped)
def baseline_dropped(track: Track, event: e.BaselineDropped) -> Track:
    if not track.assignment.fork and track.run.number == 1:
        track = replace(track, work=replace(track.work, start_tree=None))
    return with_fresh_tries(with_run(track, baseline=None, prepared=False, recent_digests=()))


@on(e.ClaimAccepted)
def claim_accepted(track: Track, event: e.ClaimAccepted) -> Track:
    run, work, iteration, memory = track.run, track.work, track.iteration, track.memory
    baseline = Baseline(event.tree, run.latest_results, work.progress)
    if run.failed_alike:
        run = replace(run, failed_alike=())
    if iteration.summary and not run.repairing:
        memory = replace(memory, accepted=(*memory.accepted, _report(track))[-MAX_REPORTS:])
    if iteration.notes:
        memory = replace(memory, notes=_latest_notes(memory.notes + iteration.notes))
    if track.item:
        summary = track.item.summary or iteration.summary
        text = track.item.commit_text or iteration.commit_text
        track = with_own_item(
            track, accepted=True, checks=track.settings.checks, summary=summary, commit_text=text
        )
    return replace(
        track,
        phase=Saving(event.tree, event.claim, event.unverified),
        iteration=replace(iteration, claim=None, user_messages=(), open=False),
        run=_after_verdict(run, work, baseline),
        work=replace(work, accepted_results=run.latest_results),
        memory=memory,
        session=replace(track.session, discarded=True),
    )


@on(e.ClaimRejected)
def claim_rejected(track: Track, event: e.ClaimRejected) -> Track:
    tries = track.iteration.tries
    tries = replace(
        tries,
        corrections=tries.corrections + track.counts_corrections(event.violation),
        failed_reviews=tries.failed_reviews + (event.violation.rule == "review"),
        violated_rules=tuple(dict.fromkeys((*tries.violated_rules, event.violation.rule))),
    )
    rejected = Rejection(event.claim, event.violation) if event.claim else None
    iteration = replace(track.iteration, tries=tries, claim=None, rejected=rejected)
    run = _after_verdict(track.run, track.work, track.run.baseline)
    reports = track.memory.rejected
    if event.claim and not track.run.repairing:
        reports += (_report(track, event.violation.reason),)
    memory = replace(track.memory, rejected=tuple(dict.fromkeys(reports))[-MAX_REPORTS:])
    return replace(track, phase=READY, iteration=iteration, run=run, memory=memory)


def _latest_notes(notes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(notes))[-MAX_NOTES:]


def _report(track: Track, rejection: str = "") -> SessionReport:
    iteration = track.iteration
    return SessionReport(
        track.run.number, iteration.number, iteration.title, iteration.summary, rejection
    )


@on(e.ClaimHeld)
def claim_held(track: Track, event: e.ClaimHeld) -> Track:
    return replace(track, phase=READY)


@on(e.ChangesWaived)
def changes_waived(track: Track, event: e.ChangesWaived) -> Track:
    return replace(track, work=replace(track.work, waiver=event.waiver))


@on(e.ClaimReopened)
def claim_reopened(track: Track, event: e.ClaimReopened) -> Track:
    rejected, tries = track.iteration.rejected, replace(without_last_correction(track), rounds=0)
    assert rejected is not None
    iteration = replace(track.iteration, tries=tries, claim=rejected.claim, rejected=None)
    return replace(with_run(track, stalls=0), iteration=iteration)


@on(e.RecoveryOffered)
def recovery_offered(track: Track, event: e.RecoveryOffered) -> Track:
    track = with_tries(track, nudges=0, corrections=0)
    return replace(with_run(track, recovery_tried=True, stalls=0), phase=READY)


@on(e.SaveRecorded)
def save_recorded(track: Track, event: e.SaveRecorded) -> Track:
    """After each iteration a track goes to the back of the daemon's queue, so none is starved."""
    assert isinstance(track.phase, Saving)
    run, has_slot = track.run, track.run.has_slot and not track.phase.claim
    if has_slot != run.has_slot or event.diff_lines != run.diff_lines:
        run = replace(run, has_slot=has_slot, diff_lines=event.diff_lines)
    if track.phase.claim and track.current_merge:
        track = replace(track, merges=replace(track.merges, current=None))
    return replace(track, phase=READY, run=run)


def _round(track: Track) -> Checking:
    assert isinstance(track.phase, Checking)
    return track.phase


def _after_verdict(run: Run, work: WorkState, baseline: Baseline | None) -> Run:
    """Note where the work stands, and whether it has stood there before."""
    seen = f"{work.progress_id} {work.progress.ticks if work.progress else ''}"
    for result in run.latest_results:
        seen += f" {result.passed}{result.fingerprint}"
    mark = crc32(seen.encode())
    stalls = run.stalls + 1 if mark in run.recent_digests else 0
    marks, denied = (*run.recent_digests, mark)[-MAX_DIGESTS:], run.denied if stalls else ()
    run = _with_draft(run, "")
    return replace(run, baseline=baseline, recent_digests=marks, stalls=stalls, denied=denied)


# Merges.


@on(e.MergeRequested)
def merge_requested(track: Track, event: e.MergeRequested) -> Track:
    wanted = Merge(event.commit, event.branch, reason=event.reason)
    return replace(track, merges=replace(track.merges, wanted=wanted))


@on(e.MergeStarted)
def merge_started(track: Track, event: e.MergeStarted) -> Track:
    """The agent hears of the merge in its briefing, so it needs a fresh session."""
    old = track.merges
    return replace(
        track,
        phase=Merging(),
        session=replace(track.session, discarded=True),
        step_id=event.step_id,
        merges=old if old.current else Merges(None, old.wanted, old.latest_commit),
    )


@on(e.MergeApplied)
def merge_applied(track: Track, event: e.MergeApplied) -> Track:
    track = with_merge(track, onto=event.onto, conflicts=event.conflicts, applied=True)
    assert track.merges.current is not None
    merges = replace(track.merges, latest_commit=track.merges.current.commit)
    if onto := track.merges.current.checked:  # From here on, an item answers for what it adds.
        first = {"first_results": onto.results, "accepted_results": onto.results}
        work = replace(track.work, start_tree=onto.tree, merged_start_tree=None, **first)
        track = with_run(replace(track, work=work), baseline=Baseline(onto.tree, onto.results))
    return replace(with_run(track, stalls=0), phase=READY, merges=merges)


# Approaches and inbox items.


def _with_draft(run: Run, draft: str, checked: int = 0) -> Run:
    """A person may have turned `--plan-first` off meanwhile."""
    if type(run.goal) is not DraftApproach:
        return run
    return replace(run, goal=DraftApproach(draft, run.goal.drafts + checked))


@on(e.ApproachDrafted)
def approach_drafted(track: Track, event: e.ApproachDrafted) -> Track:
    return replace(track, run=_with_draft(track.run, event.text))


@on(e.DraftChecked)
def draft_checked(track: Track, event: e.DraftChecked) -> Track:
    return replace(track, phase=READY, run=_with_draft(track.run, "", checked=1))


@on(e.ApproachApproved)
def approach_approved(track: Track, event: e.ApproachApproved) -> Track:
    track = with_fresh_tries(with_run(track, goal=DoTask(event.text, track.run.spent), stalls=0))
    return replace(track, session=replace(track.session, discarded=True))


@on(e.PersonAsked)
def person_asked(track: Track, event: e.PersonAsked) -> Track:
    old = track.inbox
    displaced = old.displaced if old.fault else old.question
    inbox = replace(old, question=event.item, displaced=displaced, item_count=old.item_count + 1)
    track = track if event.item.kind is ItemKind.PERMISSION else with_session_closing(track)
    has_slot = track.run.has_slot and not isinstance(track.phase, Ready)
    phase = READY if isinstance(track.phase, Ready) else track.phase
    track = replace(with_run(track, has_slot=has_slot), inbox=inbox, phase=phase)
    return with_implied(track, lambda: of_item(track, event.item))


@on(e.PersonNotified)
def person_notified(track: Track, event: e.PersonNotified) -> Track:
    old = track.inbox
    inbox = replace(old, notices=(*old.notices, event.item), item_count=old.item_count + 1)
    track = replace(track, inbox=inbox)
    return with_implied(track, lambda: of_item(track, event.item))


@on(e.PermissionAsked)
def permission_asked(track: Track, event: e.PermissionAsked) -> Track:
    assert isinstance(track.phase, Working)
    phase = replace(track.phase, pending_permission=(event.request, event.since))
    return replace(track, phase=phase, controls_version=track.controls_version + 1)


@on(e.PermissionAnswered)
def permission_answered(track: Track, event: e.PermissionAnswered) -> Track:
    turn = track.phase
    assert isinstance(turn, Working)
    assert turn.pending_permission is not None
    answers = (*turn.answers, (turn.pending_permission[0], event.allowed))
    phase = replace(turn, pending_permission=None, answers=answers, waited=event.waited)
    return replace(track, phase=phase, controls_version=track.controls_version + 1)


@on(e.DenialsSettled)
def denials_settled(track: Track, event: e.DenialsSettled) -> Track:
    granted = track.run.granted + (track.run.denied if event.granted else ())
    return with_tries(with_run(track, granted=granted, denied=()), corrections=0)


@on(e.PersonAttached)
def person_attached(track: Track, event: e.PersonAttached) -> Track:
    track = with_run(track, stalls=0)
    return replace(track, work=replace(track.work, person_worked=True))


# A plan's items.


@on(e.PlanItemBlocked)
def plan_item_blocked(track: Track, event: e.PlanItemBlocked) -> Track:
    phase = SettingAside(
        event.key, event.title, event.summary, event.question, event.cause, event.signature
    )
    if event.cause != "blocked":
        iteration = replace(track.iteration, claim=None, rejected=None)
        track = replace(with_run(track, stalls=0), iteration=iteration, queue=track.user_prompts)
    return replace(track, phase=phase, session=replace(track.session, discarded=True))


@on(e.WorkSetAside)
def work_set_aside(track: Track, event: e.WorkSetAside) -> Track:
    item, run, work = track.phase, track.run, track.work
    assert isinstance(item, SettingAside)
    baseline = run.baseline
    assert baseline is not None
    base, left, failed = baseline.tree, event.edits_left, item.cause == "failed"
    iteration = replace(track.iteration, open=False)
    if track.item:
        why = item.cause, item.summary, item.question, item.signature
        track = with_own_item(track, end=ItemSetAside(*why, base, event.ref, event.edited))
        return replace(track, phase=READY, iteration=iteration)
    if item.cause == "dropped":
        run = replace(run, blocked=tuple(one for one in run.blocked if one.key != item.key))
    else:
        where = (base, event.ref, event.inbox_id)
        blocked = Blocked(item.key, item.title, item.question, *where, None, left, failed)
        run = _with_blocked(run, blocked, item.signature)
    if item.cause != "blocked" and not left:
        work = replace(work, tree=base, content_id=base, progress=baseline.progress)
        run = replace(run, latest_results=baseline.results)
    stale = left or bool(track.iteration.plan_edits)
    run = replace(run, baseline_stale=stale, has_slot=False)
    return replace(track, phase=READY, iteration=iteration, run=run, work=work)


def _with_blocked(run: Run, item: Blocked, signature: str) -> Run:
    run = replace(run, blocked=(*(one for one in run.blocked if one.key != item.key), item))
    if not item.failed:
        return run
    alike = run.failed_alike if signature == run.failure_signature else ()
    return replace(run, failed_alike=(*alike, item.key), failure_signature=signature)


@on(e.PlanItemSkipped)
def plan_item_skipped(track: Track, event: e.PlanItemSkipped) -> Track:
    assert track.plan is not None
    plan = replace(track.plan, skipped=(*track.plan.skipped, event.key))
    if event.in_hand:
        iteration = replace(track.iteration, dropped=True)
        track = replace(track, iteration=iteration, controls_version=track.controls_version + 1)
    return replace(with_run(track, stalls=0), plan=plan)


@on(e.PlanNoted)
def plan_noted(track: Track, event: e.PlanNoted) -> Track:
    return replace(track, plan_as_agent_left_it=event.differences, reread_asked=False)


@on(e.PlanRereadStarted)
def plan_reread_started(track: Track, event: e.PlanRereadStarted) -> Track:
    return replace(track, phase=ReadingPlan(), step_id=event.step_id)


@on(e.PlanReread)
def plan_reread(track: Track, event: e.PlanReread) -> Track:
    return replace(
        track,
        phase=READY,
        plan_as_agent_left_it=None if event.readable else track.plan_as_agent_left_it,
    )


@on(e.PlanAdopted)
def plan_adopted(track: Track, event: e.PlanAdopted) -> Track:
    """Mid-iteration, the files have work that has no verdict, so they are no baseline."""
    run, iteration, before = track.run, track.iteration, track.accepted_progress
    assert before is not None
    progress = replace(initial_progress(event.plan), bundle_state=before.bundle_state)
    if run.baseline:
        stale = run.baseline_stale or not iteration.open
        run = replace(run, baseline=replace(run.baseline, progress=progress), baseline_stale=stale)
    if iteration.open:
        dropped = iteration.dropped or event.drops_item
        iteration = replace(iteration, plan_edits=event.summary, dropped=dropped)
    return replace(
        track,
        plan=event.plan,
        iteration=iteration,
        run=replace(run, stalls=0, handover=None),
        work=replace(_with_message(track.work, event.summary), progress=progress),
        session=replace(track.session, discarded=True),
    )


@on(e.PlanItemUnblocked)
def plan_item_unblocked(track: Track, event: e.PlanItemUnblocked) -> Track:
    blocked = (
        replace(one, answer=event.answer) if one.inbox_id == event.inbox_id else one
        for one in track.run.blocked
    )
    return with_run(track, blocked=tuple(blocked))


# Items in parallel: the whole.


@on(e.ItemsOpened)
def items_opened(track: Track, event: e.ItemsOpened) -> Track:
    phase = RunningItems("running" if event.to_halt else "opening")
    return replace(track, phase=phase, step_id=event.step_id)


@on(e.ItemsBaseRecorded)
def items_base_recorded(track: Track, event: e.ItemsBaseRecorded) -> Track:
    return replace(with_parallel(track, tip=event.commit), phase=RunningItems("running"))


@on(e.ItemStarted)
def item_started(track: Track, event: e.ItemStarted) -> Track:
    """It takes the worktree that has been idle for the shortest time, or else a new one."""
    old, whole, suffix = track.parallel, track.assignment, f"{ITEM_MARK}{event.number}"
    previous = old.idle_workers[-1] if old.idle_workers else None
    workspace = previous.workspace if previous else f"{whole.workspace}.worker-{old.workers + 1}"
    branch = f"{whole.branch}{suffix}-{whole.id[-4:]}"
    worker = Worker(workspace, f"{whole.name}{suffix}", branch, old.tip)
    which = event.number, event.iteration, event.key, event.name, event.title
    new = ItemInHand(*which, worker, previous, track.run.spent.seconds, event.controls)
    return with_parallel(
        replace(track, iteration=Iteration(number=event.iteration)),
        items=(*old.items, new),
        idle_workers=old.idle_workers[:-1],
        count=event.number,
        workers=old.workers + (previous is None),
    )


@on(e.ItemSteered)
def item_steered(track: Track, event: e.ItemSteered) -> Track:
    return with_in_hand(track, event.number, controls=event.controls)


@on(e.ItemReported)
def item_reported(track: Track, event: e.ItemReported) -> Track:
    one, report, spent = track.parallel.numbered(event.number), event.report, track.run.spent
    figures = zip(astuple(spent), astuple(report.spent), astuple(one.report.spent), strict=True)
    more = Spent(*(total + now - before for total, now, before in figures))
    seconds = max(spent.seconds, one.began + report.spent.seconds)
    track = with_run(track, spent=replace(more, seconds=seconds))
    if report.lessons != one.report.lessons:
        track = with_lessons(track, report.lessons)
    return with_in_hand(track, one.number, report=report, reports=one.reports + 1)


@on(e.PromptPassedOn)
def prompt_passed_on(track: Track, event: e.PromptPassedOn) -> Track:
    [prompt] = (one for one in track.queue if one.id == event.id)
    work = track.work if prompt.always else _with_message(track.work, prompt.text)
    return replace(track, queue=tuple(one for one in track.queue if one is not prompt), work=work)


@on(e.ItemFinished)
def item_finished(track: Track, event: e.ItemFinished) -> Track:
    old, one = track.parallel, track.parallel.numbered(event.number)
    track = with_parallel(
        track,
        items=tuple(other for other in old.items if other is not one),
        idle_workers=old.idle_workers + (one.worker,) * one.report.frees_worker,
    )
    match one.report.end:
        case ItemDone() as done:
            return _with_landing(_with_item_done(track, one, done), done.landed)
        case ItemSetAside(cause, summary, question, signature, base, ref) if event.inbox_id:
            failed, memory = cause == "failed", track.memory
            blocked = Blocked(
                one.key, one.title, question, base, ref, event.inbox_id, failed=failed
            )
            tried = (SessionReport(track.run.number, one.iteration, one.title, "", summary),)
            memory = replace(memory, rejected=(memory.rejected + tried * failed)[-MAX_REPORTS:])
            return replace(track, run=_with_blocked(track.run, blocked, signature), memory=memory)
    return track


def _with_item_done(track: Track, one: ItemInHand, done: ItemDone) -> Track:
    plan, baseline, memory, waiver = track.plan, track.run.baseline, track.memory, track.work.waiver
    assert plan is not None
    assert track.accepted_progress is not None
    progress = with_tick(plan, track.accepted_progress, one.key)
    said = (SessionReport(track.run.number, one.iteration, one.title, done.summary),)
    accepted = (memory.accepted + said * bool(done.summary))[-MAX_REPORTS:]
    if done.waiver:
        waiver = Waiver(done.waiver.reason, (waiver.names if waiver else ()) + done.waiver.names)
    track = with_run(
        track, baseline=baseline and replace(baseline, progress=progress), failed_alike=()
    )
    return replace(
        with_parallel(track, unclaimed=True, doubt=track.parallel.doubt or done.doubt),
        work=replace(track.work, progress=progress, waiver=waiver),
        memory=replace(memory, accepted=accepted, notes=_latest_notes(memory.notes + done.notes)),
    )


def _with_landing(track: Track, landed: ItemLanded) -> Track:
    if landed.position < track.parallel.position:
        return track
    checked, tree = landed.checked, landed.checked.tree
    baseline = Baseline(tree, checked.results, track.accepted_progress)
    work = replace(
        track.work,
        tree=tree,
        content_id=tree,
        progress_id=tree,
        head=landed.commit,
        accepted_results=checked.results,
        known=checked if landed.pristine else None,
    )
    track = with_run(replace(track, work=work), baseline=baseline, latest_results=checked.results)
    return with_parallel(track, tip=landed.commit, checks=checked.checks, position=landed.position)


@on(e.ItemsRested)
def items_rested(track: Track, event: e.ItemsRested) -> Track:
    return replace(track, phase=RunningItems("closing"))


@on(e.ItemsClosed)
def items_closed(track: Track, event: e.ItemsClosed) -> Track:
    track = with_parallel(with_run(track, has_slot=False), idle_workers=())
    return replace(track, phase=READY)


@on(e.PlanClaimed)
def plan_claimed(track: Track, event: e.PlanClaimed) -> Track:
    iteration = Iteration(number=max(1, track.iteration.number), open=True, claim=Claim.COMPLETE)
    return replace(with_parallel(track, unclaimed=False), iteration=iteration)


# Items in parallel: an item's track.


@on(e.ControlsReceived)
def controls_received(track: Track, event: e.ControlsReceived) -> Track:
    controls = event.controls
    return replace(
        with_own_item(with_session_closing(track) if controls.held else track, controls=controls),
        iteration=replace(track.iteration, dropped=controls.dropped),
        standing_prompts=controls.standing,
        controls_version=track.controls_version + 1,
    )


@on(e.LandingRequested)
def landing_requested(track: Track, event: e.LandingRequested) -> Track:
    return replace(track, phase=Landing(), step_id=event.step_id)


@on(e.LandingFinished)
def landing_finished(track: Track, event: e.LandingFinished) -> Track:
    assert track.item is not None
    item, spent = track.item, charged(track.run.spent, *astuple(event.spent))
    track = replace(with_run(track, spent=spent), phase=READY)
    match event.end:
        case ItemLanded() as landed:
            caveats = track.work.waiver, track.iteration.findings.doubt
            end = ItemDone(landed, item.summary, track.memory.notes, *caveats)
            return with_own_item(track, accepted=False, end=end)
        case SentBack(reason, onto, checked):
            rejected = e.ClaimRejected(Claim.NEXT, track.work.tree, Violation("merge", reason))
            track = claim_rejected(item_reopened(track, e.ItemReopened()), rejected)
            branch = track.assignment.worktree and track.assignment.worktree.base_branch
            wanted = Merge(onto, branch or "", checked=checked) if onto != track.item_base else None
            return replace(track, merges=replace(track.merges, wanted=wanted))
    return track


@on(e.ItemReopened)
def item_reopened(track: Track, event: e.ItemReopened) -> Track:
    """All its work is judged again, and is set aside as one if it comes to that."""
    work = track.work
    assert work.start_tree is not None
    track = with_run(track, baseline=Baseline(work.start_tree, work.first_results))
    return replace(
        with_own_item(track, accepted=False),
        iteration=replace(track.iteration, open=True),
        work=replace(work, accepted_results=work.first_results),
    )


# The outbox, and settled items.


def outbox_changed(track: Track, event: OutboxEvent) -> Track:
    return replace(track, outbox=track.outbox.evolve(event))


for kind in get_args(OutboxEvent):
    on(kind)(outbox_changed)


@on(e.ItemSettled)
def item_settled(track: Track, event: e.ItemSettled) -> Track:
    inbox, question = track.inbox, track.inbox.question
    if question is None or question.id != event.id:
        return notice_settled(track, event)
    if question.kind is ItemKind.USAGE_LIMIT:  # A person may have topped up either agent.
        switched_from = track.switched_from and replace(track.switched_from, free_at=0)
        track = replace(with_tries(track, usage_waits=0), switched_from=switched_from)
    if question.kind is ItemKind.REPEATED_FAILURE:
        track = with_run(track, failed_alike=(), baseline_stale=True)
    if KINDS[question.kind].holds_claim and event.action is Action.ANSWER:  # It is sent back.
        track = replace(track, iteration=replace(track.iteration, claim=None))
    return replace(track, inbox=replace(inbox, question=inbox.displaced, displaced=None))


def notice_settled(track: Track, event: e.ItemSettled) -> Track:
    """A blocked item that is rejected can get no answer, so it is tried again if work goes on."""
    if event.action is Action.REJECT:
        blocked = _freed(track.run.blocked, lambda one: one.inbox_id == event.id)
        track = with_run(track, blocked=blocked)
    return without_notices(track, lambda item: item.id == event.id)


# Moving to another workspace, and what is kept on the remote for that.


UNKNOWN_PLAN = PlanDifferences(readable=False)
"""Nothing that differs after a move is taken for a person's edit."""

_BEFORE_WORK = (Queued, Preparing, ReadingPlan, Merging, RunningItems)


@on(e.TrackMoved)
def moved(track: Track, event: e.TrackMoved) -> Track:
    """`work` stays what the latest round saw, since an open question may be about that.

    Items in hand are left behind with their worktrees, and will begin again.
    """
    track = with_parallel(track, items=(), idle_workers=())
    return replace(
        with_run(track, prepared=False, has_slot=False),
        assignment=event.assignment,
        phase=READY if isinstance(track.phase, _BEFORE_WORK) else track.phase,
        plan_as_agent_left_it=track.plan and UNKNOWN_PLAN,
        session=replace(track.session, discarded=True, running=False),
    )


@on(e.RepositoryMoved)
def repository_moved(track: Track, event: e.RepositoryMoved) -> Track:
    return replace(track, assignment=event.assignment)


@on(e.IterationAbandoned)
def iteration_abandoned(track: Track, event: e.IterationAbandoned) -> Track:
    """The iteration keeps its number, and all that it spent stays spent."""
    pushed, baseline, work = track.remote.checkpoint, track.run.baseline, track.work
    baseline = baseline if pushed and baseline and baseline.tree == pushed.tree else None
    origin = work.start_tree if pushed else None
    return replace(
        track,
        phase=READY if isinstance(track.phase, Saving | SettingAside) else track.phase,
        iteration=replace(track.iteration, tries=Tries(), claim=None, rejected=None),
        run=replace(_with_draft(track.run, ""), baseline=baseline, recent_digests=(), stalls=0),
        work=replace(
            work, progress=track.accepted_progress, start_tree=origin, merged_start_tree=None
        ),
        queue=track.user_prompts,
    )


@on(e.CheckpointStarted)
def checkpoint_started(track: Track, event: e.CheckpointStarted) -> Track:
    phase = Saving(event.tree, event.claim, event.unverified, awaiting_push=True)
    return replace(with_session_closing(track), phase=phase)


@on(e.CheckpointPushed)
def checkpoint_pushed(track: Track, event: e.CheckpointPushed) -> Track:
    return replace(track, remote=replace(track.remote, checkpoint=event.checkpoint))


@on(e.RemoteTaskRequested)
def remote_task_requested(track: Track, event: e.RemoteTaskRequested) -> Track:
    remote = replace(track.remote, task=event.remote_task, tasks=track.remote.tasks + 1)
    return replace(track, remote=remote)


@on(e.RemoteTaskFinished)
def remote_task_finished(track: Track, event: e.RemoteTaskFinished) -> Track:
    return replace(track, remote=replace(track.remote, task=None, error=event.error))


# A pull request, and removal.


@on(e.PullRequested)
def pull_requested(track: Track, event: e.PullRequested) -> Track:
    if isinstance(track.phase, Finishing):
        track = replace(track, phase=replace(track.phase, pull_requested=True))
    track = remote_task_requested(track, e.RemoteTaskRequested("pull_request"))
    return replace(track, remote=replace(track.remote, pull_terms=event.terms))


@on(e.PullPublished)
def pull_published(track: Track, event: e.PullPublished) -> Track:
    return replace(track, remote=replace(track.remote, pull=event.pull or track.remote.pull))


@on(e.TrackRemoved)
def removed(track: Track, event: e.TrackRemoved) -> Track:
    return replace(without_notices(track, lambda _: True), removed=True)


# CI repair.


MAX_HISTORY = 50  # Superseded attempts are free, so nothing else bounds their number.


@on(e.TrackStoodBy)
def track_stood_by(track: Track, event: e.TrackStoodBy) -> Track:
    return replace(track, phase=StandingBy())


@on(e.RepairEnabled)
def repair_enabled(track: Track, event: e.RepairEnabled) -> Track:
    old = track.repairs
    return replace(track, repairs=Repairs(event.policy, old.times_enabled + 1, old.number))


@on(e.RepairDisabled)
def repair_disabled(track: Track, event: e.RepairDisabled) -> Track:
    track = without_notices(track, lambda item: item.kind is ItemKind.ACCESS)
    return replace(track, repairs=replace(track.repairs, disabled=(event.result, event.summary)))


@on(e.ConflictSeen)
def conflict_seen(track: Track, event: e.ConflictSeen) -> Track:
    return replace(track, repairs=replace(track.repairs, conflicted_sha=event.sha))


@on(e.AttemptOpened)
def attempt_opened(track: Track, event: e.AttemptOpened) -> Track:
    attempt = Attempt(event.number, event.sha, event.failures)
    return replace(track, repairs=replace(track.repairs, number=event.number, attempt=attempt))


@on(e.RepairAsked)
def repair_asked(track: Track, event: e.RepairAsked) -> Track:
    track = with_attempt(track, step=event.step, request=event.request, answer=None)
    return track if isinstance(event.request, repair_protocol.Work) else _back_to_task(track)


@on(e.RepairAnswered)
def repair_answered(track: Track, event: e.RepairAnswered) -> Track:
    return with_attempt(track, answer=event.answer)


@on(e.RepairRunStarted)
def repair_run_started(track: Track, event: e.RepairRunStarted) -> Track:
    """The loop begins again with its limits reset, and the red commit is what it starts from."""
    track = next_run(with_attempt(track, dispatched=True), RepairCi(event.evidence))
    return replace(
        track, work=replace(track.work, start_tree=None, merged_start_tree=None, user_messages=())
    )


@on(e.AttemptClosed)
def attempt_closed(track: Track, event: e.AttemptClosed) -> Track:
    old, attempt = track.repairs, track.repairs.attempt
    assert attempt is not None
    line = f"{attempt.number}. {attempt.sha[:8]}: {event.result.words}. {event.summary}"
    hopeless = event.result is repair_protocol.Result.UNREPAIRABLE
    tried = event.charged or not (hopeless or event.result is repair_protocol.Result.SUPERSEDED)
    repairs = replace(
        old,
        attempt=None,
        used=old.used + event.charged,
        seen=(*old.seen, attempt.sha) if tried else old.seen,
        unfixable_sha=attempt.sha if hopeless else None,
        history=(*old.history, line)[-MAX_HISTORY:],
        latest=event.result,
    )
    return replace(_back_to_task(track), repairs=repairs)


def _back_to_task(track: Track) -> Track:
    return with_run(track, goal=first_goal(track.settings)) if track.run.repairing else track
