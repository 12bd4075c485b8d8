"""What a track hears from people and from its effects. Its session's are in `actors.turns`."""

from collections.abc import Mapping

from msgspec import field

from treadle.actors.checks import CheckResult
from treadle.actors.ci import CiObserved, RepairPolicy
from treadle.actors.inbox import Settle
from treadle.actors.landing_protocol import LandingOver
from treadle.actors.outbox import Notified
from treadle.actors.plans import Handover, Plan, PlanSnapshot
from treadle.actors.repair_protocol import RepairRequested
from treadle.actors.settings import Assignment, Settings
from treadle.actors.track.item_protocol import ItemBrief, ItemControls, ItemReport
from treadle.actors.track.values import (
    ChangedTestFiles,
    Checkpoint,
    Conclusion,
    Halt,
    NewTests,
    PublishedPull,
    PullTerms,
    RemoteGitTask,
    SubmoduleWork,
    Withheld,
)
from treadle.actors.turns import BackgroundResult, Closed, PermissionWanted, TurnOver, Used
from treadle.engine.actor import EffectResult, Elapsed, Faulted, Instant, Told, Value

# From people. `by` says who, and by which way in. It is empty when Treadle itself asks.


class Start(Value, frozen=True):
    assignment: Assignment
    settings: Settings
    plan: Plan | None = None
    handover: Handover | None = None
    policy: RepairPolicy | None = field(default=None, name="mandate")
    """With one, it has no work of its own, and rests until a repair or a person wakes it."""
    by: str = ""
    item: ItemBrief | None = None


class Resume(Value, frozen=True):
    changes: Mapping[str, object] = {}
    force: bool = False
    by: str = ""


class Change(Value, frozen=True):
    """New settings, for a track that stays as it is: running, paused or ended."""

    changes: Mapping[str, object]
    by: str = ""


class Restart(Value, frozen=True):
    changes: Mapping[str, object] = {}
    by: str = ""


class RequestHalt(Value, frozen=True):
    halt: Halt
    conclusion: Conclusion | None = None
    by: str = ""


class Move(Value, frozen=True):
    """The work is in place at `assignment`, and no process is left in the old workspace."""

    assignment: Assignment
    tree: str
    changes: Mapping[str, object] = {}
    """To its settings. They come with the move, since a turn may follow it at once."""
    taken_over: bool = False
    """By a daemon, which has only what is on the remote, and makes the workspace from that."""


class Relocate(Value, frozen=True):
    """Its repository has been renamed or moved, and `assignment` has the new paths."""

    assignment: Assignment


class RequestRemoteTask(Value, frozen=True):
    remote_task: RemoteGitTask


class Say(Value, frozen=True):
    text: str
    by: str
    detach: bool = False
    """If the words wake the track, the daemon is to host it."""
    may_answer: bool = True
    """False for an agent's words, which must settle no inbox item."""
    may_wake: bool = True
    """False if nothing could host the track. If it has ended, the words then wait for a resume."""
    always: bool = False
    reviewed_tree: str = ""
    """The tree that the words comment on, if they are a review. That answers no question."""


class Skip(Value, frozen=True):
    item: str
    """Its id, or words from its title."""
    by: str


class Attach(Value, frozen=True):
    """A person is about to work in the workspace. The track must be at rest."""

    by: str


class Withdraw(Value, frozen=True):
    prompt: str
    by: str


class Merge(Value, frozen=True):
    """Merge a commit into the worktree, have the agent resolve it, and check the result.

    The commit is in the track's repository or, for an `--anywhere` track, on its remote. What it
    brings is not the agent's change. An ended track wakes, unless it is at a limit.
    """

    commit: str
    branch: str
    """The one that the commit is from, to name it by."""
    by: str = ""
    reason: str = ""
    """What is known to be wrong with the merge."""


class RequestPull(Value, frozen=True):
    terms: PullTerms
    by: str


class Remove(Value, frozen=True):
    by: str


class EnableRepair(Value, frozen=True):
    policy: RepairPolicy
    changes: Mapping[str, object] = {}
    by: str = ""


class CancelRepair(Value, frozen=True):
    by: str


class Steer(Value, frozen=True):
    """From the whole, to the track of one of its items."""

    controls: ItemControls
    changes: tuple[tuple[str, object], ...]
    """To its settings."""


# From effects. Each names the effect that it answers, since that may no longer be wanted.


class SlotFree(EffectResult, frozen=True):
    pass


class Prepared(EffectResult, frozen=True):
    setup: CheckResult | None = None
    """How the set-up command ended, if there is one."""


class LastTree(EffectResult, frozen=True):
    tree: str


class TornDown(EffectResult, frozen=True):
    result: CheckResult | None = None
    """None if the worktree has gone."""


class Merged(EffectResult, frozen=True):
    onto: str
    conflicts: tuple[str, ...] = ()


class WorktreeGone(EffectResult, frozen=True):
    """The worktree that the effect needs has been deleted."""


class Snapshot(EffectResult, frozen=True):
    tree: str
    plan: PlanSnapshot | None = None
    protected: tuple[str, ...] = ()
    """The protected paths that have changed since the track began."""
    head: str | None = None
    merged_start_tree: str | None = None
    conflicts: str = ""
    obstacle: str = ""
    """Why the work could not be committed as git stands."""
    submodules: SubmoduleWork | None = None
    withheld: tuple[Withheld, ...] = ()
    by_checks: bool = False
    """Whether all that has changed since the last round is the checks' doing."""
    edited_tests: tuple[str, ...] = ()
    only_notes: bool = False
    """Whether all that has changed since the last round is the plan and the agent's notes."""
    only_plan: bool = False
    """The same, since the track began."""
    lines: int | None = None


class PlanRead(EffectResult, frozen=True):
    plan: PlanSnapshot


class UndeliveredFound(EffectResult, frozen=True):
    fresh_checkout: bool = False
    undelivered: tuple[str, ...] = ()
    unverified: str = ""
    """Why not even a pass in a fresh checkout would vouch for the work."""
    pristine: bool = False


class TestsSwapped(EffectResult, frozen=True):
    changed_files: ChangedTestFiles | None


class OldCodeReady(EffectResult, frozen=True):
    tests: NewTests | None


class Checked(EffectResult, frozen=True):
    result: CheckResult
    interrupted: bool = False
    quota_reset: Instant | None = None


class AfterChecks(EffectResult, frozen=True):
    tree: str
    without_artifacts: str | None = None
    saved_edits_folder: str = ""
    changed: tuple[str, ...] = ()
    lines: int | None = None


class WorkSaved(EffectResult, frozen=True):
    ref: str
    commit: str | None
    diff_lines: int | None = None
    checkpoint: Checkpoint | None = None
    exact: bool = True
    """Whether the branch has the very tree that was accepted."""


class RemoteTaskDone(EffectResult, frozen=True):
    checkpoint: Checkpoint | None = None
    error: str = ""


class PullOpened(EffectResult, frozen=True):
    pull: PublishedPull | None
    policy: RepairPolicy | None = None
    no_repair: str = ""
    """Why repair was asked for, and cannot be turned on."""


class EditsSetAside(EffectResult, frozen=True):
    ref: str
    edits_left: bool = False
    edited: bool = True
    """False if it is known that no file had changed."""


class ItemsBase(EffectResult, frozen=True):
    commit: str


class Reported(EffectResult, frozen=True):
    number: int
    report: ItemReport


class ItemsCleared(EffectResult, frozen=True):
    kept: tuple[str, ...] = ()


Command = (
    Start
    | Resume
    | Change
    | Restart
    | RequestHalt
    | Move
    | Relocate
    | RequestRemoteTask
    | Settle
    | Say
    | Skip
    | Attach
    | Withdraw
    | Merge
    | RequestPull
    | Remove
    | EnableRepair
    | CancelRepair
)
Message = (
    Command
    | EffectResult
    | Used
    | PermissionWanted
    | BackgroundResult
    | TurnOver
    | Closed
    | RepairRequested
    | CiObserved
    | Elapsed
    | Faulted
    | Notified
    | Steer
    | LandingOver
    | Told
)
