"""Enabling and cancelling repair. These block, and leave it to the caller to start the daemon."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path

import trio
from msgspec.structs import replace

from treadle.actors.ci import Mandate
from treadle.actors.track.bounds import MAX_REPAIR_INSTRUCTIONS
from treadle.actors.track.commands import require_no_attempt
from treadle.actors.track.messages import CancelRepair, EnableRepair
from treadle.actors.track.settings import Settings
from treadle.actors.track.state import Track
from treadle.errors import TreadleError
from treadle.github.addresses import repository_of, valid_name
from treadle.github.git import for_transfer
from treadle.github.repositories import connect
from treadle.runtime.commons import key_of
from treadle.runtime.presence import locked
from treadle.service import environments
from treadle.service.containment.authority import require_person
from treadle.service.repairs.renewal import renew
from treadle.service.repairs.terms import DECIDED, Terms
from treadle.service.settings import config
from treadle.service.settings.options import OPTIONS
from treadle.service.starting import admission, changing
from treadle.service.starting.admission import Admitted
from treadle.service.starting.naming import check_name, free_name
from treadle.service.starting.preparation import Request, Work, prepare
from treadle.service.tracks import Tracks
from treadle.workspace.git import locate
from treadle.workspace.remotes import Remote, fetched_ref
from treadle.workspace.repository import Repository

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
        ours = track.repairs.mandate or track.assignment.worktree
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
    known = track.repairs.mandate.github if track.repairs.mandate else None
    terms = terms._replace(github=terms.github or known)
    mandate, tip, _ = trio.run(draw_up, repository, branch, terms)
    with locked(tracks.home.admission), machines_turn(tracks, mandate):
        require_sole(tracks, track.name, mandate)
        flags = {**request.flags, "detach": True}
        changes = changing.vet_changes(tracks.home, track, flags, environment)
        require_room(replace(track.settings, **changes))
        environments.save(tracks.home, track.assignment, environment)
        tracks.command(track.name, EnableRepair(mandate, changes, request.by), key)
    unpushed = f"{mandate.github} has no branch {branch} yet. Repair waits until you push it."
    return Admitted(track.name, new=False, warnings=() if tip else (unpushed,))


def begin(tracks: Tracks, request: Request, terms: Terms, branch: str, key: str | None) -> Admitted:
    config.refuse(request.flags, DECIDED, "be chosen for a track that is made for repair")
    repository = Repository(request.folder, request.environment)
    mandate, tip, transfer = trio.run(draw_up, repository, branch, terms)
    if tip is None:
        raise TreadleError(
            f"{mandate.github} has no branch {branch}. "
            f"First: git push --set-upstream {mandate.remote} {branch}"
        )
    with locked(tracks.home.admission):
        name = request.name or free_name(f"repair {branch}", tracks)
        require_sole(tracks, name, mandate)  # Early too, so that a refusal leaves no fetched ref.
        fetched = fetched_ref(name)
        Remote(Repository(request.folder, transfer), mandate.remote).fetch(branch, fetched)
        flags = {**request.flags, "worktree": True, "detach": True, "base": fetched}
        work = Work(TASK.format(branch=branch))
        request = request._replace(name=name, flags=flags, work=work, task=work.task)
        location = locate(request.folder, request.environment)
        location = admission.apart_from_home(tracks.home, location, request)
        start, warnings = prepare(request, location, tracks.home, taken=tracks)
        require_room(start.settings)
        with machines_turn(tracks, mandate):
            require_sole(tracks, name, mandate)
            admission.admit(tracks.home, start, request)
            tracks.command(name, replace(start, mandate=mandate), key)
    return Admitted(name, new=True, warnings=warnings)


async def draw_up(
    repository: Repository, branch: str, terms: Terms
) -> tuple[Mandate, str | None, dict[str, str]]:
    """The mandate, if GitHub allows it, with the branch's tip and an environment to fetch it in."""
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
    mandate = Mandate(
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
    return mandate, await github.tip(branch), await for_transfer(github, environment)


def branch_of(track: Track) -> str | None:
    return track.repairs.mandate.branch if track.repairs.mandate else track.assignment.branch


def readable(tracks: Tracks) -> list[Track]:
    """Those with repair in force come first."""
    every = (tracks.get(status.name) for status in tracks.all().statuses)
    return sorted(every, key=lambda track: not track.repairs.active)


@contextmanager
def machines_turn(tracks: Tracks, mandate: Mandate) -> Iterator[None]:
    """Keep other machines from enabling repair of the branch. Be brief: the claim soon lapses."""
    if tracks.database is None:
        yield
        return
    from treadle.runtime.shared import SharedCommons  # psycopg is an extra.

    commons = SharedCommons(tracks.database.connection)
    key = key_of("enabling repair", mandate.github.lower(), mandate.branch)
    while True:
        with commons.claim(key, since=inf) as won:
            if won is not None:
                yield
                return
        time.sleep(TURN_LOOK_SECONDS)


def require_sole(tracks: Tracks, name: str, mandate: Mandate) -> None:
    for other in readable(tracks):
        theirs = other.repairs.mandate if other.repairs.active and other.name != name else None
        if theirs and (theirs.github.lower(), theirs.branch) == (
            mandate.github.lower(),
            mandate.branch,
        ):
            raise TreadleError(
                f"{other.name} repairs {mandate.branch} already. "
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
