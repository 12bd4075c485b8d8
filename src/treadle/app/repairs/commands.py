"""Enabling and cancelling repair. These block, and leave it to the caller to start the daemon."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import inf
from pathlib import Path

import trio
from msgspec.structs import replace

from treadle.actors.ci import RepairPolicy
from treadle.actors.inbox import Action, Item, ItemKind
from treadle.actors.settings import Settings
from treadle.actors.track.bounds import MAX_REPAIR_INSTRUCTIONS
from treadle.actors.track.commands import require_no_attempt
from treadle.actors.track.messages import CancelRepair, EnableRepair
from treadle.actors.track.state import Track
from treadle.adapters.git.git import locate
from treadle.adapters.git.remotes import Remote, fetched_ref
from treadle.adapters.git.repository import Repository
from treadle.adapters.github.addresses import repository_of, valid_name
from treadle.adapters.github.git import for_transfer
from treadle.adapters.github.repositories import connect
from treadle.app import environments
from treadle.app.authority import require_person
from treadle.app.repairs.terms import DECIDED, Terms
from treadle.app.settings import config
from treadle.app.settings.options import OPTIONS
from treadle.app.starting import admission, settings_change
from treadle.app.starting.admission import Admitted
from treadle.app.starting.preparation import Request, Work, prepare
from treadle.app.starting.track_names import check_name, free_name
from treadle.app.tracks import Tracks
from treadle.engine.presence import locked
from treadle.engine.shared_cache import key_of
from treadle.errors import TreadleError

TASK = "Keep CI green on {branch}."
TURN_LOOK_SECONDS = 0.1


def enable(tracks: Tracks, request: Request, terms: Terms, key: str | None = None) -> Admitted:
    """For the named track, or else the folder's branch. If there is no track, one is made."""
    require_person(tracks.home, "enable repair")
    if request.name is not None:
        check_name(request.name)
    if request.name is not None and request.name in tracks:
        return extend(tracks, tracks.local(request.name, "enable its repair"), request, terms, key)
    location = locate(request.folder, request.environment)
    if location.branch is None:
        raise TreadleError("HEAD is detached. Switch to the branch that is to be repaired.")
    for track in [] if request.name else readable(tracks):
        here = tracks.machines.began_in(track.assignment, str(location.root))
        ours = track.repairs.policy or track.assignment.worktree
        if here and ours and branch_of(track) == location.branch:
            return extend(tracks, track, request, terms, key)
    return begin(tracks, request, terms, location.branch, key)


def cancel(tracks: Tracks, name: str, by: str, key: str | None = None) -> bool:
    """Says whether repair was in force. Anyone may take authority away."""
    return tracks.command(tracks.get(name).name, CancelRepair(by), key)


def extend(
    tracks: Tracks, track: Track, request: Request, terms: Terms, key: str | None
) -> Admitted:
    if tracks.commanded(track.name, key):
        return Admitted(track.name, new=False)
    if track.repairs.attempt and renew(tracks, track, request.environment):
        kept = "the repair under way has your credential now. Its terms stay as they were."
        return Admitted(track.name, new=False, warnings=(kept,))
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
    policy, tip, _ = trio.run(draw_up, repository, branch, terms)
    with locked(tracks.home.admission), machines_turn(tracks, policy):
        require_sole(tracks, track.name, policy)
        flags = {**request.flags, "detach": True}
        changes = settings_change.vet_changes(tracks.home, track, flags, environment)
        require_room(replace(track.settings, **changes))
        environments.save(tracks.home, track.assignment, environment)
        tracks.command(track.name, EnableRepair(policy, changes, request.by), key)
    unpushed = f"{policy.github} has no branch {branch} yet. Repair waits until you push it."
    return Admitted(track.name, new=False, warnings=() if tip else (unpushed,))


def begin(tracks: Tracks, request: Request, terms: Terms, branch: str, key: str | None) -> Admitted:
    config.refuse(request.flags, DECIDED, "be chosen for a track that is made for repair")
    repository = Repository(request.folder, request.environment)
    policy, tip, transfer = trio.run(draw_up, repository, branch, terms)
    if tip is None:
        raise TreadleError(
            f"{policy.github} has no branch {branch}. "
            f"First: git push --set-upstream {policy.remote} {branch}"
        )
    with locked(tracks.home.admission):
        name = request.name or free_name(f"repair {branch}", tracks)
        require_sole(tracks, name, policy)  # Early too, so that a refusal leaves no fetched ref.
        fetched = fetched_ref(name)
        Remote(Repository(request.folder, transfer), policy.remote).fetch(branch, fetched)
        flags = {**request.flags, "worktree": True, "detach": True, "base": fetched}
        work = Work(TASK.format(branch=branch))
        request = request._replace(name=name, flags=flags, work=work, task=work.task)
        location = locate(request.folder, request.environment)
        location = admission.apart_from_home(tracks.home, location, request)
        start, warnings = prepare(request, location, tracks.home, taken=tracks)
        require_room(start.settings)
        with machines_turn(tracks, policy):
            require_sole(tracks, name, policy)
            admission.admit(tracks.home, start, request)
            tracks.command(name, replace(start, policy=policy), key)
    return Admitted(name, new=True, warnings=warnings)


async def draw_up(
    repository: Repository, branch: str, terms: Terms
) -> tuple[RepairPolicy, str | None, dict[str, str]]:
    """The policy, if GitHub allows it, with the branch's tip and an environment to fetch it in."""
    environment, remote = repository.environment, Remote.of(repository, branch)
    name = valid_name(terms.github or repository_of(remote.url(), environment), "--github")
    github = await connect(environment, name)
    facts, push = await github.facts(), terms.push
    hands_off = branch == facts.default_branch and not terms.push_default_branch
    if push and hands_off:
        raise TreadleError(
            f"{branch} is the default branch of {name}. To push to it, add "
            "--push-default-branch. To push each fix yourself, leave out --push."
        )
    if push and not facts.push:
        raise TreadleError(
            f"the credential from {github.client.credential.source} may not push to {name}. "
            "Give it write access, or leave out --push."
        )
    policy = RepairPolicy(
        name,
        remote.name,
        branch,
        terms.attempts,
        time.time() + terms.deadline,
        push,
        terms.poll_interval,
        terms.rerun_flaky,
        hands_off,
    )
    return policy, await github.tip(branch), await for_transfer(github, environment)


def branch_of(track: Track) -> str | None:
    return track.repairs.policy.branch if track.repairs.policy else track.assignment.branch


def readable(tracks: Tracks) -> list[Track]:
    """Those with repair in force come first."""
    every = (tracks.get(status.name) for status in tracks.all().statuses)
    return sorted(every, key=lambda track: not track.repairs.active)


@contextmanager
def machines_turn(tracks: Tracks, policy: RepairPolicy) -> Iterator[None]:
    """Keep other machines from enabling repair of the branch. Be brief: the claim soon lapses."""
    if tracks.database is None:
        yield
        return
    from treadle.engine.postgres_cache import PostgresCache  # psycopg is an extra.

    cache = PostgresCache(tracks.database.connection)
    key = key_of("enabling repair", policy.github.lower(), policy.branch)
    while True:
        with cache.claim(key, since=inf) as won:
            if won is not None:
                yield
                return
        time.sleep(TURN_LOOK_SECONDS)


def require_sole(tracks: Tracks, name: str, policy: RepairPolicy) -> None:
    for other in readable(tracks):
        theirs = other.repairs.policy if other.repairs.active and other.name != name else None
        if theirs and (theirs.github.lower(), theirs.branch) == (
            policy.github.lower(),
            policy.branch,
        ):
            raise TreadleError(
                f"{other.name} repairs {policy.branch} already. "
                f"First: treadle repair cancel {other.name}"
            )


def require_room(settings: Settings) -> None:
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
HOLDING = (ItemKind.ACCESS, ItemKind.OBSTACLE)  # To approve either is to have Treadle look again.


def holding(track: Track) -> list[Item]:
    """The items that another credential might clear."""
    return [item for item in track.notices if item.kind in HOLDING]


def renew(tracks: Tracks, track: Track, shell: Mapping[str, str]) -> bool:
    """False if the track has the shell's credential already. One that does not work is an error."""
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
    for item in holding(tracks.get(track.name)):
        tracks.settle(item.id, Action.APPROVE, "a new credential")
    return True
