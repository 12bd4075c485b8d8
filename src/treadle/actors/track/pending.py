"""What ought to be happening for a track. Its turns and checks come one after another.

`app/effects` performs each effect. Its result is one of `messages`, and `decide` records an event.
A key is a stored message id and may name a spool folder, so its spelling can never change.

    PrepareWorktree      Prepared          PreparationFinished
    ReadPlan             PlanRead          PlanNoted, or PlanReread and PlanAdopted
    MergeCommit          Merged            MergeApplied
    TakeSnapshot         Snapshot          TreeRecorded
    FindUndelivered      UndeliveredFound  UndeliveredRecorded
    SwapTests            TestsSwapped      OldTestsSwappedIn
    RunCheck             Checked           CheckFinished, CheckInterrupted or SetupFinished
    SnapshotAfterChecks  AfterChecks       RoundFinished
    RestoreTests         AfterChecks       RoundFinished
    CheckOutOldCode      OldCodeReady      OldCodeCheckedOut
    DiscardCheckout      AfterChecks       RoundFinished
    SaveWork             WorkSaved         SaveRecorded
    SetAside             EditsSetAside     WorkSetAside
    RecordLastTree       LastTree          LastTreeRecorded
    TearDown             TornDown          TeardownFinished
    OpenPull             PullOpened        PullPublished

`item_effects` has those of a plan whose items run in parallel.
"""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from treadle.actors.agent import Agent
from treadle.actors.checks import Check, CheckResult, Command, Hook
from treadle.actors.claims import Claim
from treadle.actors.commit_messages import SUBJECT_LENGTH, CommitText, message
from treadle.actors.counting import Comparison
from treadle.actors.plans import Plan
from treadle.actors.settings import Assignment, Settings
from treadle.actors.track import evidence, item_effects, plan_rules, prompts, repairs, rounds
from treadle.actors.track.item_protocol import Worker
from treadle.actors.track.limits import OLD_CODE_SECONDS, OLD_CODE_TIME_FACTOR
from treadle.actors.track.state import (
    Checking,
    Finishing,
    Landing,
    Merge,
    Merging,
    Preparing,
    Queued,
    ReadingPlan,
    RunningItems,
    Saving,
    SettingAside,
    Track,
    Waiting,
    Working,
)
from treadle.actors.track.values import GUARDS, Checkpoint, Halt, PullTerms, Purpose, RemoteGitTask
from treadle.actors.turns import Close, Listen, TakeTurn, TurnControls, TurnRequest
from treadle.engine.actor import Effect, Idle, Instant, Supervise, Tell, Timer, Value
from treadle.text.git import private_ref, repair_message
from treadle.text.shorten import headline


class InWorkspace(Effect, frozen=True):
    pass


class AwaitSlot(Idle, frozen=True):
    since: Instant


class PrepareWorktree(InWorkspace, frozen=True):
    """Make the track's worktree unless it stands ready: copy files in, and run its set-up."""

    copy: tuple[str, ...]
    setup: "RunCheck | None"
    checkpoint: Checkpoint | None = None
    """What a claimed track's worktree is made from."""
    merged_commit: str | None = None
    """The latest that was merged in, which another machine does not know to be the base's."""
    take_over: Worker | None = None


class RecordLastTree(InWorkspace, frozen=True):
    ref: str


class TearDown(Effect, frozen=True):
    """Run the teardown command, as the job named by the key. The set-up is then due again."""

    settings: Settings


class RemoveWorktree(Effect, frozen=True):
    """For an item that has ended, and whose worktree no other will take over."""

    settings: Settings


class ReadPlan(Effect, frozen=True):
    plan: Plan


class MergeCommit(InWorkspace, frozen=True):
    """Merge this commit into the worktree. Commit nothing, and leave any conflicts in the files."""

    commit: str
    plan: Plan | None = None
    """An item's, whose file is taken from that commit."""


class TakeSnapshot(InWorkspace, frozen=True):
    """Record the tree. Also read the plan, and compare protected files with `start_tree`'s."""

    start_tree: str | None
    protect: tuple[str, ...]
    progress_size: int
    commits_work: bool = False
    baseline: bool = False
    """No agent has had a turn yet, so what is here is a person's."""
    previous_tree: str | None = None
    """The last round's tree, if checks may have changed it."""
    commit_message: str | None = None
    """If set, the work is first committed with this message. A failure to commit is ignored."""
    ref: str | None = None
    """Where to keep a tree that is claimed."""
    accepted_tree: str | None = None
    """If set, list the test files in which more was done than to add tests, since this tree."""
    guard: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    merge: Merge | None = None
    """One that the work must have."""
    plan: Plan | None = None
    last_tree: str | None = None
    """If set, find whether only the plan and the agent's notes have changed since this tree."""
    tick: tuple[str, Plan] | None = None
    """The plan's file is first made as this commit has it, with the plan's one item ticked."""
    measure_from: str | None = None
    """If set, count the lines that have changed since this tree."""


class FindUndelivered(InWorkspace, frozen=True):
    """If a pass could rest on something outside this tree, make a fresh checkout of it."""

    old_tree: str
    tree: str
    has_setup: bool
    only_look: bool = False
    """No checkout is made for an item, since its merge and the whole get one."""


class SnapshotAfterChecks(InWorkspace, frozen=True):
    """Find what the checks have done to this tree, which is kept at `ref` if it was claimed."""

    tree: str
    ref: str | None = None
    must_see_changes: bool = True
    """Only a COMPLETE needs to know at once whether they changed the work."""
    fresh_checkout: bool = False
    passed: bool = False
    """If so, the guard will need the fresh checkout."""
    measure_from: str | None = None


class SwapTests(InWorkspace, frozen=True):
    """Put the tests and their configuration back to `old_tree`'s, with `tree` kept at `ref`."""

    old_tree: str
    tree: str
    ref: str
    commands: tuple[str, ...]
    guard: tuple[str, ...]
    allow: tuple[str, ...]
    fresh_checkout: bool = False
    failed_at_start: tuple[str, ...] = ()
    """The commands that failed at the start. They are run again without any new suppressions.

    If there are none, a file to which tests have only been added gives no cause for a swap.
    """
    accepted_tree: str | None = None
    """The last accepted tree. A person is shown the changes since then first."""


class RestoreTests(InWorkspace, frozen=True):
    """Undo the swap that had this key, and find what the checks left behind."""

    swap: str
    fresh_checkout: bool = False


class CheckOutOldCode(InWorkspace, frozen=True):
    """If `tree` has new or changed tests, make a checkout of `old_tree` with those tests."""

    old_tree: str
    tree: str
    commands: tuple[str, ...]
    guard: tuple[str, ...]


class DiscardCheckout(InWorkspace, frozen=True):
    """End a round that cannot have changed this tree."""

    tree: str


class SaveWork(InWorkspace, frozen=True):
    ref: str
    tree: str
    commit_message: str | None
    push: bool = False
    start_tree: str | None = None
    head: str | None = None
    """The commit that was checked out when the tree was recorded."""
    merged_start_tree: str | None = None
    test_lists: frozenset[str] = frozenset()


class DoRemoteTask(Effect, frozen=True):
    remote_task: RemoteGitTask
    checkpoint: Checkpoint | None
    start_tree: str | None


class OpenPull(Effect, frozen=True):
    """Push the branch, and open its pull request or bring that up to date."""

    terms: PullTerms


class SetAside(InWorkspace, frozen=True):
    """Keep the tree as it is at `ref`. A worktree is then put back to `base`."""

    ref: str
    base: str
    keep: str | None = None
    """The path of a plan that a person has edited since, which is not put back."""


class Judge(Value, frozen=True):
    """Who is asked, if a check is a judge's, and about which work."""

    agent: Agent
    old_tree: str | None
    iteration: int = 1
    turn: int = 1


class RunCheck(Effect, frozen=True):
    """Run a check as the job named by the key, or adopt that job."""

    check: Check
    settings: Settings
    tree: str
    first_check_key: str
    """The key of the round's first check. With `tree`, for telling a report's age."""
    judge: Judge | None = None
    attempt: int = 1
    seconds_left: float = math.inf
    interrupt: bool = False
    is_rerun: bool = False
    """It runs a claim's check again, with the old tests or on the old code."""
    fresh_checkout: bool = False
    setting_up: bool = False
    alone: bool = False
    """No other check on the machine runs beside it."""
    compare_tests_with: Comparison | None = None
    known: CheckResult | None = None
    """If set, nothing is run, and only its tests are compared anew."""

    @property
    def timeout(self) -> float:
        return self.settings.check_timeout


def pending(track: Track) -> list[Effect]:
    repairing = () if track.inbox.fault else repairs.effects(track)
    return [
        *(remote_task_effects(track) or loop_effects(track)),
        *repairing,
        *track.outbox.effects(),
    ]


def remote_task_effects(track: Track) -> list[Effect]:
    if track.remote.task is None:
        return []
    if track.remote.task == "pull_request":
        return [OpenPull(remote_task_key(track), track.remote.pull_terms)]
    return [
        DoRemoteTask(
            remote_task_key(track),
            track.remote.task,
            track.remote.checkpoint,
            track.work.start_tree,
        )
    ]


def remote_task_key(track: Track) -> str:
    return f"chore-{track.remote.tasks}"


def loop_effects(track: Track) -> list[Effect]:
    """A fault holds everything but the closing of the agent, unless that is what failed."""
    if track.inactive:
        return []
    if track.inbox.fault and is_session_effect(track, track.inbox.fault.subject):
        return []
    session = track.session_stream
    supervise = [Supervise(session, session)] if track.session.running else []
    if track.session.running and not needs_agent(track):
        step_id = track.session.step_id
        return [*supervise, Tell(f"turn-{step_id}/close", session, Close(step_id))]
    if track.inbox.fault:
        return []
    reading = track.must_read_plan or isinstance(track.phase, ReadingPlan)
    if reading and (plan := plan_rules.with_added_items(track)):
        return [ReadPlan(plan_key(track), plan)]
    return phase_effects(track, supervise)


def phase_effects(track: Track, supervise: Sequence[Effect]) -> list[Effect]:
    session = track.session_stream
    match track.phase:
        case Queued(since):
            return [AwaitSlot(f"slot-{track.step_id}", since)]
        case Preparing():
            return [prepare(track)]
        case Merging() if merge := track.merges.current:
            plan = track.item.brief.plan if track.item else None
            return [MergeCommit(f"merge-{track.step_id}", merge.commit, plan)]
        case RunningItems() as phase:
            return item_effects.whole_effects(track, phase)
        case Landing():
            return [item_effects.landing_effect(track)]
        case Working() as working:
            key = f"turn-{track.step_id}/take/{track.controls_version}"
            return [*supervise, Tell(key, session, take_turn(track, working))]
        case Checking() as checking:
            return [*supervise, round_effect(track, checking)]
        case Saving() as saving:
            return [save_work(track, saving)]
        case SettingAside() if track.run.baseline:
            leaf = f"blocked-{track.iteration.number}"
            kept = track.plan.path if track.plan and track.iteration.plan_edits else None
            return [
                SetAside(f"aside-{track.step_id}", ref(track, leaf), track.run.baseline.tree, kept)
            ]
        case Finishing(snapshot_due=True):
            return [RecordLastTree(last_tree_key(track), ref(track, "unchecked"))]
        case Finishing() if track.owes_teardown:
            return [TearDown(f"teardown-{track.step_id}", track.settings)]
        case Waiting(reason, _, until):
            timer = Timer(f"wait-{track.step_id}", until, wall_clock=reason == "usage_limit")
            listen = Tell(f"turn-{track.step_id}/listen", session, Listen(track.step_id))
            return [*supervise, timer, *([listen] if supervise and reason == "background" else [])]
    return []


def last_tree_key(track: Track) -> str:
    return f"last-tree-{track.step_id}"


def plan_key(track: Track) -> str:
    """Each note follows a step of its own: the start, a turn, a round or a rereading."""
    return f"plan-{'reread' if isinstance(track.phase, ReadingPlan) else 'note'}-{track.step_id}"


def needs_agent(track: Track) -> bool:
    """An agent stays up only while the next thing that it hears is likely to come soon."""
    return isinstance(track.phase, Working) or not (
        track.session.discarded or track.session.must_restart
    )


def is_session_effect(track: Track, key: str) -> bool:
    """Whether the effect with this key supervises the session, or tells it something."""
    return key == track.session_stream or key.startswith("turn-")


def turn_request(
    assignment: Assignment, settings: Settings, agent: Agent, prompt: str
) -> TurnRequest:
    """All that every turn is held to, whether it works or judges. It has yet to be numbered."""
    return TurnRequest(
        assignment.name,
        assignment.id,
        step_id=0,
        iteration=0,
        number=0,
        agent=agent,
        folder=assignment.folder,
        prompt=prompt,
        silence=settings.silence_timeout,
        limit_patterns=settings.limit_patterns,
        containment=settings.containment,
        machine=assignment.machine,
    )


def judge_request(assignment: Assignment, effect: RunCheck, prompt: str) -> TurnRequest:
    judge = effect.judge
    assert judge is not None
    # Nobody hears a judge's questions, so it would wait for an answer until its timeout.
    asks = judge.agent.permissions == "ask"
    agent = replace(judge.agent, permissions="deny") if asks else judge.agent
    return replace(
        turn_request(assignment, effect.settings, agent, prompt),
        track_id=f"{assignment.id}/{effect.key}",
        iteration=judge.iteration,
        number=judge.turn,
    )


def take_turn(track: Track, working: Working) -> TakeTurn:
    prompt = prompts.compose(track, working.prompt)
    reminded = track.settings.loop == "ralph" and not working.agent.command
    request = replace(
        turn_request(track.assignment, track.settings, working.agent, prompt),
        step_id=track.step_id,
        iteration=track.iteration.number,
        number=track.run.turn_number,
        granted=track.run.granted,
        reminders=prompts.REMINDERS if reminded else (),
        underway=working.prompt.kind == "background",
        containment=repairs.containment(track),
        plan_item=item.name if (item := plan_rules.given_item(track)) else "",
    )
    over_limit = track.out_of_tokens or track.out_of_money
    interrupt = track.run.halt is Halt.STOP_NOW or over_limit or track.iteration.dropped
    return TakeTurn(
        request,
        TurnControls(track.controls_version, track.seconds_left, interrupt, working.answers),
    )


def prepare(track: Track) -> PrepareWorktree:
    """The set-up command runs as a check does, but takes nothing from the track's time."""
    key, settings = f"setup-{track.step_id}", track.settings
    worker = track.item.brief.worker if track.item else None
    history = track.remote.checkpoint, track.merges.latest_commit, worker
    if settings.setup is None:
        return PrepareWorktree(key, settings.copy, None, *history)
    setup = RunCheck(
        key,
        Check(settings.setup, Command(settings.setup)),
        settings,
        track.work.tree,
        first_check_key=key,
        interrupt=track.run.halt is Halt.STOP_NOW,
        setting_up=True,
    )
    return PrepareWorktree(key, settings.copy, setup, *history)


def round_effect(track: Track, checking: Checking) -> Effect:
    if not checking.tree_ready:
        return open_round(track, checking)
    if checking.finding_undelivered:
        start = track.work.diff_base or track.work.tree
        has_setup = bool(checking.settings.setup)
        key = f"survey-{track.step_id}"
        return FindUndelivered(key, start, track.work.tree, has_setup, bool(track.item))
    upcoming = rounds.next_check(track, checking)
    return run_check(track, checking, *upcoming) if upcoming else close_round(track, checking)


def open_round(track: Track, checking: Checking) -> Effect:
    if checking.purpose in GUARDS:
        return swap(track, checking)
    if checking.purpose is Purpose.OLD_CODE:
        assert track.work.diff_base is not None
        commands = tuple(check.command for check in checking.checks if check.command)
        return CheckOutOldCode(
            f"old-code-{track.step_id}",
            track.work.diff_base,
            track.work.tree,
            commands,
            checking.settings.guard,
        )
    return snapshot(track)


def close_round(track: Track, checking: Checking) -> Effect:
    step_id, claim = track.step_id, track.iteration.claim
    if checking.purpose in GUARDS:
        return RestoreTests(f"restore-{step_id}", f"swap-{step_id}", checking.fresh_checkout)
    if checking.purpose in (Purpose.OLD_CODE, Purpose.REVIEW):
        return DiscardCheckout(f"discard-{step_id}", track.work.tree)
    return SnapshotAfterChecks(
        key=f"sweep-{step_id}",
        tree=track.work.tree,
        ref=iteration_ref(track) if claim else None,
        must_see_changes=claim is Claim.COMPLETE or track.iteration.findings.pristine,
        fresh_checkout=checking.fresh_checkout,
        passed=not (checking.failures or checking.interrupted),
        measure_from=tree_before_claim(track),
    )


def run_check(track: Track, checking: Checking, check: Check, attempt: int) -> RunCheck:
    first, settings = next(iter(rounds.checks_for_round(track, checking)), check), track.settings
    claimed = evidence.result_of(check.name, track.run.latest_results)
    if checking.purpose is Purpose.OLD_CODE and claimed:
        seconds = max(OLD_CODE_SECONDS, OLD_CODE_TIME_FACTOR * claimed.seconds)
        settings = replace(settings, check_timeout=min(seconds, settings.check_timeout))
    return RunCheck(
        key=check_key(track, checking, None if checking.setting_up else check, attempt),
        check=check,
        settings=settings,
        tree=track.work.tree,
        first_check_key=check_key(track, checking, first if first in checking.checks else None, 1),
        judge=judge_of(track, checking, check),
        attempt=attempt,
        seconds_left=math.inf if checking.setting_up else track.seconds_left,
        interrupt=track.run.halt is Halt.STOP_NOW,
        is_rerun=checking.purpose in (*GUARDS, Purpose.OLD_CODE),
        fresh_checkout=checking.fresh_checkout,
        setting_up=checking.setting_up,
        alone=checking.runs_alone(check),
        compare_tests_with=evidence.comparison(track, checking, check.name),
        known=rounds.known_result(track, checking, check),
    )


def judge_of(track: Track, checking: Checking, check: Check) -> Judge:
    """The review of a NEXT is about its own iteration. Any other judge is about all the work."""
    origin, baseline = track.work.diff_base, track.run.baseline
    if checking.purpose is Purpose.REVIEW and track.iteration.claim is Claim.NEXT and baseline:
        origin = baseline.tree
    agent = checking.settings.agent_for(check)
    return Judge(agent, origin, track.iteration.number, track.run.spent.turns)


def check_key(track: Track, checking: Checking, check: Check | None, attempt: int) -> str:
    """The set-up has the number 0, and a step's own checks follow those of the settings."""
    checks = [*checking.checks, *rounds.checks_for_round(track, checking)]
    return f"check-{track.step_id}-{checks.index(check) + 1 if check else 0}-{attempt}"


def snapshot(track: Track) -> TakeSnapshot:
    bundle_state = track.accepted_progress.bundle_state if track.accepted_progress else None
    claim, settings = track.iteration.claim, track.settings
    return TakeSnapshot(
        key=f"snapshot-{track.step_id}",
        start_tree=track.work.start_tree,
        protect=settings.protect,
        progress_size=bundle_state.progress_size if bundle_state else 0,
        commits_work=track.commits_work,
        baseline=track.run.baseline is None,
        previous_tree=track.work.tree if track.work.tree and settings.checks else None,
        commit_message=f"agent: turn {track.run.task_turn}"
        if claim and settings.commit_turns
        else None,
        ref=iteration_ref(track) if claim else None,
        accepted_tree=tree_before_claim(track) if settings.checks else None,
        guard=settings.guard,
        allow=settings.allow_test_changes,
        merge=track.current_merge if claim else None,
        plan=plan_rules.with_added_items(track),
        last_tree=track.work.tree if claim else None,
        measure_from=tree_before_claim(track),
        tick=(track.item_base, track.item.brief.plan) if claim and track.item else None,
    )


def tree_before_claim(track: Track) -> str | None:
    """None for a round that judges no claim."""
    return track.run.baseline.tree if track.iteration.claim and track.run.baseline else None


def swap(track: Track, checking: Checking) -> SwapTests:
    work, baseline = track.work, track.run.baseline
    assert work.diff_base is not None
    assert baseline is not None
    recent = checking.purpose is Purpose.RECENT_GUARD
    earlier = work.accepted_results if recent else work.first_results
    red = {result.name for result in earlier if not result.passed}
    hooks = (one.source.as_command for one in checking.checks if isinstance(one.source, Hook))
    return SwapTests(
        key=f"swap-{track.step_id}",
        old_tree=baseline.tree if recent else work.diff_base,
        tree=work.tree,
        ref=ref(track, "claimed"),
        commands=(*(check.command for check in checking.checks if check.command), *hooks),
        guard=checking.settings.guard,
        allow=checking.settings.allow_test_changes,
        fresh_checkout=checking.fresh_checkout,
        failed_at_start=tuple(
            check.command for check in checking.checks if check.command and check.name in red
        ),
        accepted_tree=baseline.tree,
    )


def ref(track: Track, leaf: str) -> str:
    run = f"run-{track.run.number}/" if track.run.number > 1 else ""
    return private_ref(track.name, run + leaf)


def iteration_ref(track: Track) -> str:
    return ref(track, f"iteration-{track.iteration.number}")


def save_work(track: Track, saving: Saving) -> SaveWork:
    return SaveWork(
        f"keep-{track.step_id}",
        iteration_ref(track) if saving.claim else ref(track, "start"),
        saving.tree,
        commit_message(track) if saving.claim and track.commits_work else None,
        push=saving.awaiting_push,
        start_tree=track.work.start_tree,
        head=track.work.head,
        merged_start_tree=track.work.merged_start_tree,
        test_lists=evidence.lists_to_keep(track),
    )


def commit_message(track: Track) -> str:
    if track.run.repairing and (attempt := track.repairs.attempt):
        return repair_message(attempt.sha)
    if merge := track.current_merge:
        return f"Merge {merge.branch} into {track.assignment.branch}"
    iteration, said = track.iteration, track.iteration.commit_text or CommitText()
    title = plan_rules.plain_title(track.plan, iteration.item) or said.subject
    if not title:
        part = f" (part {iteration.number})" * (iteration.number > 1)
        title = headline(track.assignment.task, SUBJECT_LENGTH - 2 * len(part)).rstrip(".") + part
    return message(track.assignment.commit_style, title, said, track.author)
