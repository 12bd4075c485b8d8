"""Enabling CI repair: its flags, and the track that holds it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from treadle.actors.ci import RepairPolicy
from treadle.actors.inbox import Action, Item, ItemKind
from treadle.actors.settings import Settings
from treadle.actors.track.commands import require_no_attempt
from treadle.actors.track.limits import MAX_REPAIR_INSTRUCTIONS
from treadle.actors.track.messages import EnableRepair
from treadle.actors.track.state import Track
from treadle.adapters.git.git import locate
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.app import environments
from treadle.app.authority import require_person
from treadle.app.repair_policy import RepairTerms, make_policy
from treadle.app.settings import config
from treadle.app.settings.options import (
    DURATION,
    GLOBS,
    OPTIONS,
    SWITCH,
    OptionSpec,
    ValueType,
    count,
)
from treadle.app.starting.request import StartRequest, TrackWork, check_name, free_name
from treadle.app.starting.resume import vet_changes
from treadle.app.starting.start import build_start, exclude_home, record_start
from treadle.app.tracks import Tracks
from treadle.engine.presence import locked
from treadle.engine.shared_cache import key_of
from treadle.errors import TreadleError
from treadle.text.git import fetched_ref
from treadle.text.values import text

DECIDED = ("plan", "advisory_gates", "focus", "parallel", "base", "worktree", "detach", "pr")
"""The settings that a track made for repair has no choice about."""

IGNORE_CHECK = OptionSpec(
    "ignored_checks",
    GLOBS,
    "A check on GitHub that does not count, such as 'Vercel*'. Repeatable.",
    spelling="--ignore-check",
)

TERMS = (
    OptionSpec("attempts", count(1), "How many red commits the agent may be given. By default 3."),
    OptionSpec("deadline", DURATION, "How long repair stays in force. By default 4h."),
    OptionSpec("push", SWITCH, "Push each fix that passes, fast-forward only, without a review."),
    OptionSpec(
        "push_default_branch", SWITCH, "Let --push, or an approval, push the default branch."
    ),
    OptionSpec(
        "github", ValueType("OWNER/REPO", text), "The repository. By default, the remote's."
    ),
    OptionSpec("poll_interval", DURATION, "How often GitHub is asked. By default 30s."),
    OptionSpec("rerun_flaky", SWITCH, "First have GitHub run the failed jobs again, once."),
    IGNORE_CHECK,
)


TASK = "Keep CI green on {branch}."
LOCK_POLL_SECONDS = 0.1


class Enabled(NamedTuple):
    track: str
    changed: bool
    warnings: tuple[str, ...] = ()


def enable(
    tracks: Tracks, request: StartRequest, terms: RepairTerms, key: str | None = None
) -> Enabled:
    """For the named track, or else the folder's branch. If there is no track, one is made."""
    if request.name is not None:
        check_name(request.name)
    if request.name is not None and request.name in tracks:
        return enable_for_track(
            tracks, tracks.local(request.name, "enable its repair"), request, terms, key
        )
    location = locate(request.folder, request.environment)
    if location.branch is None:
        raise TreadleError("HEAD is detached. Switch to the branch that is to be repaired.")
    for track in [] if request.name else readable_tracks(tracks):
        here = tracks.machines.began_in(track.assignment, str(location.root))
        ours = track.repairs.policy or track.assignment.worktree
        if here and ours and branch_of(track) == location.branch:
            return enable_for_track(tracks, track, request, terms, key)
    return start_repair_track(tracks, request, terms, location.branch, key)


def enable_for_track(
    tracks: Tracks, track: Track, request: StartRequest, terms: RepairTerms, key: str | None
) -> Enabled:
    if tracks.already_applied(track.name, key):
        return Enabled(track.name, changed=False)
    if track.repairs.attempt and renew_credential(tracks, track, request.environment):
        kept = "the repair under way has your credential now. Its terms stay as they were."
        return Enabled(track.name, changed=True, warnings=(kept,))
    require_no_attempt(track)
    config.refuse(
        request.flags, [one.key for one in OPTIONS if one.fixed], f"change for {track.name}"
    )
    config.refuse(request.flags, ["detach"], "be chosen, since the daemon hosts repair")
    branch, environment = branch_of(track), request.environment
    if branch is None:
        raise TreadleError(f"{track.name} works on no branch, so it has no CI to repair.")
    repository = Repository(Path(track.assignment.repository), environment)
    known = track.repairs.policy.github if track.repairs.policy else None
    terms = terms._replace(github=terms.github or known)
    policy, tip, _, warnings = make_policy(repository, branch, terms)
    with locked(tracks.home.admission), branch_lock(tracks, policy):
        require_only_repair(tracks, track.name, policy)
        flags = {**request.flags, "detach": True}
        changes = vet_changes(tracks.home, track, flags, environment)
        require_room_for_evidence(replace(track.settings, **changes))
        environments.save(tracks.home, track.assignment, environment)
        tracks.command(track.name, EnableRepair(policy, changes, request.by), key)
    unpushed = f"{policy.github} has no branch {branch} yet. Repair waits until you push it."
    return Enabled(track.name, changed=True, warnings=warnings if tip else (unpushed, *warnings))


def start_repair_track(
    tracks: Tracks, request: StartRequest, terms: RepairTerms, branch: str, key: str | None
) -> Enabled:
    config.refuse(request.flags, DECIDED, "be chosen for a track that is made for repair")
    repository = Repository(request.folder, request.environment)
    policy, tip, transfer, cautions = make_policy(repository, branch, terms)
    if tip is None:
        raise TreadleError(
            f"{policy.github} has no branch {branch}. "
            f"First: git push --set-upstream {policy.remote} {branch}"
        )
    with locked(tracks.home.admission):
        name = request.name or free_name(f"repair {branch}", tracks.names())
        # Early too, so that a refusal leaves no fetched ref.
        require_only_repair(tracks, name, policy)
        fetched = fetched_ref(name)
        Remote(Repository(request.folder, transfer), policy.remote).fetch(branch, fetched)
        flags = {**request.flags, "worktree": True, "detach": True, "base": fetched}
        work = TrackWork(TASK.format(branch=branch))
        request = request._replace(name=name, flags=flags, work=work, task=work.task)
        location = locate(request.folder, request.environment)
        location = exclude_home(tracks.home, location, request)
        start, warnings = build_start(request, location, tracks.home, taken=tracks.names())
        require_room_for_evidence(start.settings)
        with branch_lock(tracks, policy):
            require_only_repair(tracks, name, policy)
            record_start(tracks, replace(start, policy=policy), request, key)
    return Enabled(name, changed=True, warnings=(*warnings, *cautions))


def branch_of(track: Track) -> str | None:
    return track.repairs.policy.branch if track.repairs.policy else track.assignment.branch


def readable_tracks(tracks: Tracks) -> list[Track]:
    """Those with repair in force come first."""
    every = (tracks.get(status.name) for status in tracks.all().statuses)
    return sorted(every, key=lambda track: not track.repairs.enabled_or_closing)


@contextmanager
def branch_lock(tracks: Tracks, policy: RepairPolicy) -> Iterator[None]:
    """Keep other machines from enabling repair of the branch. Be brief: the claim soon lapses."""
    if tracks.database is None:
        yield
        return
    from treadle.engine.cluster import PostgresCache  # psycopg is an extra.

    cache = PostgresCache(tracks.database.connection)
    key = key_of("enabling repair", policy.github.lower(), policy.branch)
    while True:
        with cache.claim(key, since=inf) as won:
            if won is not None:
                yield
                return
        time.sleep(LOCK_POLL_SECONDS)


def require_only_repair(tracks: Tracks, name: str, policy: RepairPolicy) -> None:
    for other in readable_tracks(tracks):
        theirs = (
            other.repairs.policy
            if other.repairs.enabled_or_closing and other.name != name
            else None
        )
        if theirs and (theirs.github.lower(), theirs.branch) == (
            policy.github.lower(),
            policy.branch,
        ):
            raise TreadleError(
                f"{other.name} repairs {policy.branch} already. "
                f"First: treadle repair cancel {other.name}"
            )


def require_room_for_evidence(settings: Settings) -> None:
    """A person's instructions are never cut, so they must leave room for the evidence."""
    points = {"session_start", "repair"}
    fragments = (one.text for one in settings.extensions if points.intersection(one.points))
    if (size := len(settings.instructions) + sum(map(len, fragments))) > MAX_REPAIR_INSTRUCTIONS:
        raise TreadleError(
            f"your instructions and prompt fragments have {size:,} characters, and a repair's "
            f"prompt has room for {MAX_REPAIR_INSTRUCTIONS:,}. Shorten them, or move some to a "
            "file that they name."
        )


# Giving repair another credential, and changing nothing else.


# The server's address goes with the token, or one GitHub's token could be sent to another.
PREFIXES = ("GH_", "GITHUB_", "TREADLE_APP_")
# To approve either is to have Treadle look again.
BLOCKING_KINDS = ItemKind.ACCESS, ItemKind.OBSTACLE


def blocking_items(track: Track) -> list[Item]:
    """The items that another credential might clear."""
    return [item for item in track.inbox.notices if item.kind in BLOCKING_KINDS]


def renew_credential(tracks: Tracks, track: Track, shell: Mapping[str, str]) -> bool:
    """False if the track has the shell's credential already. One that does not work is an error."""
    import trio

    from treadle.adapters.github.repositories import connect

    require_person(tracks.home, "give a track another credential")
    policy, old = track.repairs.policy, environments.load(tracks.home, track.assignment)
    new = {name: value for name, value in old.items() if not name.startswith(PREFIXES)}
    new |= {name: value for name, value in shell.items() if name.startswith(PREFIXES)}
    if policy is None or new == old:
        return False

    async def try_it() -> None:
        await (await connect(new, policy.github)).facts()

    trio.run(try_it)
    environments.save(tracks.home, track.assignment, new)
    for item in blocking_items(tracks.get(track.name)):
        tracks.settle(item.id, Action.APPROVE, "a new credential")
    return True
