"""A check that is the verdict of a fresh session, which may not change the tree."""

import trio

from treadle.actors.checks import Query
from treadle.actors.session import RunTurn
from treadle.actors.track import prompts
from treadle.actors.track.pending import judge_request
from treadle.actors.turns import Bounds, Ending, TurnResult
from treadle.adapters.checks.reports import read_verdict
from treadle.app.effects.checks.check_run import OUTPUT_CHARACTERS, CheckRun, Finding
from treadle.app.effects.turns.turn_runner import run_turn
from treadle.text.excerpts import clip
from treadle.text.git import private_ref

MEDDLED = "The judge changed files, so its verdict is void. They were put back; its tree is {ref}."


async def run(check_run: CheckRun, source: Query) -> Finding:
    effect = check_run.effect
    origin = effect.judge.origin if effect.judge else None
    return await ask(
        check_run, prompts.judge(check_run.assignment.task, source.text, origin, effect.tree)
    )


async def ask(check_run: CheckRun, prompt: str) -> Finding:
    before = await trio.to_thread.run_sync(tree_when, check_run, "before")
    result = await take_turn(check_run, prompt)
    await check_run.job.end()
    found = finding(check_run, result)._replace(tokens=result.tokens, cost=result.cost)
    if ref := await trio.to_thread.run_sync(put_back, check_run, before):
        output = clip(f"{MEDDLED.format(ref=ref)}\n\n{found.output}", OUTPUT_CHARACTERS)
        found = found._replace(passed=False, summary="the judge changed the tree", output=output)
    # A judge words the same verdict differently each time, which must not look like progress.
    return found._replace(gist=found.summary)


async def take_turn(check_run: CheckRun, prompt: str) -> TurnResult:
    context, effect = check_run.context, check_run.effect
    request = judge_request(check_run.assignment, effect, prompt)
    bounds = Bounds(0, check_run.seconds, effect.interrupt)
    turn = RunTurn(
        effect.key, request, bounds, delivered=False, conversation=None, process=None, jobs=()
    )
    ran = await run_turn(context.setting(TREADLE_JUDGE=effect.check.name), turn, unheeded)
    return ran.finish.result


async def unheeded(*_: object) -> None:
    """A judge's progress is not recorded: only its result is."""


def finding(check_run: CheckRun, result: TurnResult) -> Finding:
    output = clip(result.text, OUTPUT_CHARACTERS)
    if result.ending in (Ending.INTERRUPTED, Ending.KILLED):
        return check_run.unfinished(output)
    if result.ending is Ending.LIMITED:
        summary = "the judge met a usage limit"
        return Finding(False, summary, output, cut=True, reset=result.reset)
    verdict = read_verdict(result.text) if result.ending is Ending.REPLIED else None
    silent = "no verdict" if result.ending is Ending.REPLIED else "the judge failed"
    summary = f"verdict {verdict}" if verdict else silent
    return Finding(verdict == "PASS", summary, output, result.seconds)


def tree_when(check_run: CheckRun, moment: str) -> str:
    """Recorded, since a host that adopts the check may find the tree changed, or put back."""
    return check_run.once(
        f"{check_run.effect.key}-{moment}", lambda: check_run.workspace.snapshot().tree
    )


def put_back(check_run: CheckRun, before: str) -> str | None:
    """If the judge changed the tree, undo that, and give the ref that keeps what it left."""

    def ref(tree: str) -> str:
        return private_ref(check_run.assignment.name, f"judge-{tree[:12]}")

    after = tree_when(check_run, "after")
    if after == before:
        return None
    now = check_run.workspace.snapshot()
    for tree in {after, now.tree} - {before}:
        check_run.workspace.git.point(ref(tree), tree)
    check_run.workspace.revert(now, before)
    return ref(after)
