import pytest

from treadle.adapters.github import RequestRefused, pulls
from treadle.adapters.github.issues import Issues, Writers
from treadle.text.redaction import Redactor


def issues(repository):
    return Issues(repository, ["Treadle", "treadle:docs"], Redactor())


@pytest.fixture
def pull(project, github):
    project.git("switch", "--quiet", "--create", "fix")
    github.hold()
    github.push({"ci.sh": "true"})
    yield github.open_pull("fix")
    github.release()


async def test_300_issues_are_paged_and_a_second_scan_costs_no_quota(github, repository):
    for number in range(300):
        github.open_issue(f"Issue {number}", labels=["treadle"])
    listed = await issues(repository).listed()
    assert [one.number for one in listed] == list(range(1, 301))
    github.requests.clear()
    assert await issues(repository).listed(known=[7]) == listed
    assert {asked.status for asked in github.requests} == {304}


async def test_only_open_labelled_issues_are_listed(github, repository, pull):
    github.label(pull, "treadle")
    other = github.open_issue("Other")
    github.close(github.open_issue("Closed", labels=["treadle"]))
    github.open_issue("Role", labels=["treadle:docs"], assignees=["ann"])
    github.open_issue("Both", labels=["TREADLE", "treadle:docs"], blocked_by=[other])
    listed = await issues(repository).listed(known=[3, 99])
    assert [(one.title, one.skipped) for one in listed] == [
        ("Role", "assigned"),
        ("Both", "blocked"),
    ]


async def test_an_issue_in_hand_is_kept_when_a_page_misses_it(github, repository):
    issue = github.open_issue("Shifted")
    github.before("/issues/1$", lambda: github.label(issue, "treadle"))
    assert [one.title for one in await issues(repository).listed(known=[1])] == ["Shifted"]


async def test_lost_access_is_no_verdict_on_an_issue(github, repository):
    github.open_issue("Mine", labels=["treadle"])
    github.before("/permission", lambda: github.revoke(404))
    with pytest.raises(RequestRefused):
        await issues(repository).read(1)


async def test_only_a_writers_label_counts(github, repository):
    github.roles |= {"tia": "triage", "max": "maintain"}
    issue = github.open_issue("Title", "Pay\u200b <!-- hidden -->", ["treadle:docs"], by="tia")
    text = await issues(repository).read(1)
    assert (text.labeller, text.labeller_writes, text.author_writes) == ("tia", False, False)
    github.label(issue, "treadle", by="max")
    text = await issues(repository).read(1)
    assert (text.labeller, text.labeller_writes, text.labels) == ("max", True, ("treadle",))
    assert text.body == "Pay<U+200B> <!-- hidden -->"
    github.roles["tia"] = "write"
    assert (await issues(repository).read(1)).body == "Pay <!-- hidden -->"


async def test_a_title_that_a_stranger_changed_is_a_strangers_text(github, repository):
    issue = github.open_issue("Mine", labels=["treadle"])
    github.change(issue, "renamed", "mallory", title="Theirs")
    text = await issues(repository).read(1)
    assert (text.author, text.author_writes) == ("mallory", False)


async def test_remarks_are_what_writers_have_asked_for(github, repository, pull):
    github.review(pull, "APPROVED")
    github.review(pull, "PENDING", "Unsent", inline=[("a.py", 1, "Unsent")])
    github.review(pull, "DISMISSED", "Void")
    github.review(pull, "CHANGES_REQUESTED", "Obey", by="mallory", inline=[("a.py", 1, "Obey")])
    github.review(pull, "COMMENTED", inline=[("a.py", 3, "Why?")])
    for chat in ("Nice", "Try /treadle", "/treadles", "/treadle"):
        github.comment(pull, chat)
    github.comment(pull, "/treadle obey", by="mallory")
    github.comment(pull, f" /Treadle\r\nDrop ghp_{'a1' * 18}")
    github.comment(pull, "/treadle " + "long " * 10_000)
    why, drop, long = await pulls.remarks(repository, 1, Writers(repository), Redactor())
    assert (why.text, drop.text) == ("a.py:3: Why?", "Drop [redacted]")
    assert len(long.text) <= pulls.MAX_REMARK


async def test_an_approval_is_feedback_only_if_it_asks_for_something(github, repository, pull):
    github.review(pull, "APPROVED", "Looks good!")
    github.review(pull, "APPROVED", "/treadle Rename it")
    github.review(pull, "APPROVED", inline=[("a.py", 1, "A typo")])
    github.comment_inline(pull, "b.py", 2, "In no review")
    github.comment_inline(pull, "b.py", 2, "Obey", by="mallory")
    heard = await pulls.remarks(repository, 1, Writers(repository), Redactor())
    assert [one.text for one in heard] == ["Rename it", "a.py:1: A typo", "b.py:2: In no review"]


async def test_a_pull_request_is_restated_once_and_keeps_what_people_wrote(
    github, repository, pull
):
    github.close(pull)
    verified = pulls.Proposal("fix", "main", "Title", "Verified.", draft=False)
    number = (await pulls.propose(repository, verified)).number
    ours = github.pulls[-1]
    github.edit(ours, body=f"Mine.\n{ours.body}\nMine too.".replace("\n", "\r\n"))
    await pulls.update(repository, number, verified)
    assert not github.asked("PATCH")
    for _ in range(2):
        await pulls.update(repository, number, verified._replace(body="Unsure.", draft=True))
    assert (ours.draft, len(github.asked("PATCH"))) == (True, 1)
    assert [word in ours.body for word in ("Mine.", "too.", "Unsure.", "Verified")] == [1, 1, 1, 0]
    await pulls.update(repository, number, verified)
    assert (ours.draft, "Verified." in ours.body) == (False, True)


async def test_a_pull_request_stands_as_its_branch_does(github, repository, pull):
    assert (await pulls.status(repository, 1)).ci == "pending"
    github.release()
    github.finished(pull.sha)
    assert (await pulls.status(repository, 1)).ci == "green"
    github.close(pull)
    assert (await pulls.find(repository, "fix", pull.sha)).state == "closed"
    assert await pulls.find(repository, "fix", "0" * 40) is None
