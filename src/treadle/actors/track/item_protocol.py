"""What a track whose items run in parallel, the *whole*, and each item's track know of each other.

The whole starts an item's track with an `ItemBrief`, steers it with `ItemControls`, and watches its
`ItemReport`. These are stored, so they are a storage format.
"""

from typing import Literal

from treadle.actors.inbox import Item, Settle
from treadle.actors.landing_protocol import CheckedTree, ItemLanded
from treadle.actors.plans import Plan
from treadle.actors.track.values import Conclusion, Halt, Prompt, SetAsideCause, Spent, Waiver
from treadle.engine.actor import Instant, Tagged, Value


class Worker(Value, frozen=True):
    """A worktree in which one item after another is done, and the item that had it last."""

    workspace: str
    track: str
    branch: str
    base: str


class ItemControls(Value, frozen=True):
    """All that the whole wants of an item's track. A later version takes the place of this one."""

    version: int = 1
    turns: int = 1
    """How many it may take in all. They are handed out singly, so that no limit is overrun."""
    halt: Halt | None = None
    dropped: bool = False
    resumes: int = 0
    """How often a person has resumed the whole."""
    revision: int = 0
    """It changes when the whole's settings do."""
    standing: tuple[Prompt, ...] = ()
    words: tuple[Prompt, ...] = ()
    answers: tuple[Settle, ...] = ()
    """With `words`, all that people have said to it so far."""
    held: bool = False
    """It needs a turn and will get none soon, so its agent is to close."""


class ItemBrief(Value, frozen=True):
    plan: Plan
    """With its own item alone."""
    iteration: int
    """Each item counts as one of the whole's."""
    memory: str
    notes: tuple[str, ...]
    """More for its prompt: an approved approach, or what became of an earlier try."""
    start: CheckedTree
    controls: ItemControls
    worker: Worker | None = None
    """The one that it takes over."""


class ItemDone(Tagged, frozen=True):
    landed: ItemLanded
    summary: str = ""
    notes: tuple[str, ...] = ()
    waiver: Waiver | None = None
    doubt: str = ""
    """Why no pass can vouch for its work, if none can."""


class ItemSetAside(Tagged, frozen=True):
    cause: SetAsideCause
    summary: str
    question: str
    signature: str
    base: str
    ref: str
    edited: bool = True


ItemStage = Literal[
    "preparing", "working", "checking", "landing", "waiting", "needs_turn", "needs_you", "halted"
]


class ItemReport(Value, frozen=True):
    version: int = 0
    """Of the controls that it has acted on."""
    stage: ItemStage = "preparing"
    resting: bool = False
    """Nothing runs for it, so it needs no host."""
    spent: Spent = Spent()
    lessons: tuple[str, ...] = ()
    inbox: tuple[Item, ...] = ()
    unheard: int = 0
    """How many of the words in its controls are still in its queue."""
    wake_at: Instant | None = None
    """When the usage limit that it waits for ends."""
    conclusion: Conclusion | None = None
    end: ItemDone | ItemSetAside | None = None
    """None while it has work to do, even if it has been stopped."""
    frees_worker: bool = False
    """Its worktree holds nothing that would be lost if another item took it over."""
