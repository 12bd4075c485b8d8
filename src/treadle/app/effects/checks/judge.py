"""A check that is the verdict of a fresh session, which may not change the tree."""

import re
from collections.abc import Iterator

import trio

from treadle.actors.checks import JudgePrompt
from treadle.actors.session import RunTurn
from treadle.actors.track import prompts
from treadle.actors.track.pending import judge_request
from treadle.actors.turns import Ending, TurnControls, TurnResult
from treadle.adapters.checks.verdict import read_verdict
from treadle.adapters.git.dependencies import is_build_output, is_cache
from treadle.adapters.git.disk import folders
from treadle.adapters.git.trees import Tree
from treadle.app.effects.checks.check_run import CheckRun, Finding
from treadle.app.effects.turns.turn_runner import run_turn
from treadle.text.git import private_ref
from treadle.text.shorten import clip

REASONS_CHARACTERS = 12_000  # Of a judge's reply, kept for the agent and for a person.
LINE_CHARACTERS = 2_000
GAP = "[...]"
PLACE = re.compile(r"[\w)`]:[0-9]|\b[Ll]ines? [0-9]|#L[0-9]")
"""As in `src/total.py:12`, by which a reason is told from a judge's notes to itself."""

CHANGED_FILES = (
    "The judge changed files, so its verdict is void. They were put back; its tree is {ref}."
)


async def run(check_run: CheckRun, source: JudgePrompt) -> Finding:
    effect = check_run.effect
    origin = effect.judge.old_tree if effect.judge else None
    return await ask(
        check_run, prompts.judge(check_run.assignment.task, source.text, origin, effect.tree)
    )


async def ask(check_run: CheckRun, prompt: str) -> Finding:
    before = await trio.to_thread.run_sync(recorded_tree, check_run, "before")
    result = await take_turn(check_run, prompt)
    await check_run.job.end()
    found = finding(check_run, result)._replace(tokens=result.tokens, cost=result.cost)
    if ref := await trio.to_thread.run_sync(undo_edits, check_run, before):
        output = f"{CHANGED_FILES.format(ref=ref)}\n\n{found.output}"
        found = found._replace(passed=False, summary="the judge changed the tree", output=output)
    # A judge words the same verdict differently each time, which must not look like progress.
    return found._replace(gist=found.summary)


async def take_turn(check_run: CheckRun, prompt: str) -> TurnResult:
    context, effect = check_run.context, check_run.effect
    request = judge_request(check_run.assignment, effect, prompt)
    controls = TurnControls(0, check_run.seconds, effect.interrupt)
    turn = RunTurn(
        effect.key, request, controls, delivered=False, conversation=None, process=None, jobs=()
    )
    judging = context.with_variables(TREADLE_JUDGE=effect.check.name)
    ran = await run_turn(judging, turn, ignore_progress)
    return ran.finish.result


async def ignore_progress(*_: object) -> None:
    """A judge's progress is not recorded: only its result is."""


def finding(check_run: CheckRun, result: TurnResult) -> Finding:
    output = reasons(result.text)
    if result.ending in (Ending.INTERRUPTED, Ending.KILLED):
        return check_run.unfinished(output)
    if result.ending is Ending.LIMITED:
        summary = "the judge met a usage limit"
        return Finding(False, summary, output, cut=True, reset=result.quota_reset)
    verdict = read_verdict(result.text) if result.ending is Ending.REPLIED else None
    silent = "no verdict" if result.ending is Ending.REPLIED else "the judge failed"
    summary = f"verdict {verdict}" if verdict else silent
    return Finding(verdict == "PASS", summary, output, result.seconds)


def reasons(reply: str) -> str:
    """Of a long reply: its end, what it says of particular lines, and then more of its end."""
    if len(reply) <= REASONS_CHARACTERS:
        return reply
    lines = [clip(line, LINE_CHARACTERS) for line in reply.splitlines()]
    backwards = range(len(lines) - 1, -1, -1)
    cited = [number for number in backwards if PLACE.search(lines[number])]
    following = [number + step for step in (1, 2, 3) for number in cited]
    kept, room = set(), REASONS_CHARACTERS
    for number in dict.fromkeys((*backwards[:3], *cited, *following, *range(3), *backwards)):
        if number < len(lines) and (cost := len(lines[number]) + len(GAP) + 2) <= room:
            kept.add(number)
            room -= cost

    def with_gaps() -> Iterator[str]:
        for number, line in enumerate(lines):
            if number in kept:
                yield line
            elif number == 0 or number - 1 in kept:
                yield GAP

    return "\n".join(with_gaps())


def recorded_tree(check_run: CheckRun, moment: str) -> str:
    """Recorded, since a host that adopts the check may find the tree changed, or put back."""
    return check_run.once(
        f"{check_run.effect.key}-{moment}", lambda: check_run.workspace.snapshot().tree
    )


def undo_edits(check_run: CheckRun, before: str) -> str | None:
    """Undo what the judge changed. If that was the work, give the ref that keeps what it left."""

    def ref(tree: str) -> str:
        return private_ref(check_run.assignment.name, f"judge-{tree[:12]}")

    after = recorded_tree(check_run, "after")
    if after == before:
        return None
    now = check_run.workspace.snapshot()
    changed_work = changes_work(check_run, before, after)
    for tree in {after, now.tree} - {before} - (set() if changed_work else {after}):
        check_run.workspace.git.point(ref(tree), tree)
    check_run.workspace.revert(now, before)
    return ref(after) if changed_work else None


def changes_work(check_run: CheckRun, before: str, after: str) -> bool:
    """Running the tests may leave new caches and build output, which are not the work."""

    def is_left_by_tools(path: str) -> bool:
        return is_build_output(path) or any(map(is_cache, (path, *folders(path))))

    git = check_run.workspace.git
    changes = Tree(git, before).changes(Tree(git, after))
    return any(change.old or not is_left_by_tools(path) for path, change in changes.items())
