"""Starting a watch. This blocks, and leaves it to the caller to start the daemon."""

from treadle.actors.watch.decide import set_interval
from treadle.actors.watch.messages import StartWatch
from treadle.actors.watch.state import UNSTARTED, Watch
from treadle.app import environments, watch_clones
from treadle.app.authority import person, require_person
from treadle.app.watches.commands import Watches
from treadle.app.watches.terms import WatchRequest, build_terms
from treadle.engine.presence import locked
from treadle.errors import TreadleError


def start(
    watches: Watches,
    request: WatchRequest,
    key: str | None = None,
    *,
    only_new: bool = False,
    by: str = person(),
) -> tuple[Watch, tuple[str, ...]]:
    """Give the watch, and any warnings. One that exists takes the new terms and environment."""
    home, every = watches.tracks.home, request.asked.get("every")
    require_person(home, "start a watch")
    if every is not None:
        set_interval(UNSTARTED, every)  # A refusal must come before the environment is replaced.
    terms, warnings = build_terms(home, request)
    name = terms.name
    with locked(home.admission):
        if only_new and name in watches:
            raise TreadleError(
                f"{terms.github} has a watch already, and only a person may change its terms. "
                'To wake it, tell it "go".'
            )
        environments.save_watch(home, name, request.environment)
        if watches.tracks.leases and name in watches:
            terms = watch_clones.with_known_webhook(home, terms, watches.get(name).terms)
        watch_clones.register(home, name, terms)
        watches.command(name, StartWatch(terms, every, by), key)
    return watches.get(name), warnings
