"""What may be removed, and the account of why it was or was not."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from treadle.engine.actor import Value
from treadle.engine.jobs.job import Job
from treadle.errors import TreadleError
from treadle.text.durations import format_duration

SPOOL_SECONDS = 7 * 24 * 3600  # Raw output explains a failure to someone back from a week off.

Kind = Literal["worktree", "branch", "spool", "environment", "webhook"]


class Leftover(Value, frozen=True):
    """`treadle gc --json` prints an array of these."""

    track: str | None
    kind: Kind
    path: str
    """For a branch, its name."""
    action: Literal["removed", "would_remove", "kept"]
    reason: str


class Policy(NamedTuple):
    dry_run: bool = False
    spool_seconds: float = SPOOL_SECONDS


USUAL = Policy()


class Keep(TreadleError):
    """Says why something stays."""


def dispose(
    track: str | None, kind: Kind, path: Path | str, attempt: Callable[[], str], policy: Policy
) -> Leftover:
    """`attempt` says why the thing is spare. Whatever goes wrong is a reason to keep it."""
    try:
        reason = attempt()
    except (TreadleError, OSError) as error:
        return Leftover(track, kind, str(path), "kept", str(error))
    return Leftover(track, kind, str(path), "would_remove" if policy.dry_run else "removed", reason)


def require_quiet(spool: Path) -> None:
    if any(Job(job).alive() for job in spool.glob("*/")):
        raise Keep("a process of its track is still running")


def remove_spool(spool: Path, since: float, policy: Policy) -> str:
    if any(spool.glob("guard/swap-*")):
        raise Keep("it holds files that the test guard has yet to put back")
    age = format_duration(policy.spool_seconds)
    if time.time() - since < policy.spool_seconds:
        raise Keep(f"it is less than {age} old")
    if not policy.dry_run:
        shutil.rmtree(spool)
    return f"it is more than {age} old"


def remove_file(path: Path, reason: str, policy: Policy) -> str:
    if not policy.dry_run:
        path.unlink()
    return reason
