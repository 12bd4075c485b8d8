"""The open issues that bear a watch's labels, and whether writers made and labelled them."""

from collections.abc import Collection, Sequence
from urllib.parse import quote

from msgspec import Struct

from treadle.actors.watch.events import IssueListing, IssueText
from treadle.adapters.github import RequestRefused, Unavailable
from treadle.adapters.github.repositories import GitHubRepository
from treadle.text.redaction import Redactor, reveal


class GitHubUser(Struct):
    login: str


class _Access(Struct):
    permission: str


def login_of(user: GitHubUser | None) -> str:
    """GitHub names nobody for an account that was deleted."""
    return user.login if user else "a deleted account"


class Writers:
    """Who may tell a watch what to do: those who can write to the repository.

    Each person is asked about once, so make a new one for each look at the board.
    """

    def __init__(self, repository: GitHubRepository) -> None:
        self._repository = repository
        self._known: dict[str, bool] = {}

    async def include(self, user: GitHubUser | None) -> bool:
        if user and user.login not in self._known:
            self._known[user.login] = await self._ask(user.login)
        return user is not None and self._known[user.login]

    async def _ask(self, login: str) -> bool:
        path = f"{self._repository.path}/collaborators/{quote(login, safe='')}/permission"
        try:
            access = await self._repository.client.get(path, _Access)
        except RequestRefused as refusal:
            if refusal.status != 404:
                raise
            await self._repository.facts()  # Lost access looks the same as an unknown user.
            return False
        return access.permission in ("admin", "write")


class _Label(Struct):
    name: str


class _Dependencies(Struct):
    blocked_by: int = 0


class _Issue(Struct):
    number: int
    title: str
    state: str
    body: str | None = None
    user: GitHubUser | None = None
    labels: list[_Label | str] = []
    assignee: GitHubUser | None = None
    assignees: list[GitHubUser] | None = None
    pull_request: dict[str, object] | None = None
    issue_dependencies_summary: _Dependencies | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted(one if isinstance(one, str) else one.name for one in self.labels))


class _IssueEvent(Struct):
    event: str
    actor: GitHubUser | None = None
    label: _Label | None = None


class Issues:
    """One look at the issues that have any of these labels."""

    def __init__(
        self, repository: GitHubRepository, labels: Sequence[str], redact: Redactor
    ) -> None:
        self._client, self._path = repository.client, f"{repository.path}/issues"
        self._labels = list(dict.fromkeys(label.lower() for label in labels))
        self._redact = redact
        self.writers = Writers(repository)

    async def listed(self, known: Collection[int] = ()) -> tuple[IssueListing, ...]:
        """A page can shift while it is read, so a missing known issue is looked up by number."""
        found: dict[int, _Issue] = {}
        for label in self._labels:
            # In this order a newcomer changes every page, so none that is cached can hide it.
            every = await self._client.every(self._path, _Issue, labels=label, sort="updated")
            found |= {issue.number: issue for issue in every}
        for number in sorted(set(known) - found.keys()):
            if issue := await self._find(number):
                found[number] = issue
        return tuple(self._listing(one) for _, one in sorted(found.items()) if self._is_work(one))

    async def read(self, number: int) -> IssueText:
        """The text comes first, so that whatever was done to it is among the events.

        Only its author and writers can edit a body, so one by a writer stays a writer's.
        What a reader would not see is spelt out in a stranger's text, and removed from a writer's.
        """
        issue = await self._find(number)
        if issue is None or not self._is_work(issue):
            return IssueText("", "", "nobody", False, "nobody", False, ())
        events = await self._client.every(f"{self._path}/{number}/events", _IssueEvent)
        appliers = {
            event.label.name.lower(): event.actor
            for event in events
            if event.event == "labeled" and event.label
        }
        ours = [name for name in map(str.lower, issue.names) if name in self._labels]
        if not (known := [name for name in ours if name in appliers]):
            raise Unavailable(f"GitHub does not say who labelled #{number}. Label it again.")
        by_writers = tuple([name for name in known if await self.writers.include(appliers[name])])
        authors = [issue.user, *[event.actor for event in events if event.event == "renamed"][-1:]]
        strangers = [one for one in authors if not await self.writers.include(one)]
        shown = reveal if strangers else str  # Whoever approves it must see what it tried to hide.
        return IssueText(
            self._redact(shown(issue.title)),
            self._redact(shown(issue.body or "")),
            author=login_of((strangers or authors)[0]),
            author_writes=not strangers,
            labeller=login_of(appliers[(by_writers or known)[0]]),
            labeller_writes=bool(by_writers),
            labels=by_writers,
        )

    async def _find(self, number: int) -> _Issue | None:
        """None if it was deleted, or moved to another repository."""
        try:
            issue = await self._client.get(f"{self._path}/{number}", _Issue)
        except RequestRefused as refusal:
            if refusal.status not in (404, 410):
                raise
            await self._client.get(self._path, object, per_page="1")  # Or is all access lost?
            return None
        return issue if issue.number == number else None

    def _is_work(self, issue: _Issue) -> bool:
        labelled = any(name.lower() in self._labels for name in issue.names)
        return labelled and issue.state == "open" and issue.pull_request is None

    def _listing(self, issue: _Issue) -> IssueListing:
        return IssueListing(
            issue.number,
            self._redact(issue.title),
            tuple(map(self._redact, issue.names)),
            assigned=bool(issue.assignees or issue.assignee),
            blocked=(issue.issue_dependencies_summary or _Dependencies()).blocked_by > 0,
        )
