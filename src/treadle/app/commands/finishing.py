"""The commands for a track's work once it exists: read it, merge it and clean up after it."""

import os
from functools import partial
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from treadle.actors.promotion import PromotionRefused
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import RequestPull, Say
from treadle.actors.track.review_comments import LineComment, review_prompt
from treadle.actors.track.state import Paused, Track
from treadle.actors.track.values import PullTerms
from treadle.adapters.git.git import GitError
from treadle.app.cleanup import SPOOL_SECONDS, CleanupPolicy, Leftover, collect
from treadle.app.commands.command import (
    Caller,
    CommandReply,
    CommandRequest,
    Done,
    Environment,
    Offset,
    Ordinal,
    TrackName,
    command,
    usable_text,
)
from treadle.app.commands.tracks import queue_words
from treadle.app.diffs import diff_of, diff_to, keep_reviewed, with_work
from treadle.app.tracks import Tracks, require_not_item
from treadle.app.worktrees import require_own_repository
from treadle.errors import TreadleError

MAX_DIFF_PAGE = 1 << 19  # Characters, so that a reply is about as large as a page of events.

TREE_ID = r"[0-9a-f]{40,64}"
TreeId = Annotated[str, Meta(pattern=f"^{TREE_ID}$")]


class DiffRequest(CommandRequest, frozen=True):
    """Show all that a track has changed, committed or not. Pages are counted in characters."""

    track: TrackName
    stat: bool = False
    offset: Offset = 0
    limit: Annotated[int, Meta(ge=1, le=MAX_DIFF_PAGE)] = MAX_DIFF_PAGE
    version: Ordinal | None = None
    """Up to this version of the track's stream."""


class DiffText(CommandReply, frozen=True, tag="Diff"):
    text: str
    more: bool


@command(person_only=None, read_only=True)
def diff(caller: Caller, request: DiffRequest) -> DiffText:
    track = with_work(caller.tracks, request.track)
    if request.version is None:
        text = diff_of(track, os.environ, stat=request.stat)
    else:
        text = diff_at(caller.tracks, track.name, request.version, stat=request.stat)
    end = request.offset + request.limit
    return DiffText(text[request.offset : end], len(text) > end)


def diff_at(tracks: Tracks, name: str, version: int, *, stat: bool) -> str:
    from treadle.adapters.replay.window import track_at  # `diff` must not wait for this import.

    then = track_at(tracks.log, name, min(version, tracks.replica(name).version)).track
    try:
        return diff_to(then.work.latest_tree or then.work.tree, then, os.environ, stat=stat)
    except GitError as error:  # No ref keeps a tree that was never accepted.
        raise TreadleError("The repository no longer has the files of this step.") from error


class ReviewRequest(CommandRequest, frozen=True, tag="SendReview"):
    """Send comments on a track's changes to its agent, as one prompt."""

    track: TrackName
    comments: tuple[LineComment, ...] = ()
    text: str = ""
    """About the work as a whole."""
    tree: TreeId | None = None
    """The one that was read. By default, the work as it is."""
    environment: Environment | None = None


@command(person_only="review a track", web="/tracks/{track}/review")
def review(caller: Caller, request: ReviewRequest) -> Done:
    name, comments = request.track, [one for one in request.comments if one.text.strip()]
    require_not_item(name)
    if not (comments or request.text.strip()):
        raise TreadleError("the review is empty. Comment on a line, or on the whole.")
    text = usable_text(review_prompt(comments, request.text))
    track = with_work(caller.tracks, name)
    tree = keep_reviewed(track, request.tree, os.environ)
    done = queue_words(caller, name, Say(text, caller.by, reviewed_tree=tree), request.environment)
    until = delay_of(caller.tracks.get(name))
    return replace(done, warnings=(f"The review waits until {until}.",)) if until else done


def delay_of(track: Track) -> str:
    """What must happen before its agent hears a review, other than the end of a turn."""
    if item := track.inbox.question:
        return f"you settle {item.id}"
    if track.inactive:
        return "you raise the limit that the track has reached"
    if isinstance(track.phase, Paused):
        return "you resume the track"
    return "the plan's items have landed" * bool(track.parallel.items)


class PromoteRequest(CommandRequest, frozen=True):
    """Merge a worktree track into its base branch, if the checks pass on the merge."""

    track: TrackName
    force: bool = False
    environment: Environment | None = None
    squash: bool = False
    """As one commit."""
    resolve: bool = False
    """A conflict or a failing merge goes to the track's agent, and the landing then goes on."""


@command(
    person_only="promote a track",
    web="/tracks/{track}/promote",
    withheld=("force",),
    needs_host=False,
    slow=True,
)
def promote(caller: Caller, request: PromoteRequest) -> Done:
    import trio  # Only a host needs these.

    from treadle.app import promotion

    tracks, name = caller.tracks, request.track
    if caller.key and tracks.status(tracks.get(name)).promoted_into:  # It may be a retry.
        return caller.done(name, changed=False)
    environment = caller.environment_for(name, request.environment)
    attempt = partial(
        promotion.promote,
        progress=caller.progress,
        warn=caller.warn,
        force=request.force,
        squash=request.squash,
    )
    for tries_left in range(promotion.MAX_RESOLUTIONS * request.resolve, -1, -1):
        if request.resolve and promotion.is_resolving(tracks.get(name)):
            promotion.await_resolution(tracks, name, environment, caller.progress)
        ended = trio.run(attempt, tracks, name, caller.by, environment)
        if not (tries_left and isinstance(ended.end, PromotionRefused) and ended.end.onto):
            break
        promotion.send_back(tracks, name, ended.end, caller.by, environment)
    promotion.conclude(tracks, name, ended)
    return caller.done(name, True, ended.request.warnings)


class PullRequestRequest(CommandRequest, frozen=True, tag="OpenPullRequest"):
    """Push a worktree track's branch, and open its pull request or bring that up to date."""

    track: TrackName
    draft: bool = False
    github: str | None = None
    """OWNER/REPO. By default, the remote's."""
    environment: Environment | None = None


@command(person_only="open a pull request", web="/tracks/{track}/pr", needs_host=False, slow=True)
def pull_request(caller: Caller, request: PullRequestRequest) -> Done:
    import trio  # Only a host needs these.

    from treadle.app import environments, pull_requests
    from treadle.app.temporary_host import wait_or_host

    tracks, name = caller.tracks, request.track
    require_not_item(name)
    require_own_repository(tracks.get(name).assignment, "open its pull request from here")
    track = tracks.local(name, "open its pull request")
    message = RequestPull(
        PullTerms(request.github or track.remote.pull_terms.github, request.draft), caller.by
    )
    TRACK.decide(track, message, 0)  # Its refusal comes before GitHub is asked.
    environment = caller.environment_for(name, request.environment)
    warnings = trio.run(pull_requests.vet, track.assignment, message.terms.github, environment)
    for warning in warnings:
        caller.warn(warning)
    if track.settings.detach:  # The daemon may be the one to do it.
        environments.save(tracks.home, track.assignment, environment)
    changed = tracks.command(name, message, caller.key)
    wait_or_host(tracks, name, lambda now: not now.remote.task, environment, caller.progress)
    if (remote := tracks.get(name).remote).error:
        raise TreadleError(f"the pull request of {name} was not opened or updated: {remote.error}")
    if remote.pull is None:
        raise TreadleError(f"{name} has committed nothing. See: treadle diff {name}")
    return caller.done(name, changed, warnings)


class RemoveRequest(CommandRequest, frozen=True):
    """Remove an ended track's worktree, branch, refs and spool, and hide it. Its events stay."""

    track: TrackName
    force: bool = False
    """Even if that loses work which is not merged."""


@command(person_only="remove a track", needs_host=False, slow=True)
def remove(caller: Caller, request: RemoveRequest) -> Done:
    from treadle.app import removal

    tracks, name = caller.tracks, request.track
    return caller.done(
        name, removal.remove(tracks, name, caller.by, os.environ, force=request.force)
    )


class CleanUpRequest(CommandRequest, frozen=True):
    """Remove what ended tracks left behind, unless it is saved nowhere else."""

    dry_run: bool = False
    older_than_seconds: Annotated[float, Meta(ge=0, le=2**53)] = SPOOL_SECONDS
    """How long spool files outlast their track."""


class Leftovers(CommandReply, frozen=True):
    leftovers: list[Leftover]


@command(person_only=None, slow=True)  # All but a dry run needs a person.
def clean_up(caller: Caller, request: CleanUpRequest) -> Leftovers:
    policy = CleanupPolicy(request.dry_run, request.older_than_seconds)
    return Leftovers(collect(caller.tracks, os.environ, policy))
