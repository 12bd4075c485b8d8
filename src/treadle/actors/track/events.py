"""A track's events. Their names and fields are a storage format."""

from msgspec import field

from treadle.actors import repair_protocol
from treadle.actors.agent import Agent
from treadle.actors.checks import CheckResult
from treadle.actors.ci import CiCheck, RepairPolicy
from treadle.actors.claims import Claim
from treadle.actors.commit_messages import CommitText
from treadle.actors.inbox import Action, Item
from treadle.actors.landing_protocol import LandingCost, LandingEnd
from treadle.actors.outbox import OutboxEvent
from treadle.actors.plans import Handover, Plan, PlanDifferences, PlanProgress
from treadle.actors.settings import Assignment, Settings
from treadle.actors.track.item_protocol import ItemBrief, ItemControls, ItemReport
from treadle.actors.track.values import (
    ChangedTestFiles,
    Checkpoint,
    Conclusion,
    Halt,
    NewTests,
    Prompt,
    PublishedPull,
    PullTerms,
    Purpose,
    RemoteGitTask,
    SetAsideCause,
    Violation,
    WaitReason,
    Waiver,
)
from treadle.actors.turns import Ending, PromptDelivery
from treadle.engine.actor import Instant, Tagged

# Life


class TrackStarted(Tagged, frozen=True):
    assignment: Assignment
    settings: Settings
    plan: Plan | None = None
    handover: Handover | None = None
    by: str = ""
    item: ItemBrief | None = None


class SettingsChanged(Tagged, frozen=True):
    settings: Settings
    changed: tuple[str, ...]
    by: str = ""


class ModelPinned(Tagged, frozen=True):
    model: str | None
    effort: str | None


class HaltRequested(Tagged, frozen=True):
    halt: Halt
    conclusion: Conclusion | None = None
    """What a stop ends the track with, when it is more than a person's wish."""
    by: str = ""


class SlotRequested(Tagged, frozen=True):
    step_id: int = field(name="serial")
    since: Instant


class SlotGranted(Tagged, frozen=True):
    pass


class PreparationStarted(Tagged, frozen=True):
    step_id: int = field(name="serial")


class PreparationFinished(Tagged, frozen=True):
    """The worktree exists. It is fit to work in unless its set-up command failed."""

    setup: CheckResult | None = None
    check_artifacts: tuple[str, ...] = field(default=(), name="litter")
    """As in `RoundFinished`."""


class TeardownFinished(Tagged, frozen=True):
    result: CheckResult | None = None
    """None if it could not be run."""


class TrackPaused(Tagged, frozen=True):
    pass


class TrackResumed(Tagged, frozen=True):
    by: str = ""


class TrackRestarted(Tagged, frozen=True):
    by: str = ""


class TrackMoved(Tagged, frozen=True):
    """It goes on in another workspace, from this tree, in a fresh session."""

    assignment: Assignment
    tree: str


class RepositoryMoved(Tagged, frozen=True):
    """Its repository has another path. Its files and processes are the same ones."""

    assignment: Assignment


class IterationAbandoned(Tagged, frozen=True):
    """Its host was lost, and with it all that was done since the last accepted iteration."""

    iteration: int


class RemoteTaskRequested(Tagged, frozen=True, tag="ChoreRequested"):
    remote_task: RemoteGitTask = field(name="chore")


class RemoteTaskFinished(Tagged, frozen=True, tag="ChoreFinished"):
    error: str = field(default="", name="trouble")


class OutcomeDecided(Tagged, frozen=True):
    """The track ends as soon as its agent is gone."""

    conclusion: Conclusion


class TrackEnded(Tagged, frozen=True):
    conclusion: Conclusion


# Prompts and turns


class IterationStarted(Tagged, frozen=True):
    iteration: int
    item: str = ""
    """The key of the plan's item that it is for."""
    title: str = ""


class Escalated(Tagged, frozen=True):
    """This agent has the rest of the iteration, in a fresh session."""

    agent: Agent
    reason: str


class SessionOpened(Tagged, frozen=True):
    number: int


class SessionDiscarded(Tagged, frozen=True, tag="SessionRetired"):
    """The next turn goes to a fresh session. After failures, an iteration gets one such try."""

    fresh_session: bool = field(default=False, name="fallback")


class AgentGone(Tagged, frozen=True):
    pass


class PromptQueued(Tagged, frozen=True):
    prompt: Prompt


class PromptRequeued(Tagged, frozen=True, tag="PromptReturned"):
    """It did not reach the agent, or may not have, and is first in the queue again."""

    prompt: Prompt


class PromptWithdrawn(Tagged, frozen=True):
    id: str
    by: str = ""


class TurnStarted(Tagged, frozen=True):
    step_id: int = field(name="serial")
    number: int
    prompt: Prompt
    since: Instant | None = None


class UsageCounted(Tagged, frozen=True):
    tokens: int
    cost: float = 0


class PermissionAsked(Tagged, frozen=True):
    request: str
    since: Instant


class PermissionAnswered(Tagged, frozen=True):
    allowed: bool
    waited: float
    """Wall-clock seconds that this turn has waited for permissions."""


class DenialsSettled(Tagged, frozen=True):
    granted: bool


class AgentSwitched(Tagged, frozen=True):
    """The agent has met its usage limit, and changes places with the fallback."""

    agent: Agent
    quota_reset: Instant | None = field(name="reset")


class TurnEnded(Tagged, frozen=True, tag="TurnCounted"):
    """The turn has ended, and counts against the track's limits."""

    ending: Ending
    delivery: PromptDelivery
    seconds: float
    tokens: int = 0
    cost: float = 0
    running: bool = False
    claim: Claim | None = None
    denied: tuple[str, ...] = ()
    error: str = ""
    explanation: str = ""
    """What the agent said with a NEXT or COMPLETE."""
    summary: str = ""
    lessons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What the agent wants a person to know."""
    conversation: str | None = None
    """The agent's own id for the session."""
    commit_text: CommitText | None = None
    """None if what it said before in this iteration stands."""


class WaitStarted(Tagged, frozen=True):
    reason: WaitReason
    since: Instant
    until: Instant


class WaitEnded(Tagged, frozen=True):
    seconds: float


# Checks and verdicts


class RoundStarted(Tagged, frozen=True):
    step_id: int = field(name="serial")
    purpose: Purpose


class LastTreeRecorded(Tagged, frozen=True):
    """What the last turn left, unchecked. Empty if the files could not be read."""

    tree: str = ""


class TreeRecorded(Tagged, frozen=True):
    tree: str
    claim: Claim | None = None
    """The claim, as it reads beside the plan."""
    progress: PlanProgress | None = field(default=None, name="standing")
    violation: Violation | None = field(default=None, name="breach")
    head: str | None = None
    merged_start_tree: str | None = field(default=None, name="base")
    """The track's first tree, with what merges of the base branch have brought since."""
    content_id: str = field(default="", name="work")
    """Stays the same for as long as only checks change the tree."""
    unverified: str = ""
    """Why no pass can vouch for the work, if none can."""
    finding_undelivered: bool = field(default=False, name="surveying")
    """Before any check, Treadle looks for what a fresh checkout would not have."""
    edited_tests: tuple[str, ...] = ()
    """Test files in which more has been done than to add tests, since the last accepted work."""
    only_notes: bool = False
    """All that has changed since the last round is the plan and the agent's notes."""
    lines: int | None = None
    """Added and removed since the last accepted work, if it is a claim's."""


class FilesWithheld(Tagged, frozen=True):
    paths: tuple[str, ...]


class UndeliveredRecorded(Tagged, frozen=True, tag="WorkspaceSurveyed"):
    fresh_checkout: bool = field(name="fresh")
    """Whether the round goes on in a fresh checkout."""
    undelivered: tuple[str, ...] = field(default=(), name="strays")
    """Files outside the tree on which a pass could rest, each with the reason."""
    unverified: str = ""
    pristine: bool = False
    """An item's worktree is as good as a fresh checkout."""


class SetupFinished(Tagged, frozen=True):
    """In a fresh checkout."""

    result: CheckResult


class OldTestsSwappedIn(Tagged, frozen=True, tag="SuspectsSwapped"):
    """Tests and their configuration are as at the track's start, until the round has finished."""

    changed_files: ChangedTestFiles | None = field(name="suspects")


class OldCodeCheckedOut(Tagged, frozen=True):
    tests: NewTests | None
    """None if no test is new or changed, and so nothing was checked out."""


class CheckFinished(Tagged, frozen=True):
    result: CheckResult


class CheckInterrupted(Tagged, frozen=True, tag="CheckCut"):
    """It was ended before it could say anything of the work, which voids the round."""

    name: str
    seconds: float
    tokens: int = 0
    quota_reset: Instant | None = field(default=None, name="reset")
    """When the usage limit that a judge met ends."""
    cost: float = 0


class RoundFinished(Tagged, frozen=True):
    tree: str
    check_artifacts: tuple[str, ...] = field(default=(), name="litter")
    """Untracked paths that these checks created. Only format 1 lists them."""
    saved_edits_folder: str = field(default="", name="saved")
    """The folder that holds edits made to files while the guard had them swapped."""
    without_artifacts: str | None = field(default=None, name="claimed")
    """The round's tree, less the files that have turned out to be the checks' own output."""
    changed: tuple[str, ...] = ()
    """The first files of the work that changed while the checks ran."""
    lines: int | None = None
    """The size of the change, if `without_artifacts` has altered it."""


class RoundVoided(Tagged, frozen=True):
    reason: str


class BaselineRecorded(Tagged, frozen=True):
    tree: str


class BaselineDropped(Tagged, frozen=True):
    """The worktree is to be set up and checked again, before any prompt."""


class CheckpointStarted(Tagged, frozen=True):
    """The claim is accepted as soon as the remote has this tree."""

    claim: Claim
    tree: str
    unverified: str = ""


class CheckpointPushed(Tagged, frozen=True):
    checkpoint: Checkpoint


class ClaimAccepted(Tagged, frozen=True):
    claim: Claim
    tree: str
    unverified: str = ""
    """Why the checks do not vouch for this tree, if they do not."""


class ClaimRejected(Tagged, frozen=True):
    claim: Claim | None
    """None for a draft."""
    tree: str
    violation: Violation = field(name="breach")


class ClaimHeld(Tagged, frozen=True):
    reason: str


class ChangesWaived(Tagged, frozen=True):
    waiver: Waiver


class ClaimReopened(Tagged, frozen=True):
    """The checks that rejected it have been changed, so it is judged again."""


class RecoveryOffered(Tagged, frozen=True):
    pass


class SaveRecorded(Tagged, frozen=True, tag="WorkKept"):
    ref: str
    commit: str | None = None
    diff_lines: int | None = None
    """Added and removed since a worktree's base."""


# Merges


class MergeRequested(Tagged, frozen=True):
    commit: str
    branch: str
    by: str = ""
    reason: str = ""
    """What is known to be wrong with the merge."""


class MergeStarted(Tagged, frozen=True):
    step_id: int


class MergeApplied(Tagged, frozen=True):
    """The worktree has the merge, which is not committed yet."""

    onto: str
    """The commit that was merged into."""
    conflicts: tuple[str, ...] = ()
    """The first of the files that git could not merge."""


# People


class ApproachDrafted(Tagged, frozen=True):
    text: str


class DraftChecked(Tagged, frozen=True):
    """The agent left the tree as it was."""


class ApproachApproved(Tagged, frozen=True):
    text: str


class PersonAsked(Tagged, frozen=True):
    item: Item


class PersonNotified(Tagged, frozen=True):
    """An inbox item that does not hold the track up."""

    item: Item


class PlanItemBlocked(Tagged, frozen=True):
    """An item of the plan can go no further, and its edits are to be set aside."""

    key: str
    title: str
    summary: str
    question: str
    cause: SetAsideCause = "blocked"
    signature: str = ""
    """The same for items that fail alike."""


class WorkSetAside(Tagged, frozen=True):
    ref: str
    inbox_id: str = field(name="item")
    """The inbox item whose answer frees it."""
    edits_left: bool = field(default=False, name="left")
    """The edits are still in the files, since a person's may be among them."""
    edited: bool = True


class PlanItemUnblocked(Tagged, frozen=True):
    inbox_id: str = field(name="item")
    answer: str


class PlanItemSkipped(Tagged, frozen=True):
    key: str
    title: str
    in_hand: bool = False
    """The open iteration is for it, and so ends."""
    by: str = ""


class PlanNoted(Tagged, frozen=True):
    """The track rests, and the agent has left the plan's file like this."""

    differences: PlanDifferences


class PlanRereadStarted(Tagged, frozen=True):
    step_id: int


class PlanReread(Tagged, frozen=True):
    readable: bool = True


class PlanAdopted(Tagged, frozen=True):
    """This is the contract from now on, and its items say how far the work has got."""

    plan: Plan
    summary: str
    drops_item: bool = False
    """The item of the open iteration is gone."""


class PersonAttached(Tagged, frozen=True):
    """A person is about to work in the workspace, and the agent is to be told so."""

    by: str


class ItemSettled(Tagged, frozen=True):
    id: str
    action: Action
    by: str


# Items in parallel: the whole


class ItemsOpened(Tagged, frozen=True):
    step_id: int
    to_halt: bool = False
    """No item will start, so its worktree is not looked at."""


class ItemsBaseRecorded(Tagged, frozen=True):
    commit: str


class ItemStarted(Tagged, frozen=True):
    number: int
    """Its track is named after the whole and this."""
    iteration: int
    key: str
    name: str
    title: str
    controls: ItemControls


class ItemSteered(Tagged, frozen=True):
    number: int
    controls: ItemControls


class ItemReported(Tagged, frozen=True):
    number: int
    report: ItemReport


class PromptPassedOn(Tagged, frozen=True):
    id: str


class ItemFinished(Tagged, frozen=True):
    """As its last report says."""

    number: int
    inbox_id: str = ""
    """The inbox item whose answer frees it, if it was set aside and is still wanted."""


class ItemsRested(Tagged, frozen=True):
    """None of them can go on for now."""


class ItemsClosed(Tagged, frozen=True):
    kept: tuple[str, ...] = ()
    """Each worktree that was not removed, with the reason."""


class PlanClaimed(Tagged, frozen=True):
    """Every item has landed, so Treadle claims COMPLETE on their behalf."""


# Items in parallel: an item's track


class ControlsReceived(Tagged, frozen=True):
    controls: ItemControls


class LandingRequested(Tagged, frozen=True):
    step_id: int


class LandingFinished(Tagged, frozen=True):
    end: LandingEnd
    spent: LandingCost


class ItemReopened(Tagged, frozen=True):
    """Before it could land, a person spoke to its agent or dropped it."""


# A pull request, and removal


class PullRequested(Tagged, frozen=True):
    terms: PullTerms
    by: str = ""


class PullPublished(Tagged, frozen=True):
    pull: PublishedPull | None
    """None if the branch changes nothing."""


class TrackRemoved(Tagged, frozen=True):
    """Its files and refs go, it is in no list, and it takes no command."""

    by: str


# CI repair


class TrackStoodBy(Tagged, frozen=True):
    """The track was made for repairs, and spends nothing until there is one."""


class RepairEnabled(Tagged, frozen=True):
    policy: RepairPolicy = field(name="mandate")
    by: str = ""


class RepairDisabled(Tagged, frozen=True):
    result: repair_protocol.Result
    summary: str


class ConflictSeen(Tagged, frozen=True):
    """The branch is not red, and cannot turn green while its pull request conflicts."""

    sha: str


class AttemptOpened(Tagged, frozen=True):
    number: int
    sha: str
    failures: tuple[CiCheck, ...]


class RepairAsked(Tagged, frozen=True):
    step: int
    request: repair_protocol.RepairRequest = field(name="want")


class RepairAnswered(Tagged, frozen=True):
    answer: repair_protocol.Answer


class RepairRunStarted(Tagged, frozen=True, tag="ErrandStarted"):
    """Until the repair has its answer, fixing this failure is the track's task."""

    evidence: str


class AttemptClosed(Tagged, frozen=True):
    result: repair_protocol.Result
    summary: str
    charged: bool
    commit: str | None = None


# Each begins another run, whose iterations and turns count from 1 again.
RUN_BEGINNINGS = (TrackRestarted, RepairRunStarted)

Event = (
    TrackStarted
    | SettingsChanged
    | ModelPinned
    | HaltRequested
    | SlotRequested
    | SlotGranted
    | PreparationStarted
    | PreparationFinished
    | TeardownFinished
    | TrackPaused
    | TrackResumed
    | TrackRestarted
    | TrackMoved
    | RepositoryMoved
    | IterationAbandoned
    | RemoteTaskRequested
    | RemoteTaskFinished
    | OutcomeDecided
    | TrackEnded
    | IterationStarted
    | Escalated
    | SessionOpened
    | SessionDiscarded
    | AgentGone
    | PromptQueued
    | PromptRequeued
    | PromptWithdrawn
    | TurnStarted
    | UsageCounted
    | PermissionAsked
    | PermissionAnswered
    | DenialsSettled
    | AgentSwitched
    | TurnEnded
    | WaitStarted
    | WaitEnded
    | RoundStarted
    | TreeRecorded
    | LastTreeRecorded
    | FilesWithheld
    | UndeliveredRecorded
    | SetupFinished
    | OldTestsSwappedIn
    | OldCodeCheckedOut
    | CheckFinished
    | CheckInterrupted
    | RoundFinished
    | RoundVoided
    | BaselineRecorded
    | BaselineDropped
    | CheckpointStarted
    | CheckpointPushed
    | ClaimAccepted
    | ClaimRejected
    | ClaimHeld
    | ChangesWaived
    | ClaimReopened
    | RecoveryOffered
    | SaveRecorded
    | MergeRequested
    | MergeStarted
    | MergeApplied
    | ApproachDrafted
    | DraftChecked
    | ApproachApproved
    | PersonAsked
    | PersonNotified
    | PlanItemBlocked
    | WorkSetAside
    | PlanItemUnblocked
    | PlanItemSkipped
    | PlanNoted
    | PlanRereadStarted
    | PlanReread
    | PlanAdopted
    | PersonAttached
    | ItemSettled
    | ItemsOpened
    | ItemsBaseRecorded
    | ItemStarted
    | ItemSteered
    | ItemReported
    | PromptPassedOn
    | ItemFinished
    | ItemsRested
    | ItemsClosed
    | PlanClaimed
    | ControlsReceived
    | LandingRequested
    | LandingFinished
    | ItemReopened
    | OutboxEvent
    | PullRequested
    | PullPublished
    | TrackRemoved
    | TrackStoodBy
    | RepairEnabled
    | RepairDisabled
    | ConflictSeen
    | AttemptOpened
    | RepairAsked
    | RepairAnswered
    | RepairRunStarted
    | AttemptClosed
)
