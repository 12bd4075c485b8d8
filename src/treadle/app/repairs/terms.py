"""What a person asks for when they enable repair. No file can give any of it."""

from typing import NamedTuple

from treadle.app.settings.options import DURATION, SWITCH, Kind, Option, count
from treadle.text.values import text


class Terms(NamedTuple):
    attempts: int = 3
    deadline: float = 4 * 3600.0
    push: bool = False
    push_default_branch: bool = False
    github: str | None = None
    poll_interval: float = 30.0
    rerun_flaky: bool = False


DECIDED = ("plan", "advisory_gates", "focus", "base", "worktree", "detach")
"""The settings that a track made for repair has no choice about."""

TERMS = (
    Option("attempts", count(1), "How many red commits the agent may be given. By default 3."),
    Option("deadline", DURATION, "How long repair stays in force. By default 4h."),
    Option("push", SWITCH, "Push each fix that passes, fast-forward only, without a review."),
    Option("push_default_branch", SWITCH, "Let --push, or an approval, push the default branch."),
    Option("github", Kind("OWNER/REPO", text), "The repository. By default, the remote's."),
    Option("poll_interval", DURATION, "How often GitHub is asked. By default 30s."),
    Option("rerun_flaky", SWITCH, "First have GitHub run the failed jobs again, once."),
)
