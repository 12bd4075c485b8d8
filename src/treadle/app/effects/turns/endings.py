"""Judging how a turn ended, and what became of its prompt. Nothing here disturbs the agent.

A host may die before the result is recorded, so the same spool must give the next one the same.
"""

import glob
from pathlib import Path
from typing import NamedTuple

import trio

from treadle.actors.turns import Delivery, Ending, TurnResult
from treadle.adapters.agents.dialect import Failed, Replied, Transcripts
from treadle.app.effects.turns.stopwatch import Stopwatch
from treadle.app.effects.turns.transcript import LINGER_SECONDS, Hearing
from treadle.engine.jobs.output import Output
from treadle.text.usage_limits import read_limit, read_reset

REPLY_CHARACTERS = 8_000
ERROR_CHARACTERS = 2_000
LAST_WORDS_BYTES = 4_000  # A limit is the last thing that a command says. Before it is its work.

KILLED = (-9, -15, 128 + 9, 128 + 15)  # By KILL or TERM, as the kernel or a shell reports it.


class End(NamedTuple):
    ending: Ending
    text: str
    reset: float | None = None


INTERRUPTED = End(Ending.INTERRUPTED, "the turn was interrupted")
LAPSED = End(Ending.INTERRUPTED, "the turn was ended because its host's lease lapsed")


async def judge(heard: Hearing, stopwatch: Stopwatch, imposed: End | None) -> TurnResult:
    """`imposed` is how Treadle has ended the turn, if it has."""
    until_exit, until_silence = stopwatch.worked(), stopwatch.worked(until_last_output=True)
    if heard.exit and heard.exit.cause != "exited" and until_exit - until_silence > LINGER_SECONDS:
        heard.take_as_finished()  # An earlier host, or the deadline, has ended it already.

    ending, text, reset = await end_of(heard, imposed)
    replied = ending is Ending.REPLIED
    # Until a model has answered, its name may be a mistake, which must not be pinned.
    proven = heard.identity if replied or heard.tokens else None
    return TurnResult(
        ending,
        Delivery.DELIVERED if replied else await delivery_of(heard),
        heard.context.clean(text, REPLY_CHARACTERS if replied else ERROR_CHARACTERS),
        until_silence if heard.outcome and (replied or not imposed) else until_exit,
        heard.tokens,
        proven.model if proven else None,
        proven.effort if proven else None,
        heard.cost,
        reset,
        isinstance(heard.outcome, Replied) and heard.outcome.background,
        tuple(heard.permissions.denied),
        forgotten=isinstance(heard.outcome, Failed) and heard.outcome.forgotten,
    )


async def end_of(heard: Hearing, imposed: End | None) -> End:
    """A reply counts even if it came just as the turn was being interrupted."""
    job, exited = heard.job, heard.exit
    keeper_lost = not job.alive() and not job.exit()
    match heard.outcome or await outcome_of_exit(heard):
        case Replied(text):
            return End(Ending.REPLIED, text)
        case _ if imposed or (exited and exited.cause == "deadline"):
            return imposed or INTERRUPTED
        case _ if exited and exited.cause == "lapsed":
            return LAPSED
        case Failed(error) if exited and exited.status in KILLED:
            return End(Ending.KILLED, error)
        case Failed() as failed if limited := usage_limit(heard, failed):
            return limited
        case Failed(error, fatal) if fatal or not keeper_lost:
            return End(Ending.FATAL if fatal else Ending.FAILED, error)
    cause = "the agent's keeper was killed" if keeper_lost else "the agent was ended"
    return End(Ending.KILLED, cause)


def usage_limit(heard: Hearing, failed: Failed) -> End | None:
    """Times are read as of the turn's end, which may be long before any host looks."""
    job, error = heard.job, failed.error
    ended = job.last_active()
    words = error[-LAST_WORDS_BYTES:]
    if heard.one_shot:
        words = f"{last_words(job.stdout)}\n{last_words(job.stderr)}"
    limit = read_limit(words, ended, heard.request.limit_patterns)
    if not limit and not failed.limited:
        return None
    reset = failed.reset or (limit.reset if limit else read_reset(words, ended))
    if reset and reset <= ended:
        return None
    return End(Ending.LIMITED, limit.line if limit and heard.one_shot else error, reset)


def last_words(path: Path) -> str:
    return Output(path).tail(LAST_WORDS_BYTES).decode(errors="replace")


async def outcome_of_exit(heard: Hearing) -> Replied | Failed | None:
    exited = heard.exit
    if exited is None or exited.cause != "exited":
        return None
    if heard.one_shot and exited.status == 0:
        return heard.dialect.exited(0, "")
    stderr = await trio.to_thread.run_sync(
        heard.context.excerpt, heard.job.stderr, ERROR_CHARACTERS
    )
    return heard.dialect.exited(exited.status, stderr)


async def delivery_of(heard: Hearing) -> Delivery:
    """Whether a prompt that got no reply is in the conversation."""
    if not heard.prompt_sent():
        return Delivery.UNSENT
    if heard.prompt_stored() or (heard.receipt and heard.outcome):
        return Delivery.DELIVERED
    transcripts = heard.dialect.transcripts(heard.context.environment)
    if await trio.to_thread.run_sync(hold_prompt, transcripts):
        return Delivery.DELIVERED
    # An agent says that it has a prompt before it acts on it. Only a refusal, or a keeper that
    # saw the agent out, shows that the silence is real, and not output lost in a power cut.
    # And silence shows nothing of an agent that neither says so nor keeps a transcript.
    telling = heard.dialect.acknowledges or transcripts
    unread = heard.receipt is None and (heard.outcome or (heard.exit and telling))
    return Delivery.UNSENT if unread else Delivery.UNKNOWN


def hold_prompt(transcripts: Transcripts | None) -> bool:
    if transcripts is None:
        return False
    mark = transcripts.mark.encode()
    for name in glob.glob(transcripts.pattern):  # noqa: PTH207
        with Path(name).open("rb") as transcript:
            if any(mark in line for line in transcript):
                return True
    return False
