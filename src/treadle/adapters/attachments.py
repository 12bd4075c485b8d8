"""Which workspaces a person is attached to. Each is a lock that dies with its `treadle attach`."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from treadle.adapters.home import Home
from treadle.engine.actor import Value
from treadle.engine.owner import HostId
from treadle.engine.presence import Locks, Presence
from treadle.errors import Refusal


class Attachment(Value, frozen=True):
    track: str
    workspace: str
    holder: HostId

    @property
    def refusal(self) -> Refusal:
        return Refusal(
            f"a person is attached to {self.track} (process {self.holder.pid}), and works in "
            f"{self.workspace}. First leave that `treadle attach`."
        )


@contextmanager
def hold(home: Home, track: str, workspace: str) -> Iterator[None]:
    with Presence.announce(home.attachments) as presence:
        presence.show(msgspec.json.encode(Attachment(track, workspace, presence.host)).decode())
        yield


def by_workspace(home: Home) -> dict[str, Attachment]:
    locks = Locks(home.attachments)
    shown = filter(None, locks.cards())  # A lock is empty for a moment after it is taken.
    found = (msgspec.json.decode(card, type=Attachment) for card in shown)
    return {one.workspace: one for one in found if locks.alive(one.holder)}


def require_none(home: Home, workspace: str) -> None:
    if attachment := by_workspace(home).get(workspace):
        raise attachment.refusal
