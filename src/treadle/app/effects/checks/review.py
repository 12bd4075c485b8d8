"""The review: a judge that is shown the change, and asked whether it does what the task says."""

import trio

from treadle.actors.checks import Query
from treadle.actors.track import prompts
from treadle.app.effects.checks import judge
from treadle.app.effects.checks.check_run import CheckRun, Finding
from treadle.app.effects.checks.review_diff import diff_for_review


async def run(check_run: CheckRun, source: Query) -> Finding:
    effect = check_run.effect
    origin = effect.judge and effect.judge.origin
    assert origin
    diff, left_out = await trio.to_thread.run_sync(
        diff_for_review, check_run.workspace.git, origin, effect.tree, check_run.context.redact
    )
    prompt = prompts.review_with_diff(source.text, diff, left_out, origin, effect.tree)
    return await judge.ask(check_run, prompt)
