"""A webhook's URL is all that it takes to post there, so the log holds only a name for it.

The name is random. A digest would give away a URL that can be guessed, as an ntfy topic can.
"""

import os
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from treadle.actors.track.messages import Command, Start
from treadle.adapters.home import Home
from treadle.files import replacing

SETTING = "notify_webhook"
PREFIX = "webhook-"

Given = TypeVar("Given", bound=Command)


def path_of(home: Home, name: str) -> Path:
    return home.webhooks / name


def name_of(home: Home, url: str) -> str | None:
    kept = sorted(home.webhooks.glob(f"{PREFIX}*"))
    return next((path.name for path in kept if path.read_bytes() == url.encode()), None)


def keep(home: Home, url: str) -> str:
    """Give the URL's name, once it is on disk. A name stands for itself."""
    if url.startswith(PREFIX):
        return url
    if name := name_of(home, url):
        return name
    return store(home, PREFIX + os.urandom(6).hex(), url)


def alias(home: Home, name: str, other: str) -> bool:
    """Have another name stand for the same URL, unless it stands for a different one here."""
    url = path_of(home, name).read_text()
    if not path_of(home, other).exists():
        store(home, other, url)
    return path_of(home, other).read_text() == url


def store(home: Home, name: str, url: str) -> str:
    home.webhooks.mkdir(0o700, exist_ok=True)
    path = path_of(home, name)
    with replacing(path) as draft, draft.open("xb") as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(url.encode())
        file.flush()
        os.fsync(file.fileno())
    return path.name


def without_webhook_url(home: Home, command: Given) -> Given:
    """The command, with a name in place of any URL that it gives."""
    if isinstance(command, Start) and (url := command.settings.notify_webhook):
        return replace(command, settings=replace(command.settings, notify_webhook=keep(home, url)))
    changes = getattr(command, "changes", {})  # By the field, so that no new command is missed.
    if url := changes.get(SETTING):
        return replace(command, changes={**changes, SETTING: keep(home, url)})
    return command
