"""What a watch says: to an agent, and in a pull request."""

from collections.abc import Sequence

from treadle.actors.track.limits import MAX_SAID
from treadle.actors.track.prompts import as_quote
from treadle.actors.watch.events import IssueText, Remark, TrackProgress
from treadle.text.shorten import clip

TASK = """\
Resolve issue #{number}: {title}

{body}

Work on this branch alone. Do not push or open a pull request: Treadle does that."""

FEEDBACK = """\
Your work has a pull request, and people with write access have replied to it. Act on this:

{remarks}"""

PULL_REQUEST = """\
Closes #{number}.

{verdict}

Made by Treadle. To have it changed, leave a review, or a comment that begins `/treadle`."""


def task(number: int, text: IssueText) -> str:
    return TASK.format(number=number, title=text.title, body=text.body)


def feedback(remarks: Sequence[Remark]) -> str:
    """A track refuses more than it can queue, so each remark gets an equal share of that."""
    said = [f"{one.author}: {one.text}" for one in remarks]
    share = (MAX_SAID - len(FEEDBACK)) // len(said) - len("\n\n")
    return FEEDBACK.format(remarks="\n\n".join(clip(one, share) for one in said))


def pull_request(number: int, progress: TrackProgress) -> str:
    assert progress.conclusion is not None
    passed = as_quote("\n".join(progress.passed)) if progress.passed else ""
    if progress.conclusion.verified:
        verdict = f"Verified. Treadle ran these checks on this tree, and they passed:\n\n{passed}"
    else:
        verdict = f"Not verified:\n\n{as_quote(progress.conclusion.reason)}"
        verdict += f"\n\nThese checks passed:\n\n{passed}" if passed else ""
    if progress.evidence:
        verdict += f"\n\nWhat the checks showed:\n\n{as_quote(progress.evidence)}"
    return PULL_REQUEST.format(number=number, verdict=verdict)
