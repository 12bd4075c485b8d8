"""What a track is asked to do, and under which rules. Both are recorded when it starts."""

from typing import Literal

from msgspec import field
from msgspec.structs import replace

from treadle.actors.agent import Agent, Containment, Permissions, agent_named, split_model
from treadle.actors.checks import Check, JudgePrompt
from treadle.actors.commit_messages import CommitStyle
from treadle.engine.actor import Value
from treadle.engine.owner import Machine

ITEM_MARK = "--"
"""In the name of an item's track, and of no other, it follows the name of the whole."""


def parent_of(name: str) -> str:
    """The track whose plan this one is an item of, or else this one. It serves for ids too."""
    return name.partition(ITEM_MARK)[0]


class Worktree(Value, frozen=True):
    """Where a track's own workspace comes from. Its branch is the assignment's."""

    repository: str
    """The work tree in which the command was typed."""
    base: str
    """The commit that its branch starts from."""
    base_branch: str | None
    """The local branch that `promote` merges into."""


class Fork(Value, frozen=True):
    """The accepted iteration of another track that this one goes on from."""

    track: str
    iteration: int
    commit: str
    """It has that iteration's tree, and descends from the worktree's base."""
    start_tree: str = field(name="origin")
    """The tree that the guard compares with. A fork's own first tree may hold weakened tests."""
    waived: bool = False
    """A person let the other track change tests, so which of them were red is not known here."""
    lessons: tuple[str, ...] = ()
    """Those that the other track had by that iteration."""
    standing: tuple[str, ...] = ()
    """What people had told it with `--always`, and not withdrawn."""


Push = Literal["checkpoints", "branch"]
"""What a track may push: each accepted iteration under a private ref, or its branch as well."""


class RemoteRepository(Value, frozen=True):
    """Where any machine finds a track's repository."""

    url: str
    remote: str
    """Its name, which each machine's clone uses too."""
    started_in: str
    """The work tree in which the command was typed."""
    push: Push | None = None
    github: str | None = None
    """OWNER/REPO, if a machine's GitHub credential may open it."""


class Assignment(Value, frozen=True):
    """What a track is to do, and where."""

    name: str
    id: str
    """The name with a random suffix, for what must be unique beyond this log."""
    task: str
    workspace: str
    source: str | None = None
    """The file or flag that gave the task, by which a repeated `run` finds the track."""
    subfolder: str = ""
    branch: str | None = None
    worktree: Worktree | None = None
    fleet: str | None = None
    fork: Fork | None = None
    machine: Machine | None = None
    """The one that has the workspace."""
    anywhere: RemoteRepository | None = None
    """With one, any daemon may claim the track. Until one has, it has no machine."""
    watch: str | None = None
    """The one that started it. Its work then goes to a pull request."""
    commit_style: CommitStyle = CommitStyle()

    @property
    def is_item(self) -> bool:
        return ITEM_MARK in self.name

    @property
    def pushes(self) -> Push | None:
        return self.anywhere.push if self.anywhere else None

    @property
    def first_commit(self) -> str:
        """The one that its worktree is made from."""
        assert self.worktree
        return self.fork.commit if self.fork else self.worktree.base

    @property
    def repository(self) -> str:
        """The work tree in which the command was typed."""
        return self.worktree.repository if self.worktree else self.workspace

    @property
    def began_in(self) -> str:
        """The same, even for a track that works in a clone of Treadle's own."""
        return self.anywhere.started_in if self.anywhere else self.repository

    @property
    def folder(self) -> str:
        """Where the agent and the checks run."""
        return f"{self.workspace}/{self.subfolder}" if self.subfolder else self.workspace


PromptPoint = Literal["session_start", "correction", "repair"]


class Fragment(Value, frozen=True):
    """An extension's text, and the points at which it is added to a prompt."""

    name: str
    points: tuple[PromptPoint, ...]
    text: str
    source: str


class Settings(Value, frozen=True, omit_defaults=False):
    """Stored whole, so that a later release's defaults do not change a running track."""

    agent: str = "command"
    agent_command: str | None = None
    model: str | None = None
    effort: str | None = None
    loop: Literal["ralph", "converge"] = "ralph"
    """In a Ralph loop the agent ends each reply with a tag. In a converge loop none is needed."""
    checks: tuple[Check, ...] = ()
    check_retries: int = 0
    check_timeout: float = 30 * 60
    max_iterations: int = 100
    max_turns: int = 300
    max_tokens: int | None = None
    max_time: float = 12 * 3600
    retry_delay: float = 30
    wait_timeout: float = 30 * 60
    auto_commit: bool = False
    commit_turns: bool = False
    """Each turn's work is committed before it is checked."""
    copy: tuple[str, ...] = ()
    setup: str | None = None
    protect: tuple[str, ...] = ()
    guard: tuple[str, ...] = ()
    allow_test_changes: tuple[str, ...] = ()
    plan_first: bool = False
    max_plan_iterations: int = 5
    free_approach: bool = False
    """Drafting the approach counts against no limit on turns or tokens."""
    interaction: Literal["auto", "confirm", "tweak"] = "auto"
    instructions: str = ""
    """Added to the task in each session."""
    extensions: tuple[Fragment, ...] = ()
    silence_timeout: float = 30 * 60
    max_cost: float | None = None
    fallback_agent: str | None = None
    limit_patterns: tuple[str, ...] = ()
    permissions: Permissions = "allow"
    block_tools: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    sandbox: Literal["none", "bwrap"] = "none"
    sandbox_command: str | None = None
    sandbox_write: tuple[str, ...] = ()
    detach: bool = False
    """The daemon hosts it, and it takes its turn with the daemon's other tracks."""
    notify_command: str | None = None
    notify_webhook: str | None = None
    notify_format: Literal["json", "slack", "ntfy"] = "json"
    notify_desktop: bool = False
    review: bool = False
    """Where nobody has chosen, starting a track turns it on for the built-in agents."""
    reviewer: str | None = None
    """AGENT[@MODEL] or command:CMD. By default, the track's own agent."""
    escalate_to: str | None = None
    """Spelled the same way. It gets one session on work that the track's agent cannot do."""
    parallel: int | None = None
    """How many items of its plan run at once, each as a track of its own."""
    teardown: str | None = None
    pr: bool = False
    """When it ends, it pushes its branch, opens a pull request and turns CI repair on."""

    @property
    def containment(self) -> Containment:
        return Containment(self.pass_env, self.sandbox, self.sandbox_command, self.sandbox_write)

    @property
    def chosen_agent(self) -> Agent:
        return Agent(
            self.agent,
            self.agent_command,
            self.model,
            self.effort,
            self.permissions,
            self.block_tools,
        )

    def agent_for(self, check: Check) -> Agent:
        source = check.source
        return self.agent_spelled(source.agent if isinstance(source, JudgePrompt) else None)

    def agent_spelled(self, spelling: str | None) -> Agent:
        """Another agent is held to the track's permissions and blocked tools too."""
        own = self.chosen_agent
        if spelling is None:
            return own
        name, model = split_model(spelling)
        other = agent_named(name)
        return replace(
            own, name=other.name, command=other.command, model=model or None, effort=None
        )
