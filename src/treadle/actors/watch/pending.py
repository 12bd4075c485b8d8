"""What ought to be happening for a watch."""

from collections.abc import Iterator

from msgspec.structs import replace

from treadle.actors.ci import RepairPolicy
from treadle.actors.settings import Settings
from treadle.actors.track import messages as track
from treadle.actors.track.actor import TRACK
from treadle.actors.track.values import Halt
from treadle.actors.watch import prompts
from treadle.actors.watch import state as s
from treadle.actors.watch.messages import CAPPED
from treadle.actors.watch.state import UNSTARTED, Issue, IssueWork, Watch
from treadle.engine.actor import Effect, Idle, Instant, Tell, TellAll, Timer, Value

BY = "the watch"


class ScanBoard(Idle, frozen=True):
    """Report a `Scanned` now, and at every interval from `since`, until cancelled.

    A page can shift while it is read, so one of `issues` is looked up before it is left out.
    """

    since: Instant
    every: float
    issues: tuple[int, ...]
    pulls: tuple[int, ...]
    refused: tuple[int, ...] = ()


class IssueStep(Effect, frozen=True):
    issue: int


class Read(IssueStep, frozen=True):
    pass


class OnTrack(IssueStep, frozen=True):
    track: str
    branch: str


class TellTrack(TellAll, frozen=True):
    issue: int


class Launch(Value, frozen=True):
    """Stands for a track's `Start`, which can be made only once the base branch is fetched."""

    issue: int
    track: str
    branch: str
    task: str
    settings: Settings


class Follow(OnTrack, Idle, frozen=True):
    """Report a `Progressed` at first and at each change."""


class Fetch(OnTrack, frozen=True):
    """Take in what others have pushed to the branch."""

    with_base: bool = False
    """Fetch the base branch too, and give its tip."""


class Publish(OnTrack, frozen=True):
    """Push the branch, fast-forward only, and open its pull request or bring it up to date."""

    title: str
    body: str
    draft: bool


class CleanUp(OnTrack, frozen=True):
    pass


def pending(watch: Watch) -> list[Effect]:
    steps = (step for issue in watch.issues.values() if (step := step_of(watch, issue)))
    return [*scans_and_timers(watch), *steps, *watch.outbox.effects()]


def scans_and_timers(watch: Watch) -> Iterator[Effect]:
    if watch.idle or watch is UNSTARTED:
        return
    begun = [one for one in watch.issues.values() if one.listed and one.was_read]
    staying = (one for one in begun if not isinstance(one.phase, s.Leaving | s.Handled))
    pulls = tuple(one.pull.number for one in staying if one.pull)
    numbers = tuple(one.number for one in begun)
    refused = tuple(n for n, one in watch.issues.items() if isinstance(one.phase, s.LabelRefused))
    if watch.rescan_at is None:
        yield ScanBoard(
            f"scan-{watch.scans}", watch.scans_since, watch.scan_interval, numbers, pulls, refused
        )
    else:
        yield Timer(f"rescan-{watch.scans}", watch.rescan_at)
    yield from filter(None, (rest_timer(watch), *map(ci_timer, begun)))


def rest_timer(watch: Watch) -> Timer | None:
    return Timer(f"rest-{watch.rests}", watch.rest.until, wall_clock=True) if watch.rest else None


def ci_timer(issue: Issue) -> Timer | None:
    wait, pull = issue.pr and issue.pr.ci_wait, issue.pull
    if wait and pull and (pull.head, pull.ci) == (wait.head, "none") and issue.awaits_ci:
        return Timer(f"issue-{issue.number}/ci-{wait.until}", wait.until)
    return None


def launch_key(watch: Watch) -> str:
    """Its tracks' logs have this, which tells them from any other track of the same name."""
    return f"watch/{watch.name}"


def step_of(watch: Watch, issue: Issue) -> IssueStep | TellTrack | None:
    number, phase = issue.number, issue.phase
    key = f"issue-{number}/{phase.step}"
    if issue.faulted:
        return None
    if not isinstance(phase, s.WithTrack):
        return Read(key, number) if isinstance(phase, s.ReadingText) and not watch.idle else None
    work, stream = phase.work, TRACK.stream(phase.work.track)
    about = key, number, work.track, work.branch
    match phase:
        case s.Launching():
            task, settings = prompts.task(number, work.text), track_settings(watch, work)
            launch = Launch(number, work.track, work.branch, task, settings)
            return TellTrack(key, (Tell(launch_key(watch), stream, launch),), number)
        case s.Fetching(feedback):
            return Fetch(*about, with_base=feedback is None)
        case s.Publishing() if conclusion := work.progress.conclusion:
            body = prompts.pull_request(number, work.progress)
            return Publish(*about, work.text.title, body, draft=not conclusion.verified)
        case s.Cleaning():
            return CleanUp(*about)
    if not phase.followed and (due := commands(watch, phase)):
        tells = tuple(Tell(f"{key}/{index}", stream, one) for index, one in enumerate(due))
        return TellTrack(key, tells, number)
    return Follow(*about)


def track_settings(watch: Watch, work: IssueWork) -> Settings:
    chosen = watch.settings_of(work)
    if not work.text.author_writes:
        chosen = replace(chosen, pass_env=())  # No waiver gives a stranger's text a token.
    sandbox = "bwrap" if work.sandboxed and not chosen.sandbox_command else chosen.sandbox
    return replace(chosen, sandbox=sandbox, detach=True)


def commands(watch: Watch, phase: s.WithTrack) -> tuple[track.Command, ...]:
    match phase:
        case s.InProgress("restart"):
            return (track.Restart(),)
        case s.InProgress(s.Feedback(remarks)):
            return (track.Say(prompts.feedback(remarks), BY),)
        case s.InProgress(s.MergeBase(commit)):
            return (track.Merge(commit, watch.terms.base_branch, BY),)
        case s.InProgress("stop"):
            return (track.RequestHalt(Halt.STOP, CAPPED),)
        case s.InProgress("resume"):
            return (track.Resume(),)
        case s.Repairing():
            return (track.EnableRepair(repair_policy(watch, phase)),)
        case s.EndingRepair():
            return (track.CancelRepair(BY),)
        case s.Stopping():
            return track.CancelRepair(BY), track.RequestHalt(Halt.STOP_NOW)
    return ()


def repair_policy(watch: Watch, phase: s.Repairing) -> RepairPolicy:
    terms = watch.terms
    return RepairPolicy(
        terms.push_github,
        terms.push_remote,
        phase.work.branch,
        attempts=terms.repair_attempts - phase.pr.repair_attempts,
        until=phase.until,
        push=terms.push,
        poll_interval=min(terms.poll_interval, watch.every),
        ignored_checks=terms.ignored_checks,
    )
