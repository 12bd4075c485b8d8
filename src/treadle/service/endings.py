"""Judging how a turn ended, and what became of its prompt. Nothing here disturbs the agent.

A host may die before the result is recorded, so the same spool must give the next one the same.
"""

import glob
from pathlib import Path

import trio

from treadle.actors.turns import Delivery, Ending, TurnResult
from treadle.agents.dialect import Failed, Replied, Transcripts
from treadle.service.hearing import LINGER_SECONDS, Hearing

REPLY_CHARACTERS = 8_000
ERROR_CHARACTERS = 2_000

KILLED = (-9, -15, 128 + 9, 128 + 15)  # By KILL or TERM, as the kernel or a shell reports it.


async def judge(heard: Hearing, allowance: str, *, interrupted: bool) -> TurnResult:
    until_exit = heard.job.elapsed(allowance)
    until_silence = heard.job.elapsed(allowance, until_last_output=True)
    if heard.exit and heard.exit.cause != "exited" and until_exit - until_silence > LINGER_SECONDS:
        heard.take_as_finished()  # An earlier host, or the deadline, has ended it already.

    ending, text = await ending_of(heard, interrupted)
    replied = ending is Ending.REPLIED
    # Until a model has answered, its name may be a mistake, which must not be pinned.
    proven = heard.identity if replied or heard.tokens else None
    return TurnResult(
        ending,
        Delivery.DELIVERED if replied else await delivery_of(heard),
        heard.site.clean(text, REPLY_CHARACTERS if replied else ERROR_CHARACTERS),
        until_silence if heard.outcome and ending is not Ending.INTERRUPTED else until_exit,
        heard.tokens,
        proven.model if proven else None,
        proven.effort if proven else None,
    )


async def ending_of(heard: Hearing, interrupted: bool) -> tuple[Ending, str]:
    """A reply counts even if it came just as the turn was being interrupted."""
    job, exited = heard.job, heard.exit
    keeper_lost = not job.alive() and not job.exit()
    match heard.outcome or await outcome_of_exit(heard):
        case Replied(text):
            return Ending.REPLIED, text
        case _ if interrupted or (exited and exited.cause == "deadline"):
            return Ending.INTERRUPTED, "the turn was interrupted"
        case Failed(error, fatal=True):
            return Ending.FATAL, error
        case Failed(error) if not keeper_lost:
            return Ending.KILLED if exited and exited.status in KILLED else Ending.FAILED, error
    return Ending.KILLED, "the agent's keeper was killed" if keeper_lost else "the agent was ended"


async def outcome_of_exit(heard: Hearing) -> Replied | Failed | None:
    exited = heard.exit
    if exited is None or exited.cause != "exited":
        return None
    if heard.one_shot and exited.status == 0:
        return heard.dialect.exited(0, "")
    stderr = await trio.to_thread.run_sync(heard.site.excerpt, heard.job.stderr, ERROR_CHARACTERS)
    return heard.dialect.exited(exited.status, stderr)


async def delivery_of(heard: Hearing) -> Delivery:
    """Whether a prompt that got no reply is in the conversation."""
    if not heard.prompt_sent():
        return Delivery.UNSENT
    if heard.prompt_stored() or (heard.receipt and heard.outcome):
        return Delivery.DELIVERED
    transcripts = heard.dialect.transcripts(heard.site.environment)
    if await trio.to_thread.run_sync(hold_prompt, transcripts):
        return Delivery.DELIVERED
    # An agent says that it has a prompt before it acts on it. Only a refusal, or a keeper that
    # saw the agent out, shows that the silence is real, and not output lost in a power cut.
    unread = heard.receipt is None and (heard.outcome or heard.exit)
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
