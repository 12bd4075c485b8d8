"""One model of a plan, whatever file it was read from."""

from msgspec import field

from treadle.actors.checks import Check
from treadle.engine.actor import Value


class PlanItem(Value, frozen=True):
    """An agent may not reword the title or the detail, or drop a need or a step."""

    key: str
    """Unique in the plan. It finds the item again when the file is read anew."""
    title: str
    detail: str = ""
    priority: float = 0
    """The lowest comes first. Ties go by the order in the file."""
    needs: tuple[str, ...] = ()
    """The keys of the items that must be done before this one."""
    done: bool = False
    steps: tuple[str, ...] = ()
    context: str = ""
    """Where the item stands in its file, and the notes under it. These may change."""
    optional: bool = False
    """It is neither assigned nor required, and nothing waits for it."""
    id: str = ""
    """What a person calls it: the file's own id or number, or else its place in the file."""
    stage: int = 0
    """When items run in parallel, it also waits for all those of a lower stage."""

    @property
    def name(self) -> str:
        return self.id or self.key

    @property
    def text(self) -> str:
        parts = (self.title, self.detail, *(f"- {step}" for step in self.steps), self.context)
        return "\n".join(filter(None, parts))


class BundleTerms(Value, frozen=True):
    """The terms of a `.ralph/` bundle. Its items are fixed, and the agent picks one each time."""

    require_progress: bool = False
    require_commit: bool = False
    source_docs: tuple[str, ...] = ()
    protect_source_docs: bool = False


class Plan(Value, frozen=True):
    """The contract: the file as the track found it, with the edits that a person has made."""

    path: str
    """Relative to the folder that the agent runs in."""
    items: tuple[PlanItem, ...]
    how_to_tick: str
    """For the prompt, such as 'change its "[ ]" to "[x]"'."""
    bundle: BundleTerms | None = None
    gates: tuple[Check, ...] = ()
    """The checks that it names. Unless they are advisory, the track's settings have them too."""
    rules: str = ""
    """What the file says of all its items, such as a paragraph of ground rules."""
    skipped: tuple[str, ...] = ()
    """The keys of the items that a person has dropped."""
    reader: int = 1
    """Rises when a release reads other items from the same file."""


class BundleState(Value, frozen=True):
    """What a bundle's terms are judged by. Digests are SHA-256, in hex."""

    head: str | None = None
    progress_size: int = 0
    progress_digest: str = ""
    source_docs: tuple[tuple[str, str], ...] = ()
    """Each path with its digest."""


class PlanSnapshot(Value, frozen=True):
    """A plan's files as they are now."""

    items: tuple[PlanItem, ...] = ()
    bundle_state: BundleState | None = None
    progress_prefix: str = ""
    """The digest of as many bytes of the progress file as it had at the baseline."""
    error: str = ""
    """Why the plan can no longer be read, if it cannot."""
    rules: str = ""
    reader: int = 1
    path: str = ""
    """Where the file was found, if it has been moved."""


class PlanDifferences(Value, frozen=True):
    """How a plan's file differs from the contract, with digests in place of its words."""

    readable: bool = True
    wording: dict[str, str] = field(default_factory=dict)
    """By key. An item that is missing has an empty digest."""
    ticks: tuple[str, ...] = ()
    """The keys of the items that have been ticked or unticked."""
    order: str = ""
    rules: str = ""


class PlanProgress(Value, frozen=True):
    """How far a plan has got. It is stored at every claim, so it repeats no wording."""

    ticks: str
    """A "1" or a "0" for each item of the contract, and then for each that was added."""
    added: tuple[PlanItem, ...] = ()
    bundle_state: BundleState | None = field(default=None, name="trail")


class Handover(Value, frozen=True):
    """Where another tool's loop stood when a track took it over."""

    token: str
    iteration: int
    progress: PlanProgress | None = field(default=None, name="standing")
    """At the start of that iteration, so that work done since is checked too."""
