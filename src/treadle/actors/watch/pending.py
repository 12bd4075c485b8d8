"""What ought to be happening for a watch."""

from collections.abc import Iterator

from msgspec.structs import replace

from treadle.actors.ci import RepairPolicy
from treadle.actors.settings import Settings
from treadle.actors.track import messages as track
from treadle.actors.track.values import Halt
from treadle.actors.watch import prompts
from treadle.actors.watch.progress import CAPPED
from treadle.actors.watch.state import LEAVING, UNSTARTED, Issue, Stage, Watch
from treadle.engine.actor import Effect, Idle, Instant, Timer

BY = "the watch"


class Scan(Idle, frozen=True):
    """Report a `Scanned` now, and at every interval from `since`, until cancelled.

    A page can shift while it is read, so one of `issues` is left out only on its own word.
    """

    since: Instant
    every: float
    issues: tuple[int, ...]
    pulls: tuple[int, ...]
    refused: tuple[int, ...] = ()


class Step(Effect, frozen=True):
    issue: int


class Read(Step, frozen=True):
    pass


class OnTrack(Step, frozen=True):
    track: str
    branch: str


class Launch(OnTrack, frozen=True):
    """Start the track at the remote's tip of the base branch, unless it has started."""

    task: str
    settings: Settings


class Follow(OnTrack, Idle, frozen=True):
    """Give the commands, once each. Then report a `Progressed` at first and at each change."""

    commands: tuple[track.Command, ...]

    def __hash__(self) -> int:
        """A host looks its effects up by value, and a command may hold a mapping."""
        return hash(self.key)


class Fetch(OnTrack, frozen=True):
    """Take in what others have pushed to the branch."""


class Publish(OnTrack, frozen=True):
    """Push the branch, fast-forward only, and open its pull request or bring it up to date."""

    title: str
    body: str
    draft: bool


class CleanUp(OnTrack, frozen=True):
    pass


def pending(watch: Watch) -> list[Effect]:
    steps = (step for issue in watch.issues.values() if (step := step_of(watch, issue)))
    return [*looking(watch), *steps, *watch.outbox.effects()]


def looking(watch: Watch) -> Iterator[Effect]:
    if watch.idle or watch is UNSTARTED:
        return
    begun = [one for one in watch.issues.values() if one.listed and one.text]
    pulls = tuple(one.pull.number for one in begun if one.pull and one.stage not in LEAVING)
    numbers = tuple(one.number for one in begun)
    refused = tuple(one.number for one in watch.issues.values() if one.stage is Stage.REFUSED)
    if watch.rescan_at is None:
        yield Scan(f"scan-{watch.scans}", watch.scans_since, watch.pace, numbers, pulls, refused)
    else:
        yield Timer(f"rescan-{watch.scans}", watch.rescan_at)
    yield from filter(None, (rest_timer(watch), *map(ci_timer, begun)))


def rest_timer(watch: Watch) -> Timer | None:
    return Timer(f"rest-{watch.rests}", watch.rest.until, by_calendar=True) if watch.rest else None


def ci_timer(issue: Issue) -> Timer | None:
    wait, pull = issue.ci_wait, issue.pull
    if wait and pull and (pull.head, pull.ci) == (wait.head, "none") and issue.awaits_ci:
        return Timer(f"issue-{issue.number}/ci-{wait.until}", wait.until)
    return None


def key_of(issue: Issue) -> str:
    return f"issue-{issue.number}/{issue.step}"


def step_of(watch: Watch, issue: Issue) -> Step | None:
    if issue.faulted:
        return None
    about = key_of(issue), issue.number, issue.track, issue.branch
    match issue.stage:
        case Stage.READING if not watch.idle:
            return Read(key_of(issue), issue.number)
        case Stage.LAUNCHING if issue.text:
            return Launch(*about, prompts.task(issue.number, issue.text), settings(watch, issue))
        case Stage.FETCHING:
            return Fetch(*about)
        case Stage.PUBLISHING if issue.text and (conclusion := issue.progress.conclusion):
            body = prompts.pull_request(issue.number, issue.progress)
            return Publish(*about, issue.text.title, body, draft=not conclusion.verified)
        case Stage.CLEANING:
            return CleanUp(*about)
    following = issue.track and issue.stage is not Stage.DONE
    return Follow(*about, commands(watch, issue)) if following else None


def settings(watch: Watch, issue: Issue) -> Settings:
    chosen = watch.settings_of(issue)
    if issue.text and not issue.text.author_writes:
        chosen = replace(chosen, pass_env=())  # No waiver gives a stranger's text a token.
    sandbox = "bwrap" if issue.sandboxed and not chosen.sandbox_command else chosen.sandbox
    return replace(chosen, sandbox=sandbox, detach=True)


def commands(watch: Watch, issue: Issue) -> tuple[track.Command, ...]:
    match issue.stage, issue.order:
        case Stage.WORKING, "restart":
            return (track.Restart(),)
        case Stage.WORKING, "feedback":
            return (track.Say(prompts.feedback(issue.feedback), BY),)
        case Stage.WORKING, "stop":
            return (track.RequestHalt(Halt.STOP, CAPPED),)
        case Stage.WORKING, "resume":
            return (track.Resume(),)
        case Stage.REPAIRING, _:
            return (track.EnableRepair(policy(watch, issue)),)
        case Stage.ENDING_REPAIR, _:
            return (track.CancelRepair(BY),)
        case Stage.STOPPING, _:
            return track.CancelRepair(BY), track.RequestHalt(Halt.STOP_NOW)
    return ()


def policy(watch: Watch, issue: Issue) -> RepairPolicy:
    terms = watch.terms
    return RepairPolicy(
        terms.github,
        terms.remote,
        issue.branch,
        attempts=terms.repair_attempts - issue.attempts,
        until=issue.repair_until,
        push=terms.push,
        poll_interval=min(terms.poll_interval, watch.every),
    )
