"""Whether the work can be delivered as it stands, and telling a person what it leaves out."""

from collections.abc import Sequence

from treadle.actors.checks import CheckResult
from treadle.actors.claims import Claim
from treadle.actors.inbox import ItemKind
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.event_builders import add_notice
from treadle.actors.track.state import Track
from treadle.actors.track.values import Violation, Withheld
from treadle.actors.track.wording import check_names
from treadle.actors.turns import Overwritten
from treadle.text.shorten import counted, listed

MAX_WITHHELD = 50  # Named in one inbox item.

WHY_WITHHELD = {
    "copied": "it was copied in",
    "personal": "it is your own, and you have not committed it",
    "credentials": "it holds credentials",
    "secret": "the change to it holds what looks like a secret",
    "large": "it is too large to be taken unless it is added to git",
}


def violation(track: Track, claim: Claim, seen: m.Snapshot) -> Violation | None:
    """Why the work cannot be delivered. If nothing is committed, a NEXT may leave conflicts."""
    if seen.conflicts and (track.commits_work or claim is Claim.COMPLETE):
        return Violation("git", seen.conflicts)
    if track.commits_work and seen.obstacle:
        return Violation("git", seen.obstacle)
    violated_rules = track.iteration.tries.violated_rules
    untold = "submodule" not in violated_rules  # After that, a NEXT passes as progress.
    if track.commits_work and seen.submodules and (untold or claim is Claim.COMPLETE):
        return Violation("submodule", seen.submodules.reason)
    secrets = [one.path for one in unreported(track, seen.withheld) if one.kind == "secret"]
    if secrets and "secret" not in violated_rules:
        return Violation("secret", f"what looks like a secret was added to {listed(secrets)}")
    return None


def work_identity(track: Track, seen: m.Snapshot) -> str:
    """Names the work as the agent left it, so that what checks change is no progress."""
    if seen.submodules:
        return f"{seen.tree} {seen.submodules.digest}"
    return track.work.content_id if seen.by_checks or seen.tree == track.work.tree else seen.tree


def unreported(track: Track, withheld: Sequence[Withheld]) -> list[Withheld]:
    return [one for one in withheld if one.path not in track.work.withheld]


def report_withheld(
    track: Track, withheld: Sequence[Withheld], violation: Violation | None
) -> list[e.Event]:
    """Tell a person of newly withheld files, but for secrets that the agent is told to remove."""
    asked = violation and "secret" not in track.iteration.tries.violated_rules
    new = [one for one in unreported(track, withheld) if not (asked and one.kind == "secret")]
    if not new:
        return []
    noted = e.FilesWithheld(tuple(one.path for one in new))
    if not track.session.number:
        return [noted]
    lines = [
        f"{one.path}: {WHY_WITHHELD[one.kind]}."
        + (" The agent has committed it: take it out before you push." if one.committed else "")
        for one in new[:MAX_WITHHELD]
    ]
    summary = f"Left out of the work: {listed(noted.paths, 5)}"
    evidence = "\n".join([*lines, "", f"The files are still in {track.assignment.workspace}."])
    return [noted, add_notice(track, ItemKind.WITHHELD, summary, evidence)]


def report_overwritten(track: Track, lost: Overwritten) -> e.Event:
    files = listed(lost.paths, 5) if lost.count == len(lost.paths) else counted(lost.count, "file")
    summary = f"Your uncommitted work in {files} was overwritten. To restore it: {lost.restore}"
    return add_notice(
        track, ItemKind.OVERWRITTEN, summary, "\n".join([*lost.paths, "", lost.restore])
    )


def likely_causes(undelivered: Sequence[str], failures: Sequence[CheckResult]) -> str:
    """Those that a failure mentions or, if it mentions none, any."""

    def mentioned(entry: str) -> bool:
        name = entry.partition(" (")[0].rpartition("/")[2]
        return any(name in failure.output for failure in failures)

    return listed([*filter(mentioned, undelivered)] or undelivered)


def rests_on_undelivered(undelivered: Sequence[str], failures: Sequence[CheckResult]) -> str:
    files = likely_causes(undelivered, failures)
    return f"the pass of {check_names(failures)} rests on files that are not delivered: {files}"
