"""What makes a commit green or red. Each story is told to the fake GitHub, and read back."""

import pytest

from tests.support.github import FakeJob
from treadle.adapters.github import requirements
from treadle.adapters.github.checks import read_ci, rerun
from treadle.adapters.github.evidence import gather
from treadle.adapters.github.repositories import connect
from treadle.text.redaction import Redactor

PULL = {"event": "pull_request"}


def job(name, conclusion, **more):
    return FakeJob(name, conclusion, **{"log": b""} | more)


class Commit:
    """The tip of `fix`, on which nothing has run."""

    def __init__(self, github, repository):
        self.github, self.repository = github, repository
        github.actions.enabled = False
        github.hold()
        github.project.git("switch", "--quiet", "--create", "fix")
        self.next()

    def next(self):
        self.sha = self.github.push({"file": str(len(self.github.actions.pushes))})

    def run(self, *jobs, **fields):
        return self.github.add_run(self.sha, *jobs, **fields)

    def status(self, context, state):
        self.github.set_status(self.sha, context, state)

    async def read(self, *ignored):
        return await read_ci(self.repository, "fix", ignored=ignored)

    async def colour(self, *ignored):
        return (await self.read(*ignored)).colour

    async def failing(self, *ignored):
        ci_status = await self.read(*ignored)
        assert ci_status.red
        return [failure.name for failure in ci_status.failures]


@pytest.fixture
async def commit(github):
    return Commit(github, await connect(github.environment, github.name))


@pytest.fixture
def pull(github, commit):
    return github.open_pull("fix")


async def test_a_job_that_may_fail_counts_only_if_it_is_required(github, commit, pull):
    commit.run(job("test", "success"), job("nightly", "failure", continue_on_error=True))
    assert await commit.colour() == "green"
    github.protect("main", "nightly")
    assert await commit.failing() == ["ci.yml / nightly"]


async def test_a_fix_need_not_mend_a_job_that_may_fail(commit):
    nightly = job("nightly", "failure", continue_on_error=True)
    commit.run(job("test", "failure"), nightly)
    failures = (await commit.read()).failures
    commit.next()
    commit.run(job("test", "success"), nightly)
    assert (await commit.read()).clears(failures)


@pytest.mark.parametrize("require", ["protect", "require_checks"])
async def test_required_checks_decide(github, commit, pull, require):
    getattr(github, require)("main", "test", "cla")
    commit.status("cla", "success")
    assert await commit.colour() == "pending"

    commit.status("preview", "failure")
    commit.status("visual review", "pending")
    commit.run(job("deploy", None), workflow="Deploy", conclusion=None)
    commit.run(job("links", "failure"), workflow="Docs")
    commit.run(job("test", "failure"))
    assert await commit.failing() == ["ci.yml / test"]
    commit.run(job("test", "success"))
    assert await commit.colour() == "green"
    commit.status("test", "failure")  # A check and a status of one name must both pass.
    assert await commit.failing() == ["test"]


async def test_protection_and_rulesets_add_up_and_can_name_an_app(github, commit, pull):
    github.protect("main", "test", app="github-actions")
    github.require_checks("main", "coverage", app="codecov")
    github.add_rule("main", "deletion")
    commit.run(job("test", "skipped"), job("coverage", "success"))
    assert await commit.colour() == "pending"
    github.add_check(commit.sha, "coverage", "neutral")
    assert await commit.colour() == "green"


async def test_a_ruleset_can_require_a_workflow(github, commit, pull):
    github.protect("main", "test")
    github.add_rule("main", "workflows", workflows=[{"path": ".github/workflows/scan.yml"}])
    commit.run(job("test", "success"))
    assert await commit.colour() == "pending"
    commit.run(job("secrets", "failure"), workflow="Scan")
    assert await commit.failing() == ["scan.yml / secrets"]
    tolerated = job("new", "failure", continue_on_error=True)
    commit.run(job("secrets", "success"), tolerated, workflow="Scan")
    assert await commit.colour() == "green"


@pytest.mark.parametrize(
    ("required", "gate"),
    [
        ("all", job("all", "failure")),
        ("all", job("all", "skipped")),
        ("t (1)", job("t", "skipped")),
    ],
)
async def test_what_kept_a_required_job_from_passing_counts(github, commit, pull, required, gate):
    github.protect("main", required)
    commit.run(job("build", "failure"), gate)
    assert "ci.yml / build" in await commit.failing()


async def test_a_required_check_whose_run_awaits_approval_needs_a_person(github, commit, pull):
    github.protect("main", "test")
    commit.run(conclusion="action_required", **PULL)
    ci_status = await commit.read()
    assert ci_status.red and not ci_status.fixable


async def test_a_required_job_must_pass_in_each_run_that_has_it(github, commit, pull):
    github.protect("main", "test")
    commit.run(job("test", "success"))
    commit.run(conclusion=None, **PULL)
    assert await commit.colour() == "pending"
    commit.run(job("test", "success"), job("deploy", None), conclusion=None, **PULL)
    assert await commit.colour() == "green"


async def test_a_check_that_a_job_reports_can_be_required(github, commit, pull):
    github.protect("main", "Test report")
    commit.run(job("test", "success"))
    github.add_check(commit.sha, "Test report", "success", app="github-actions")
    assert await commit.colour() == "green"


async def test_with_no_pull_request_a_branch_awaits_no_check(github, commit):
    github.protect("fix", "cla")
    commit.run(job("test", "failure"))
    assert await commit.failing() == ["ci.yml / test"]
    github.protect("fix", "cla", "test")
    commit.run(job("test", "success"))
    commit.status("preview", "failure")
    assert await commit.colour() == "green"


async def test_rules_that_cannot_be_read_leave_every_check_counting(
    github, commit, pull, monkeypatch
):
    github.require_checks("main", "test")
    github.free_plan = True
    commit.run(job("test", "success"))
    commit.status("preview", "failure")
    assert await commit.failing() == ["preview"]

    github.requests.clear()
    await commit.read()
    assert {exchange.status for exchange in github.requests} == {304}  # So it uses no quota.
    assert len(github.requests) == 9  # Eight with the rules left out, and one for the run.

    github.free_plan = False
    monkeypatch.setattr(requirements, "REFUSED_SECONDS", 0)
    assert await commit.colour() == "green"


async def test_a_token_that_may_not_list_pull_requests_finds_the_base_in_a_run(
    github, commit, pull
):
    github.deny("pull_requests")
    github.protect("main", "test")
    commit.run(job("test", "success"), base="main", **PULL)
    commit.status("preview", "failure")
    assert await commit.colour() == "green"


async def test_an_ignored_check_neither_fails_nor_holds_up_a_commit(github, commit, pull):
    commit.run(job("test", "success"), job("e2e [slow]", None), conclusion=None)
    commit.run(job("links", "failure"), workflow="Docs")
    commit.status("Vercel - shop", "failure")
    assert await commit.colour("vercel*", "Docs / links") == "pending"
    assert await commit.failing("e2e [slow]", "docs.yml") == ["Vercel - shop"]
    assert await commit.colour("vercel*", "e2e*", "Docs / links") == "green"
    assert await commit.colour("*") == "none"
    github.protect("main", "test", "cla")
    assert (await commit.colour(), await commit.colour("cla")) == ("pending", "green")


async def test_a_cancelled_run_is_dropped_for_its_twin(commit):
    commit.run(job("test", "failure"), **PULL)
    failures = (await commit.read()).failures
    commit.next()
    commit.run(job("test", "cancelled"), job("all", "failure"), conclusion="cancelled", **PULL)
    twin = commit.run(job("test", "skipped"))
    assert await commit.colour() == "red"  # That twin tested nothing.
    twin.conclusion = None
    assert await commit.colour() == "pending"
    commit.run(job("test", "success"))
    assert (await commit.read()).clears(failures)
    commit.run(conclusion="cancelled")
    assert await commit.colour() == "green"


@pytest.mark.parametrize("skipped", [[job("types", "skipped")], []])
async def test_a_twin_does_not_excuse_a_required_job_that_it_never_ran(
    github, commit, pull, skipped
):
    commit.run(job("test", "cancelled"), job("types", "cancelled"), conclusion="cancelled", **PULL)
    commit.run(job("test", "success"), *skipped)
    github.protect("main", "test")
    assert await commit.colour() == "green"
    github.protect("main", "test", "types")
    assert "ci.yml (pull_request) / types" in await commit.failing()
    commit.run(job("test", "success"), job("types", "success"), **PULL)
    assert await commit.colour() == "green"


async def test_a_status_alone_does_not_make_a_conflicted_pull_request_green(github, commit, pull):
    commit.status("cla", "success")
    assert await commit.colour() == "green"
    github.project.git("switch", "--quiet", "main")
    github.push({"file": "theirs"})
    ci_status = await commit.read()
    assert ci_status.conflicted and ci_status.colour == "pending" and not ci_status.clears(())


async def test_a_twin_does_not_excuse_a_timeout_nor_a_skipped_run_a_failure(commit):
    commit.run(job("test", "success"))
    commit.run(
        job("test", "cancelled", annotations=("exceeded the maximum execution time",)), **PULL
    )
    commit.run(job("test", "skipped"), **PULL)
    assert await commit.failing() == ["ci.yml (pull_request) / test"]


@pytest.mark.parametrize(
    "theirs",
    [{"event": "workflow_run"}, {"branch": "other"}, {"head_repository": "stranger/shop", **PULL}],
)
async def test_a_run_that_belongs_to_another_branch_does_not_count(commit, theirs):
    commit.run(job("test", "success"))
    commit.run(job("comment", "failure"), workflow="Other", **theirs)
    assert await commit.colour() == "green"


async def test_a_forks_pull_request_is_read_upstream(github, commit):
    commit.run(job("publish", "failure"))
    before = (await commit.read()).failures
    github.open_upstream_pull("fix")
    github.require_checks("main", "test")
    there = {"repository": github.upstream, **PULL}
    base = github.tip("main")
    log = f"HEAD is now at 1234567 Merge {commit.sha} into {base}\nerror: no totals\n"
    commit.run(job("test", "failure", log=log.encode()), job("docs", "success"), **there)
    commit.status("preview", "failure")
    assert await commit.failing() == ["ci.yml (pull_request) / test"]

    failures = (await commit.read()).failures
    evidence = await gather(commit.repository, failures, Redactor())
    assert "error: no totals" in evidence
    assert f"Tested: the merge of this commit into main of origin/shop, at {base}" in evidence
    assert await rerun(commit.repository, failures)
    commit.next()
    commit.run(job("test", "success"), **there)
    assert (await commit.read()).clears(before + failures)
