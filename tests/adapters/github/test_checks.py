import pytest

from tests.support.github import FakeJob
from treadle.adapters.github import GitHubError
from treadle.adapters.github.checks import read_ci, read_report, rerun

TIMED_OUT = ("The job has exceeded the maximum execution time of 5m0s",)


def states(ci_status):
    return {check.name: (check.state, check.detail) for check in ci_status.checks}


async def test_every_kind_of_check_is_seen_across_pages(github, repository):
    sha, github.page_size = github.tip("main"), 2
    github.add_run(sha, FakeJob("superseded", "failure", log=b""))
    github.add_run(
        sha,
        FakeJob("test", "failure", log=b""),
        FakeJob("docs", "skipped"),
        FakeJob("unpaid", "failure", annotations=("Spending limit",)),
        FakeJob("sibling", "cancelled", log=b""),
        FakeJob("slow", "cancelled", log=b"", annotations=TIMED_OUT),
    )
    github.add_run(sha, FakeJob("test", "success"), event="pull_request")
    github.add_run(sha, FakeJob("nightly", "failure"), event="schedule")
    github.add_run(sha, FakeJob("theirs", "failure"), branch="other")
    github.add_run(sha, workflow="Broken")
    github.add_check(sha, "coverage", None)
    github.set_status(sha, "jenkins", "error", "Broke\x1b[2J")

    assert states(await read_ci(repository, "main")) == {
        "ci.yml / test": ("failed", ""),
        "ci.yml / docs": ("skipped", ""),
        "ci.yml / unpaid": ("unrepairable", "never ran: Spending limit"),
        "ci.yml / sibling": ("unrepairable", "cancelled"),
        "ci.yml / slow": ("failed", "timed out"),
        "ci.yml (pull_request) / test": ("passed", ""),
        "broken.yml": ("unrepairable", "never ran"),
        "codecov / coverage": ("pending", ""),
        "jenkins": ("failed", "Broke"),
    }


async def test_a_workflow_that_never_ran_is_cleared_by_its_jobs(github, repository):
    github.add_run(github.tip("main"), conclusion="action_required")
    failures = (await read_ci(repository, "main")).failures
    github.add_run(github.tip("main"), FakeJob("test", "success"))
    assert failures and (await read_ci(repository, "main")).clears(failures)


async def test_a_rerun_is_asked_for_once_even_if_the_reply_is_lost(github, repository):
    github.script("flaky")
    github.finished(sha := github.push({"ci.sh": "true"}))
    failures = (await read_ci(repository, "main")).failures
    github.hold()
    github.lose_reply()

    assert await rerun(repository, failures) and await rerun(repository, failures)
    assert len(github.asked("POST")) == 1 and (await read_ci(repository, "main")).running
    github.release()
    github.finished(sha)
    assert (await read_ci(repository, "main")).clears(failures)


async def test_a_fine_grained_token_still_sees_actions(github, repository):
    github.add_run(github.tip("main"), FakeJob("test", "failure", log=b""))
    github.deny("checks")
    github.deny("actions", leaving="read")
    ci_status = await read_ci(repository, "main")
    assert ci_status.red and not await rerun(repository, ci_status.failures)


async def test_a_deleted_branch_is_told_from_lost_access(github, repository):
    assert (await read_ci(repository, "gone")).tip is None
    github.deny("contents", leaving="read")
    with pytest.raises(GitHubError, match="may not push"):
        await read_report(repository, "main", push=True)
    github.revoke(404)
    with pytest.raises(GitHubError, match="cannot see it"):
        await read_ci(repository, "main")
