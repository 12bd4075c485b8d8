"""What a machine needs to run a watch: a clone of its own, and the environment of a shell there.

`watch start` leaves both in the state folder. So any machine on which it was typed can host it.
"""

import json

from msgspec.structs import replace

from treadle.actors.settings import Settings
from treadle.actors.watch.events import WatchTerms
from treadle.adapters.home import Home
from treadle.adapters.notify import webhooks
from treadle.app import environments


def register(home: Home, name: str, terms: WatchTerms) -> None:
    local = {key: getattr(terms, key) for key in ("repository", "remote", "fork_remote")}
    environments.write(home.watch_clones / file_of(name), local)


def registered(home: Home) -> tuple[str, ...]:
    return tuple(sorted(path.stem.replace("@", "/") for path in home.watch_clones.glob("*.json")))


def file_of(name: str) -> str:
    return f"{name.replace('/', '@')}.json"


def with_local_clone(home: Home, terms: WatchTerms) -> WatchTerms:
    """The terms, with this machine's clone in place of the one in which they were last given."""
    path = home.watch_clones / file_of(terms.name)
    return replace(terms, **json.loads(path.read_text())) if path.exists() else terms


def with_known_webhook(home: Home, terms: WatchTerms, recorded: WatchTerms) -> WatchTerms:
    """Keep the webhook's recorded name, under which the other machines have their URLs."""
    ours, theirs = terms.settings.notify_webhook, recorded.settings.notify_webhook
    if not ours or not theirs or not webhooks.alias(home, ours, theirs):
        return terms

    def renamed(settings: Settings) -> Settings:
        return (
            replace(settings, notify_webhook=theirs)
            if settings.notify_webhook == ours
            else settings
        )

    roles = tuple(replace(role, settings=renamed(role.settings)) for role in terms.roles)
    return replace(terms, settings=renamed(terms.settings), roles=roles)
