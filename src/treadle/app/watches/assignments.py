"""What an issue's track starts with, and on which machines it may work."""

from collections.abc import Mapping
from pathlib import Path

from treadle.actors.settings import Assignment, Push, Settings
from treadle.actors.track.messages import Start
from treadle.actors.watch.pending import Launch
from treadle.actors.watch.terms import Terms
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.home import Home
from treadle.app import worktrees
from treadle.app.starting import admission
from treadle.app.starting.anywhere_tracks import offered
from treadle.app.starting.track_names import new_id


def can_travel(terms: Terms, settings: Settings) -> bool:
    """Files to copy, a webhook's address and a role's App are on the watch's machine alone."""
    return not (settings.copy or settings.notify_webhook or any(role.app for role in terms.roles))


def admit(
    home: Home, terms: Terms, launch: Launch, base: str, environment: Mapping[str, str]
) -> Start:
    """This blocks."""
    name, repository = launch.track, Repository(Path(terms.repository), environment)
    here = Assignment(
        name, new_id(name), launch.task, terms.repository, machine=home.machine, watch=terms.name
    )
    assignment = worktrees.move_out(here, home, repository, base, launch.branch, terms.base_branch)
    if home.database and can_travel(terms, launch.settings):
        push: Push | None = "checkpoints" if terms.push else None
        assignment = offered(assignment, Remote(repository, terms.remote), push, terms.github)
    start = Start(assignment, launch.settings)
    admission.equip(home, start, environment)
    return start
