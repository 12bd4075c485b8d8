"""Recording the start of an issue's track. The daemon then hosts it like any other."""

import os
from collections.abc import Mapping
from pathlib import Path

from treadle.actors.track.messages import Start
from treadle.actors.track.settings import Assignment, Push, Settings
from treadle.actors.watch.pending import Launch
from treadle.actors.watch.terms import Terms
from treadle.errors import TreadleError
from treadle.runtime.presence import locked
from treadle.service.home import Home
from treadle.service.starting import admission, worktrees
from treadle.service.starting.offering import offered
from treadle.service.starting.preparation import Request
from treadle.service.tracks import Tracks
from treadle.workspace.remotes import Remote
from treadle.workspace.worktrees import Repository


def key_of(terms: Terms) -> str:
    """The key of the command that starts each of a watch's tracks."""
    return f"watch/{terms.github.lower()}"


def can_travel(terms: Terms, settings: Settings) -> bool:
    """Files to copy, a webhook's address and a role's App are on the watch's machine alone."""
    return not (settings.copy or settings.notify_webhook or any(role.app for role in terms.roles))


def start(
    home: Home, terms: Terms, launch: Launch, base: str, environment: Mapping[str, str]
) -> None:
    """This blocks. A sandbox that cannot start is an error, so none is ever left out."""
    name, repository = launch.track, Repository(Path(terms.repository), environment)
    with Tracks.open(home) as tracks, locked(home.admission):
        if name in tracks.names():
            raise TreadleError(
                f"the name {name} belongs to another track. Reject this, and label the issue anew."
            )
        unique = f"{name}-{os.urandom(4).hex()}"
        here = Assignment(name, unique, launch.task, terms.repository, machine=home.machine)
        assignment = worktrees.move_out(
            here, home, repository, base, launch.branch, terms.base_branch
        )
        if home.database and can_travel(terms, launch.settings):
            push: Push | None = "checkpoints" if terms.push else None
            assignment = offered(assignment, Remote(repository, terms.remote), push, terms.github)
        command = Start(assignment, launch.settings)
        admission.admit(
            home, command, Request(launch.task, name, {}, repository.folder, environment)
        )
        tracks.command(name, command, key_of(terms))
