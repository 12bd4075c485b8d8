"""Every word that Treadle says to an agent.

No prompt ends with a tag, so an agent that echoes its prompt makes no claim.
"""

from collections.abc import Iterable

from treadle.actors.track.bounds import MAX_CORRECTIONS, MAX_NUDGES
from treadle.actors.track.state import Track
from treadle.actors.track.values import CheckResult, Item, Prompt

RALPH = """\
You are working unattended, in a loop run by Treadle. Nobody is there to answer as you go. Each
iteration begins in a fresh session, so the files are your only memory. Do one unit of the task
below, then end your reply with one of these tags, alone on its last line:

- <promise>NEXT</promise> if this unit is done and more remain
- <promise>COMPLETE</promise> if the whole task is done
- <promise>WAIT</promise> if you are waiting for something that runs in the background
- <promise>BLOCKED</promise> if only a person can unblock you; put your question before the tag
- <promise>STOP</promise> if the task cannot be done"""

CONVERGE = """\
You are working unattended, in a loop run by Treadle. Nobody is there to answer as you go. Work on
the task below until its checks pass. You may end a reply with one of these tags, alone on its
last line:

- <promise>BLOCKED</promise> if only a person can unblock you; put your question before the tag
- <promise>STOP</promise> if the task cannot be done"""

CHECKS = """\
Treadle does not take your word for it: it runs these checks itself. Do not weaken them.

{checks}"""

TASK = """\
# Task

{task}"""

ALREADY_FAILING = """\
These checks fail as this iteration begins.

{failures}"""

GO_ON = """\
Your last turn ended before you had finished. Look at the state of the files, and go on from
where the work stands."""

NUDGE = """\
Your reply did not end with a tag (reminder {count}/{limit}). Go on if there is more to do in this
unit. Then put <promise>NEXT</promise>, <promise>COMPLETE</promise> or <promise>WAIT</promise>
alone on the last line."""

CORRECTION = """\
Treadle did not accept the work{count}: {reason}.

{evidence}

Mend the cause."""

RECHECK = "The wait is over. Look again at what you were waiting for, and go on."

ANSWER = """\
You asked:

{question}

A person answers:

{answer}"""

NO_ANSWER = "Go on without an answer. Make a cautious choice that can be undone, and note it."

FAILURE = """\
## {name} ({summary})

{output}"""

CLOSING = {
    "ralph": "Remember to end your reply with a tag.",
    "converge": "Treadle runs the checks when you have replied.",
}


def compose(track: Track, prompt: Prompt) -> str:
    """The whole text to send. A session that lacks the task, or has no memory, is briefed."""
    briefed = track.session.briefed and track.settings.agent_command is None
    parts = [] if briefed else briefing(track)
    return "\n\n".join(filter(None, [*parts, prompt.text, CLOSING[track.settings.loop]])) + "\n"


def briefing(track: Track) -> list[str]:
    settings = track.settings
    checks = "\n".join(f"- {check.command}" for check in settings.checks)
    return [
        RALPH if settings.loop == "ralph" else CONVERGE,
        checks and CHECKS.format(checks=checks),
        TASK.format(task=track.assignment.task),
    ]


def opening(track: Track) -> str:
    """What follows the task in a session's first prompt."""
    results = track.baseline.results if track.baseline else ()
    failing = [result for result in results if not result.passed]
    return ALREADY_FAILING.format(failures=failures(failing)) if failing else ""


def go_on_without_memory(unfinished: Prompt) -> str:
    """What the agent was told in a turn that broke off must not be lost with that turn."""
    return (
        unfinished.text if unfinished.kind == "go_on" else f"{unfinished.text}\n\n{GO_ON}".strip()
    )


def nudge(track: Track) -> str:
    return NUDGE.format(count=track.tries.nudges + 1, limit=MAX_NUDGES)


def correction(track: Track, reason: str, evidence: str) -> str:
    number = track.tries.corrections + 1
    counted = track.settings.loop == "ralph" and number <= MAX_CORRECTIONS
    count = f" (correction {number}/{MAX_CORRECTIONS})" if counted else ""
    return CORRECTION.format(count=count, reason=reason, evidence=evidence)


def answer(item: Item, text: str) -> str:
    return ANSWER.format(question=fenced(item.evidence), answer=text)


def failures(results: Iterable[CheckResult]) -> str:
    return "\n\n".join(
        FAILURE.format(name=result.name, summary=result.summary, output=fenced(result.output))
        for result in results
    )


def fenced(text: str) -> str:
    """Quote outside text. Every line is indented, so nothing in it can end the quotation."""
    return "\n".join(f"    {line}" for line in (text or "(no output)").splitlines())
