"""Judging how a turn ended, and what became of its prompt. Nothing here disturbs the agent.

A host may die before the result is recorded, so the same spool must give the next one the same.
"""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import trio

from treadle.actors.turns import REPLY_CHARACTERS, Ending, PromptDelivery, TurnResult
from treadle.adapters.agents.dialect import Failed, Recalled, Replied, Transcripts
from treadle.app.effects.turns.stopwatch import Stopwatch
from treadle.app.effects.turns.turn_output import LINGER_SECONDS, TurnOutput
from treadle.engine.jobs.output import JobOutput
from treadle.text.usage_limits import read_limit, read_reset

ERROR_CHARACTERS = 2_000
TAIL_BYTES = 4_000  # A limit is the last thing that a command says. Before it is its work.

KILLED = (-9, -15, 128 + 9, 128 + 15)  # By KILL or TERM, as the kernel or a shell reports it.


class TurnEnd(NamedTuple):
    ending: Ending
    text: str
    reset: float | None = None


INTERRUPTED = TurnEnd(Ending.INTERRUPTED, "the turn was interrupted")
LAPSED = TurnEnd(Ending.INTERRUPTED, "the turn was ended because its host's lease lapsed")


async def judge(output: TurnOutput, stopwatch: Stopwatch, forced_end: TurnEnd | None) -> TurnResult:
    until_exit, until_silence = stopwatch.worked(), stopwatch.worked(until_last_output=True)
    if (
        output.exit
        and output.exit.cause != "exited"
        and until_exit - until_silence > LINGER_SECONDS
    ):
        output.take_as_finished()  # An earlier host, or the deadline, has ended it already.

    ending, text, reset = await end_of(output, forced_end)
    replied = ending is Ending.REPLIED
    recalled = None if replied else await recall(output)
    tokens = max(output.tokens, recalled.tokens if recalled else 0)
    # Until a model has answered, its name may be a mistake, which must not be pinned.
    proven = output.identity if replied or tokens else None
    return TurnResult(
        ending,
        PromptDelivery.DELIVERED if replied else await delivery_of(output, recalled),
        output.context.clean(text, REPLY_CHARACTERS if replied else ERROR_CHARACTERS),
        until_silence if output.outcome and (replied or not forced_end) else until_exit,
        tokens,
        proven.model if proven else None,
        proven.effort if proven else None,
        output.cost,
        reset,
        isinstance(output.outcome, Replied) and output.outcome.background,
        tuple(output.permissions.denied),
        forgotten=isinstance(output.outcome, Failed) and output.outcome.forgotten,
        withdrawn=bool(recalled and recalled.withdrawn),
    )


async def end_of(output: TurnOutput, forced_end: TurnEnd | None) -> TurnEnd:
    """A reply counts even if it came just as the turn was being interrupted."""
    job, exited = output.job, output.exit
    keeper_lost = not job.alive() and not job.exit()
    match output.outcome or await outcome_of_exit(output):
        case Replied(text):
            return TurnEnd(Ending.REPLIED, text)
        case _ if forced_end or (exited and exited.cause == "deadline"):
            return forced_end or INTERRUPTED
        case _ if exited and exited.cause == "lapsed":
            return LAPSED
        case Failed(error) if exited and exited.status in KILLED:
            return TurnEnd(Ending.KILLED, error)
        case Failed() as failed if limited := usage_limit(output, failed):
            return limited
        case Failed(error, fatal) if fatal or not keeper_lost:
            return TurnEnd(Ending.FATAL if fatal else Ending.FAILED, error)
    cause = "the agent's keeper was killed" if keeper_lost else "the agent was ended"
    return TurnEnd(Ending.KILLED, cause)


def usage_limit(output: TurnOutput, failed: Failed) -> TurnEnd | None:
    """Times are read as of the turn's end, which may be long before any host looks."""
    job, error = output.job, failed.error
    ended = job.last_active()
    words = error[-TAIL_BYTES:]
    if output.one_shot:
        words = f"{tail_of(job.stdout)}\n{tail_of(job.stderr)}"
    limit = read_limit(words, ended, output.request.limit_patterns, printed=output.one_shot)
    if not limit and not failed.limited:
        return None
    reset = failed.reset or (limit.reset if limit else read_reset(words, ended))
    if reset and reset <= ended:
        return None
    return TurnEnd(Ending.LIMITED, limit.line if limit and output.one_shot else error, reset)


def tail_of(path: Path) -> str:
    return JobOutput(path).tail(TAIL_BYTES).decode(errors="replace")


async def outcome_of_exit(output: TurnOutput) -> Replied | Failed | None:
    exited = output.exit
    if exited is None or exited.cause != "exited":
        return None
    if output.one_shot and exited.status == 0:
        return output.dialect.exited(0, "")
    stderr = await trio.to_thread.run_sync(
        output.context.excerpt, output.job.stderr, ERROR_CHARACTERS
    )
    return output.dialect.exited(exited.status, stderr)


async def recall(output: TurnOutput) -> Recalled | None:
    if not output.prompt_sent():
        return None
    transcripts = output.dialect.transcripts(output.context.environment)
    return await trio.to_thread.run_sync(output.dialect.recall, lines_of(transcripts))


async def delivery_of(output: TurnOutput, recalled: Recalled | None) -> PromptDelivery:
    """Whether a prompt that got no reply is in the conversation."""
    if not output.prompt_sent() or (recalled and recalled.withdrawn):
        return PromptDelivery.UNSENT
    if output.prompt_stored() or (output.receipt and output.outcome):
        return PromptDelivery.DELIVERED
    transcripts = output.dialect.transcripts(output.context.environment)
    if await trio.to_thread.run_sync(hold_prompt, transcripts):
        return PromptDelivery.DELIVERED
    # An agent says that it has a prompt before it acts on it. Only a refusal, or a keeper that
    # saw the agent out, shows that the silence is real, and not output lost in a power cut.
    # And silence shows nothing of an agent that neither says so nor keeps a transcript.
    telling = output.dialect.acknowledges or transcripts
    unread = output.receipt is None and (output.outcome or (output.exit and telling))
    return PromptDelivery.UNSENT if unread else PromptDelivery.UNKNOWN


def hold_prompt(transcripts: Transcripts | None) -> bool:
    if transcripts is None:
        return False
    mark = transcripts.mark.encode()
    return any(mark in line for line in lines_of(transcripts))


def lines_of(transcripts: Transcripts | None) -> Iterator[bytes]:
    for name in sorted(glob.glob(transcripts.pattern)) if transcripts else ():  # noqa: PTH207
        with Path(name).open("rb") as transcript:
            yield from transcript
