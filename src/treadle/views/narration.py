"""The wording of each event, for the live display, `log` and the timeline.

What an event means beside the earlier ones comes from the history. Bookkeeping gives no lines.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from treadle.actors import outbox, promotion, repair, session
from treadle.actors.agent import Agent
from treadle.actors.checks import CheckResult
from treadle.actors.counting import Tally
from treadle.actors.landing_protocol import PromotionRequested, SentBack
from treadle.actors.repair_protocol import Result
from treadle.actors.track import events as track
from treadle.actors.track.evidence import fails_without_change
from treadle.actors.track.values import Conclusion, Halt, Outcome, Purpose
from treadle.actors.track.wording import on_one_line, remarks_in
from treadle.actors.turns import Ending
from treadle.engine import owner
from treadle.text.durations import format_duration
from treadle.text.shorten import counted, headline, last_lines, listed
from treadle.views.history import TrackHistory
from treadle.views.item_history import ItemRecord
from treadle.views.own_history import OwnHistory, Verdict, verdict_of

Tone = Literal["plain", "heading", "quiet", "good", "bad", "warning"]

TAIL_LINES = 6  # Of a failed check. The agent and `log --json` get the whole excerpt.

PROMPTS = {
    "task": "the task",
    "go_on": "told to continue",
    "nudge": "a nudge for the missing tag",
    "correction": "a correction",
    "recheck": "told to check again",
    "background": "the agent continues by itself, with a background result",
    "repair": "the CI failure",
    "person": "a person's message",
}
WAITS = {
    "retry": "before trying again",
    "background": "for background work",
    "usage_limit": "for the usage limit to reset",
}
HALTS = {
    Halt.PAUSE: "Pausing when the turn has finished",
    Halt.STOP: "Stopping when the turn has finished",
    Halt.STOP_NOW: "Stopping now",
}

ITEM_MILESTONES = (track.ItemStarted, track.ItemFinished)
TROUBLE = ("bad", "warning")


class Line(NamedTuple):
    tone: Tone
    text: str
    margin: str = ""
    """What stands before quoted text, and again on each row if the text is wrapped."""


def quoted(text: str) -> Line:
    return Line("quiet", text, "    │ ")


def narrate(event: object, history: TrackHistory, *, brief: bool = False) -> list[Line]:
    """The history has been given the event. Brief leaves out what goes well within an item."""
    lines = lines_of(event, history)
    if (item := history.item) is None:
        return lines
    if brief and not is_item_news(event, lines):
        return []
    label = item_label(item.id)
    return [
        line._replace(margin=label + line.margin.removeprefix("  "))
        if line.margin
        else line._replace(text=label + line.text.removeprefix("  "))
        for line in lines
    ]


def item_label(item_id: str) -> str:
    return f"[{headline(item_id, 20)}] "


def is_item_news(event: object, lines: list[Line]) -> bool:
    """A check may fail and the item still land, so the rejection is the news."""
    if isinstance(event, track.CheckFinished | promotion.MergeChecked | promotion.MergeOutdated):
        return False
    return isinstance(event, ITEM_MILESTONES) or any(one.tone in TROUBLE for one in lines)


def lines_of(event: object, history: TrackHistory) -> list[Line]:
    """Those about an item do not say which."""
    if history.item:
        return list(item_lines(event, history.item))
    return [
        *landing_lines(event),
        *lifecycle_lines(event, history),
        *workspace_lines(event),
        *inbox_lines(event),
        *turn_lines(event, history),
        *plan_lines(event),
        *round_lines(event, history),
        *promotion_lines(event),
        *repair_lines(event),
    ]


def open_headings(history: OwnHistory) -> list[Line]:
    """The headings of what is under way, for a display that begins after them."""
    if history.in_turn:
        return [iteration_heading(history), turn_heading(history)]
    return baseline_heading(history) if history.in_baseline else []


def baseline_heading(history: OwnHistory) -> list[Line]:
    has_checks = any(check.role == "regular" for check in history.settings.checks)
    title = "Checks before the work goes on" if history.iteration.number else "Checks at the start"
    return [Line("heading", title)] if has_checks else []


def iteration_heading(history: OwnHistory) -> Line:
    if history.iteration.of_plan:
        return Line("heading", "The whole plan")
    item = f": {history.iteration.title}" if history.iteration.title else ""
    return Line("heading", f"Iteration {history.iteration.number}{item}")


def turn_heading(history: OwnHistory) -> Line:
    turn = history.run.turn
    assert turn.prompt
    which = f" ({turn.prompt.id})" if turn.prompt.said_by else ""
    return Line("plain", f"  Turn {turn.number}: {PROMPTS[turn.prompt.kind]}{which}")


def attribution(by: str) -> str:
    return f", by {by}" if by else ""


def agent_label(agent: Agent) -> str:
    return headline(agent.command or "@".join(filter(None, (agent.name, agent.model))), 60)


def lifecycle_lines(event: object, history: OwnHistory) -> Iterator[Line]:
    match event:
        case track.TrackStarted(assignment, settings):
            yield Line("heading", f"Track {assignment.name}: {headline(assignment.task)}")
            agent = headline(settings.agent_command or settings.agent, 60)
            where = "on any machine" if assignment.anywhere else f"in {assignment.folder}"
            yield Line("quiet", f"  {agent} {where}")
            if assignment.worktree:
                yield Line("quiet", f"  on {assignment.branch}, from {assignment.first_commit[:8]}")
            else:
                yield from baseline_heading(history)
        case owner.Acquired(host, replaced) if replaced:
            new, old = host_label(host, replaced), host_label(replaced, host)
            yield Line("warning", f"Host {new} took over from host {old}")
        case track.SettingsChanged(settings, changed, by):
            values = ", ".join(f"{key} = {setting(key, getattr(settings, key))}" for key in changed)
            yield Line("plain", f"Settings changed: {values}{attribution(by)}")
        case track.HaltRequested(halt, conclusion, by):
            reason = f": {conclusion.reason}" if conclusion else ""
            yield Line("warning", HALTS[halt] + reason + attribution(by))
        case track.TrackPaused():
            yield Line("warning", "Paused")
        case track.TrackResumed(by):
            yield Line("plain", f"Resumed{attribution(by)}")
        case track.TrackRestarted(by):
            yield Line("heading", f"Restarted{attribution(by)}")
        case track.TrackEnded(conclusion):
            yield ending(conclusion)


def workspace_lines(event: object) -> Iterator[Line]:
    match event:
        case track.PreparationStarted():
            yield Line("heading", "Preparing the worktree")
        case track.PreparationFinished(setup):
            yield from check_lines(setup) if setup else ()
            if setup is None or setup.passed:
                yield Line("heading", "The worktree is ready")
        case track.TeardownFinished(result) if result:
            yield Line("heading", "Tearing the worktree down")
            yield from check_lines(result)
        case track.MergeRequested(commit, branch, by):
            yield Line("heading", f"Asked to merge {branch} ({commit[:8]}){attribution(by)}")
        case track.MergeApplied(_, conflicts) if conflicts:
            yield Line("warning", f"The merge has conflicts in {listed(conflicts)}")
        case track.MergeApplied():
            yield Line("heading", "The merge has no conflicts")
        case track.TrackMoved(assignment, tree):
            machine = assignment.anywhere and assignment.machine
            place = f"the machine {machine.label}" if machine else assignment.workspace
            yield Line("heading", f"Moved to {place}, with the tree {tree[:8]}")
        case track.RepositoryMoved(assignment):
            yield Line("plain", f"Its repository is now {assignment.repository}")
        case track.IterationAbandoned(iteration) if iteration:
            yield Line("plain", f"Its host was lost, so iteration {iteration} starts over.")


def inbox_lines(event: object) -> Iterator[Line]:
    match event:
        case track.PromptWithdrawn(prompt_id, by):
            yield Line("plain", f"Withdrawn: {prompt_id}{attribution(by)}")
        case track.PromptQueued(prompt) if prompt.kind == "person":
            always = ", for every later session too" * prompt.always
            yield Line("plain", f"Queued {prompt.id}{always}: {headline(prompt.text)}")
        case track.PersonAttached(by):
            yield Line("warning", f"Attached{attribution(by)}. The agent will be told")
        case outbox.NotificationFailed(_, error, retry_at=None):
            yield Line("warning", f"A notification could not be sent: {headline(error, 200)}")
        case track.PersonAsked(item):
            yield Line("warning", f"Needs you ({item.id}): {item.summary}")
        case track.PersonNotified(item):
            yield Line("warning", f"In the inbox ({item.id}): {item.summary}")
        case track.ItemSettled(item_id, action, by):
            yield Line("plain", f"Settled {item_id}: {action}, by {by}")


def turn_lines(event: object, history: OwnHistory) -> Iterator[Line]:
    match event:
        case track.IterationStarted():
            yield iteration_heading(history)
        case track.TurnStarted():
            yield turn_heading(history)
        case track.ModelPinned(model, effort):
            yield Line("quiet", f"  Model pinned: {model}" + (f", {effort}" if effort else ""))
        case session.AgentActed(activity):
            for act in activity:
                mark = {"text": "│", "tool": "$", "warning": "!"}[act.kind]
                tone: Tone = "warning" if act.kind == "warning" else "quiet"
                yield from (Line(tone, line, f"    {mark} ") for line in act.text.splitlines())
        case track.TurnEnded(ending=Ending.INTERRUPTED):
            yield Line("warning", "  The turn was interrupted")
        case track.TurnEnded(ending=Ending.LIMITED, error=error):
            yield Line("warning", f"  Usage limit: {headline(error, 200)}")
        case track.AgentSwitched(agent):
            yield Line("warning", f"  Switching to {agent_label(agent)}")
        case track.SessionDiscarded(fresh_session=True):
            yield Line("warning", "  Giving the iteration a fresh session")
        case track.Escalated(agent, reason):
            yield Line("warning", f"  Escalating to {agent_label(agent)}: {headline(reason, 200)}")
        case session.ReminderSent(percent):
            yield Line("warning", f"    ! reminded that its context is {percent}% full")
        case track.TurnEnded(error=error) if error:
            yield Line("bad", f"  The turn failed: {headline(error, 200)}")
        case track.TurnEnded(lessons=lessons) if lessons:
            yield Line("quiet", f"  Kept {counted(len(lessons), 'lesson')} for later sessions")
        case track.WaitStarted(reason, since, until):
            yield Line("warning", f"  Waiting {format_duration(until - since)} {WAITS[reason]}")


def plan_lines(event: object) -> Iterator[Line]:
    match event:
        case track.PlanClaimed():
            yield Line("heading", "No item is left. Checking the whole plan")
        case track.ItemsClosed(kept):
            yield from (Line("warning", f"A worktree is kept. {one}") for one in kept)
        case track.PlanItemBlocked(cause="blocked"):
            yield Line("warning", "  The item is blocked")
        case track.PlanItemBlocked(cause="failed", summary=summary):
            yield Line("bad", f"  Giving up on the item: {summary}")
        case track.PlanItemBlocked(cause="dropped"):
            yield Line("warning", "  The item is no longer wanted")
        case track.WorkSetAside(ref, edits_left=True):
            yield Line("warning", f"  Its edits stay, and are kept in {ref}")
        case track.WorkSetAside(ref):
            yield Line("warning", f"  Its edits are set aside in {ref}")
        case track.PlanItemSkipped(title=title, by=by):
            yield Line("warning", f'Skipped "{headline(title)}"{attribution(by)}')
        case track.PlanAdopted(summary=summary):
            yield Line("warning", headline(summary, 500))


def item_lines(event: object, item: ItemRecord) -> Iterator[Line]:
    """Halts, messages and questions are told once, as the whole's."""
    match event:
        case track.ItemStarted():
            after = f" (after {item.waited_for})" if item.waited_for else ""
            yield Line("heading", f"Started: {item.title}{after}")
        case track.ItemFinished():
            yield item_ending(item)
        case track.PreparationFinished(result) | track.TeardownFinished(result) if result:
            yield from check_lines(result)
        case track.CheckFinished() if item.own.purpose is Purpose.BASELINE:
            return  # As a rule, these are the results of the commit that it starts from.
        case track.RoundStarted(purpose=Purpose.BASELINE):
            return
        case track.IterationStarted() | track.SaveRecorded():
            return
        case track.ClaimAccepted() | track.ClaimRejected() | track.ClaimHeld():
            yield verdict_line(verdict_of(event, item.own.claim), "Claim")  # Whatever its tag.
        case track.WorkSetAside():
            yield from plan_lines(event)
        case promotion.MergeConflicted(files=files):
            yield Line("plain", f"  Its merge has conflicts in {files}")
        case promotion.MergeMade(onto):
            yield Line("quiet", f"  Merged with {onto[:8]}")
        case promotion.CheckPostponed():
            yield Line("warning", "  Its judge met a usage limit, so it waits for the reset")
        case promotion.MergeOutdated():
            yield Line("warning", "  An item ahead of it will not land, so merging again")
        case promotion.MergeChecked() | promotion.RoundRepeated() | promotion.BranchMoved():
            yield from promotion_lines(event)
        case _:
            yield from landing_lines(event)
            yield from turn_lines(event, item.own)
            yield from round_lines(event, item.own)


def item_ending(item: ItemRecord) -> Line:
    if item.commit and item.ended:
        took = format_duration(item.seconds_by(item.ended.time))
        figures = f"{counted(item.spent.turns, 'turn')}, {took}"
        return Line("good", f"Landed as {item.commit[:8]}: {item.title} ({figures})")
    if item.result == "dropped":
        return Line("warning", f"Dropped: {item.title}")
    tone: Tone = "bad" if item.result == "failed" else "warning"
    return Line(tone, f"Set aside as {item.result}: {headline(item.summary, 200)}")


def landing_lines(event: object) -> Iterator[Line]:
    match event:
        case track.LandingRequested():
            yield Line("plain", "  In the merge queue")
        case track.LandingFinished(SentBack(reason)):
            yield Line("bad", f"  Sent back: {reason}")


def round_lines(event: object, history: OwnHistory) -> Iterator[Line]:
    match event:
        case track.CheckFinished(result) if history.purpose is Purpose.OLD_CODE:
            yield old_code_line(result)
        case track.CheckFinished(result) | track.SetupFinished(result):
            yield from check_lines(result)
        case track.RoundStarted(purpose=Purpose.BASELINE) if (
            history.in_worktree or not history.in_baseline
        ):
            yield from baseline_heading(history)  # Elsewhere, it follows the track's own heading.
        case track.UndeliveredRecorded(fresh_checkout=True):
            yield Line("quiet", "  Checking in a fresh checkout")
        case track.RoundStarted(purpose=Purpose.WORKSPACE_RECHECK):
            yield Line("plain", "  Checking again, with the files that are not delivered")
        case track.RoundVoided(reason):
            yield Line("warning", f"  The checks do not count: {reason}")
        case track.ClaimAccepted() | track.ClaimRejected() | track.ClaimHeld():
            yield verdict_line(verdict_of(event, history.claim))
        case track.OldTestsSwappedIn(changed_files) if changed_files:
            yield Line("plain", f"  Checking again with {listed(changed_files.paths)} as before")
        case track.OldCodeCheckedOut(tests) if tests:
            yield Line("plain", "  Running the new tests on the old code")
        case track.RoundStarted(purpose=Purpose.REVIEW):
            yield Line("plain", "  Reviewing the work")
        case track.RoundFinished(saved_edits_folder=saved) if saved:
            yield Line("warning", f"  Edits made to those files meanwhile are saved in {saved}")
        case track.RoundStarted(purpose=Purpose.RECOVERY):
            yield Line("warning", "  Stuck, so running the recovery checks")
        case track.TreeRecorded(claim=claim, progress=progress) if claim and progress:
            yield Line("plain", f"  {progress.ticks.count('1')}/{len(progress.ticks)} items ticked")
        case track.CheckpointPushed(checkpoint):
            yield Line("quiet", f"  Kept on the remote as {checkpoint.ref}")
        case track.SaveRecorded(commit=commit) if commit:
            yield Line("quiet", f"  Committed {commit[:8]}")


def promotion_lines(event: object) -> Iterator[Line]:
    match event:
        case track.PullRequested(_, by):
            yield Line("heading", f"Pushing the branch for a pull request{attribution(by)}")
        case track.PullPublished(None):
            yield Line("warning", "  The branch changes nothing, so there is none")
        case track.PullPublished(pull) if pull:
            yield Line("good", f"  Pull request #{pull.number} ({pull.state}): {pull.url}")
        case track.TrackRemoved(by):
            yield Line("warning", f"Removed{attribution(by)}")
        case PromotionRequested(by, work, into, settings):
            yield Line("heading", f"Promoting {work[:8]} into {into}, for {by}")
            if not settings.checks:
                yield Line("warning", "  There are no checks to run on the merge")
        case promotion.MergeMade(onto, commit) if onto == commit:
            yield Line("plain", "  The branch has this work already")
        case promotion.MergeMade(is_verified=True):
            yield Line(
                "plain", "  The checks have passed on this very tree, so they do not run again"
            )
        case promotion.MergeChecked(result):
            yield from check_lines(result)
        case promotion.RoundRepeated(reason):
            yield Line("warning", f"  The checks do not count: {reason}")
        case promotion.BranchMoved():
            yield Line("warning", "  The branch has moved meanwhile, so merging again")
        case promotion.Promoted(into, commit):
            yield Line("good", f"Promoted: {into} has {commit[:8]}")
        case promotion.PromotionRefused(reason):
            yield Line("bad", f"Not promoted: {reason}")
        case promotion.PromotionClosed(error) if error:
            yield Line("warning", f"Could not clean up after the promotion: {error}")


def repair_lines(event: object) -> Iterator[Line]:
    match event:
        case track.RepairEnabled(policy):
            terms = f"{policy.attempts} at most, {'with' if policy.push else 'without'} push"
            yield Line("heading", f"Repairs enabled for {policy.branch}: {terms}")
        case track.RepairDisabled(_, summary):
            yield Line("warning", summary)
        case track.AttemptOpened(number, sha, failures):
            failing = listed([failure.name for failure in failures])
            yield Line("heading", f"Repair {number}: {sha[:8]} fails {failing}")
        case repair.RerunStarted(ours):
            yield Line("plain", "  Running the failed jobs again" if ours else "  Waiting for CI")
        case repair.FailureConfirmed():
            yield Line("bad", "  The failure stands")
        case repair.ObstacleCleared("GitHub"):
            yield Line("plain", "  GitHub can be reached again")
        case repair.ObstacleCleared(by):
            yield Line("plain", f"  Continuing, approved by {by}")
        case track.RepairRunStarted():
            yield Line("heading", "Beginning the loop again, on the red commit")
        case repair.FixReady(commit):
            yield Line("plain", f"  The fix is {commit[:8]}")
        case repair.FixPushed():
            yield Line("plain", "  Pushed. Waiting for CI")
        case track.AttemptClosed(result, summary):
            yield Line(result_tone(result), f"Repair ended as {result.words}: {summary}")


def verdict_line(verdict: Verdict, name: str = "") -> Line:
    claim = name or verdict.claim or "The approach was"
    match verdict.decision:
        case "accepted":
            return Line("good", f"  {claim} accepted")
        case "rejected":
            return Line("bad", f"  {claim} rejected: {verdict.reason}")
        case "held":
            return Line("warning", f"  {claim} held for a person")


def result_tone(result: Result) -> Tone:
    if result is Result.GREEN:
        return "good"
    return "bad" if result in (Result.STILL_RED, Result.FAILED) else "warning"


def check_lines(result: CheckResult) -> Iterator[Line]:
    """The first line says how it ended."""
    name, tests = headline(result.name), result.tests
    figures = [*(counts(tests) if tests else ()), format_duration(result.seconds)]
    figures += [counted(result.tokens, "token")] * bool(result.tokens)
    figures += ["run alone"] * result.alone
    if result.passed:
        how = f"passed on attempt {result.attempt}" if result.tries > 1 else "failed before"
        figures += [f"flaky: {how}"] * result.flaky
        yield Line("warning" if result.flaky else "good", f"  ✓ {name} ({', '.join(figures)})")
    else:
        figures += [f"attempt {result.attempt}"] * (result.tries > 1)
        yield Line("bad", f"  ✗ {name} ({', '.join([result.summary, *figures])})")
    if result.verdict:
        yield from remark_lines(remarks_in(result))
    elif not result.passed:
        yield from map(quoted, last_lines(result.output, TAIL_LINES))
    if tests and tests.flaky:
        yield Line("warning", f"    Flaky: {on_one_line(tests.flaky)}")


def counts(tests: Tally) -> list[str]:
    kinds = ("passed", tests.passed), ("failed", tests.failed), ("skipped", tests.skipped)
    return [f"{count:,} {what}" for what, count in kinds if count] or ["no tests"]


def remark_lines(remarks: str) -> Iterator[Line]:
    return (quoted(line) for line in remarks.splitlines() if line.strip())


def old_code_line(result: CheckResult) -> Line:
    """Here a failure is good news: it shows that the tests need the work."""
    name, took = headline(result.name), format_duration(result.seconds)
    if failing := result.tests.fail_here.count if result.tests else 0:
        fail = f"{counted(failing, 'test')} {'fails' if failing == 1 else 'fail'}"
        return Line("good", f"  ✓ {name}: {fail} without the change ({took})")
    if fails_without_change(result):
        return Line("good", f"  ✓ {name} fails without the change ({took})")
    if result.passed:
        return Line("plain", f"  · {name} passes without the change too ({took})")
    return Line("plain", f"  · {name} shows nothing on the old code ({result.summary}, {took})")


def ending(conclusion: Conclusion) -> Line:
    if conclusion.outcome is not Outcome.COMPLETE:
        return Line("bad", f"Ended as {conclusion.outcome}: {conclusion.reason}")
    if conclusion.verified:
        return Line("good", f"Complete and verified: {conclusion.reason}")
    return Line("warning", f"Complete but unverified: {conclusion.reason}")


def setting(key: str, value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(str(getattr(part, "name", part)) for part in value) or "none"
    if isinstance(value, float):
        return f"{value:g}" if key == "max_cost" else format_duration(value)
    return (value or "none") if isinstance(value, str) else str(value).lower()


def host_label(host: owner.HostId, other: owner.HostId) -> str:
    apart = host.machine and other.machine and host.machine.id != other.machine.id
    return f"{host.pid} on {host.machine.label}" if host.machine and apart else str(host.pid)
