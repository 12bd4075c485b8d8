"""Pull requests: opening one, how it stands, and what writers have said of it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from treadle.actors.watch.events import Pull, Remark
from treadle.adapters.github import RequestRefused, Unavailable
from treadle.adapters.github.checks import read_ci
from treadle.adapters.github.issues import GitHubUser, Writers, login_of
from treadle.adapters.github.repositories import GitHubRepository
from treadle.adapters.github.requirements import mergeability_of
from treadle.text.redaction import Redactor
from treadle.text.shorten import clip

MAX_REMARK = 16_000  # Characters. A long review with its inline comments fits.
MAX_TITLE = 256  # GitHub's limit.

_ADDRESS = re.compile(r"\s*/treadle(?![\w/-])[:,]?", re.IGNORECASE)
_COUNTED_REVIEWS = ("APPROVED", "CHANGES_REQUESTED", "COMMENTED")
_BEGIN, _END = "<!-- treadle -->", "<!-- /treadle -->"  # What is outside these is people's.


class Proposal(NamedTuple):
    head: str
    base: str
    title: str
    body: str
    draft: bool
    template: str = ""
    """The repository's. It follows the body of a new one, and is then for people to fill in."""

    @property
    def marked(self) -> str:
        return f"{_BEGIN}\n{self.body}\n{_END}"


class _Head(Struct):
    ref: str
    sha: str


class _Pull(Struct):
    number: int
    state: str
    head: _Head
    html_url: str = ""
    node_id: str = ""
    body: str | None = None
    draft: bool = False
    merged: bool = False
    merged_at: str | None = None

    def plain(self) -> Pull:
        if self.state == "open":
            return Pull(
                self.number, self.html_url, self.head.sha, mergeability="unknown", draft=self.draft
            )
        merged = self.merged or self.merged_at
        return Pull(self.number, self.html_url, self.head.sha, "merged" if merged else "closed")


class _Said(Struct):
    """A review, an inline comment or a plain one."""

    id: int
    user: GitHubUser | None = None
    body: str | None = None
    state: str = ""
    path: str = ""
    line: int | None = None
    pull_request_review_id: int | None = None

    @property
    def is_addressed(self) -> bool:
        return _ADDRESS.match(self.body or "") is not None

    @property
    def words(self) -> str:
        body = self.body or ""
        words = body[address.end() if (address := _ADDRESS.match(body)) else 0 :].strip()
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place}: {words}" if place and words else words


async def status(
    repository: GitHubRepository,
    number: int,
    ignored: Sequence[str] = (),
    fork: GitHubRepository | None = None,
) -> Pull:
    found = await repository.client.get(f"{repository.path}/pulls/{number}", _Pull)
    if found.state != "open":
        return found.plain()
    ci_status = await read_ci(fork or repository, found.head.ref, ignored=ignored)
    # A pull request learns of a push a little after its branch does.
    head, mergeability = ci_status.tip or found.head.sha, ci_status.mergeability
    if mergeability == "clean":  # The list in which that looked for a pull request can lag.
        mergeability = await mergeability_of(repository, number, head)
    return replace(found.plain(), head=head, mergeability=mergeability, ci=ci_status.colour)


async def find(
    repository: GitHubRepository, branch: str, commit: str, fork: str = ""
) -> Pull | None:
    """One that was closed at another commit is of earlier work, on a branch of the same name."""
    head = f"{(fork or repository.name).partition('/')[0]}:{branch}"
    every = await repository.client.every(f"{repository.path}/pulls", _Pull, head=head, state="all")
    ours = (one for one in every if one.head.ref == branch)
    return next(
        (one.plain() for one in ours if one.state == "open" or one.head.sha == commit), None
    )


async def propose(repository: GitHubRepository, proposal: Proposal, fork: str = "") -> Pull:
    """`find` first, and again before any retry."""
    head, base, title, _, draft, template = proposal
    words = f"{proposal.marked}\n\n{template}".strip()
    body = {"head": head, "base": base, "title": title[:MAX_TITLE], "body": words, "draft": draft}
    if fork:  # The owner alone is ambiguous where both repositories have the same one.
        body |= {"head": f"{fork.partition('/')[0]}:{proposal.head}", "head_repo": fork}
    try:
        opened = await repository.client.write("POST", f"{repository.path}/pulls", _Pull, body)
    except RequestRefused as refusal:
        if "already exists" in str(refusal):  # The list that we read can lag.
            raise Unavailable(str(refusal)) from None
        if draft and "draft pull requests are not supported" in str(refusal).lower():
            return await propose(repository, proposal._replace(draft=False), fork)
        raise
    return opened.plain()


async def update(repository: GitHubRepository, number: int, proposal: Proposal) -> None:
    """Bring our part of the body up to date, and with it the draft flag.

    The flag is a person's to change until the description changes, so the body is written last.
    """
    client, path = repository.client, f"{repository.path}/pulls/{number}"
    found = await client.get(path, _Pull)
    before, _, rest = (found.body or "").replace("\r\n", "\n").partition(_BEGIN)
    stated, marked, after = rest.rpartition(_END)
    if not marked or stated.strip() == proposal.body.strip():
        return
    if found.draft != proposal.draft and found.node_id:
        change = "convertPullRequestToDraft" if proposal.draft else "markPullRequestReadyForReview"
        with suppress(RequestRefused):  # Not every plan has drafts. The body still tells the truth.
            await client.mutate(change, pullRequestId=found.node_id)
    await client.write("PATCH", path, object, {"body": before + proposal.marked + after})


async def remarks(
    repository: GitHubRepository, number: int, writers: Writers, redact: Redactor
) -> list[Remark]:
    """Reviews are read before their inline comments, so that none is seen without them."""
    client, path = repository.client, repository.path
    reviews = await client.every(f"{path}/pulls/{number}/reviews", _Said)
    inline = await client.every(f"{path}/pulls/{number}/comments", _Said)
    comments = await client.every(f"{path}/issues/{number}/comments", _Said)
    loose = (one for one in inline if one.pull_request_review_id is None)
    said = (
        *_reviews(reviews, inline),
        *((f"inline-{one.id}", one.user, one.words) for one in loose),
        *((f"comment-{one.id}", one.user, one.words) for one in comments if one.is_addressed),
    )
    return [
        Remark(number, name, login_of(user), clip(redact(words), MAX_REMARK))
        for name, user, words in said
        if words and await writers.include(user)
    ]


def _reviews(
    reviews: Sequence[_Said], inline: Sequence[_Said]
) -> Iterator[tuple[str, GitHubUser | None, str]]:
    by_review = defaultdict(list)
    for note in inline:
        by_review[note.pull_request_review_id].append(note)
    for review in reviews:
        state = review.state.upper()
        notes = [one for one in by_review.pop(review.id, []) if one.user == review.user]
        only_praise = state == "APPROVED" and not (notes or review.is_addressed)
        if state in _COUNTED_REVIEWS and not only_praise:
            parts = (one.words for one in (review, *notes))
            yield f"review-{review.id}", review.user, "\n\n".join(filter(None, parts))
