"""What GitHub says of a repository's labelled issues, and of the pull requests made for them."""

from typing import Literal

from treadle.engine.actor import Value

BLOCKING_LABELS = frozenset({"blocked", "status:blocked", "status:wontfix", "status:on-hold"})


class Listing(Value, frozen=True):
    """An open issue with the label. A scan does not fetch its text."""

    number: int
    title: str
    labels: tuple[str, ...]
    assigned: bool = False
    blocked: bool = False
    """By another issue, which is still open."""

    @property
    def skipped(self) -> str:
        if self.assigned:
            return "assigned"
        blocked = self.blocked or BLOCKING_LABELS.intersection(map(str.lower, self.labels))
        return "blocked" if blocked else ""


class Text(Value, frozen=True):
    """An issue as it stood at pick-up, and who vouches for it."""

    title: str
    body: str
    author: str
    author_writes: bool
    labeller: str
    labeller_writes: bool
    labels: tuple[str, ...]
    """Only those that someone with write access applied, since a label can choose a role."""


class Pull(Value, frozen=True):
    number: int
    url: str
    head: str
    state: Literal["open", "merged", "closed"] = "open"
    ci: Literal["none", "pending", "red", "green"] = "none"


class Remark(Value, frozen=True):
    """A review, or a comment that begins `/treadle`, from someone with write access."""

    pull: int
    id: str
    author: str
    text: str


class Board(Value, frozen=True):
    issues: tuple[Listing, ...]
    pulls: tuple[Pull, ...] = ()
    remarks: tuple[Remark, ...] = ()
    vouched: tuple[int, ...] = ()
    """Issues that were refused, and whose label someone with write access has since applied."""
