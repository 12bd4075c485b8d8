"""The `github` fixture: a fake GitHub on loopback, over a real bare repository.

    project.git("switch", "--create", "fix")
    red = github.push({"ci.sh": "test -e fixed"})  # Commits in `project`, pushes, gives the SHA.
    assert github.finished(red).conclusion == "failure"
    project.treadle("repair", "enable", "--github", github.name, ...)
    project.wait_until(lambda: github.tip("fix") != red)

How it fits together. The fixture gives `project` the remote `origin`, which is the path of the
bare repository, with `main` pushed. A path names no repository on GitHub, so commands need
`--github acme/shop` (`github.name`). `GITHUB_API_URL` and `GH_TOKEN` (`github.url` and
`github.token`) are in `project.environment`, so a daemon started later has them too.

CI. Each later push starts a run of the workflow "CI". Its job "test" runs `sh ci.sh` in a checkout
of that commit, with the project's PATH. Set `github.actions.command` for another command.

    github.hold(); github.release()          runs stay in progress meanwhile
    github.script("flaky", "cancelled")      how the next runs and re-runs end: see `Scripted.plan`
    github.script([FakeJob("a", "failure", log=b"..."), FakeJob("b", command="true")])
    github.actions.enabled = False           pushes start nothing
    github.rerun(run)                        as a person would
    github.add_run(sha, FakeJob(...), workflow="Lint", event="pull_request")
    github.add_check(sha, "coverage", "failure", summary="...")     another app's
    github.set_status(sha, "jenkins", "error")                      a legacy status
    github.protect("main", "test"); github.require_checks("main", "test")     by a ruleset
    github.open_upstream_pull("fix")         then `add_run(..., repository=github.upstream)`

Trouble. `on` is a regular expression, sought in "METHOD /path".

    github.revoke(); github.revoke(404); github.restore()
    github.deny("checks"); github.deny("actions", leaving="read")   one permission
    github.fail(502, times=2, on="/logs")
    github.limit_rate("primary", seconds=1); github.limit_rate("secondary", status=429)
    github.lose_reply(on="POST .*/pulls")    the write happens, and the connection drops
    github.before("/git/ref", act)           call `act` just before the next such request
    github.refuse_pushes("GH006: Protected branch update failed")
    github.protect_pushes("fix", signatures=True); github.add_rule("fix", "required_signatures")
    github.page_size = 2
    github.prefix = "/api/v3"                then `project.environment |= github.environment`

Apps. `app = github.install_app()` has an `id`, a `slug` and a `key` file. `github.minted` holds the
installation tokens: clear it to expire them, or set `github.token_seconds` beforehand.

Git over HTTP. With `github.git_url` as the remote, git needs a token as its password, and
`github.pushers` lists whose it was. `github.limit_token()` makes it read-only in a way that only
git finds. Git LFS works there too, and `github.large_files` holds its objects.

The board. Each of these takes `by=LOGIN`. The default is `github.login`, whose token `GH_TOKEN` is.

    github.roles["ann"] = "write"            or admin, maintain, triage, read. Others are strangers.
    issue = github.open_issue("Title", "Body", labels=["treadle"], assignees=[], blocked_by=[])
    github.label(issue, "x"); github.unlabel(issue, "x"); github.comment(issue, "Text")
    github.close(issue); github.reopen(issue)                       a pull request is an issue too
    pull = github.open_pull("branch")                               all are in `github.pulls`
    github.review(pull, "CHANGES_REQUESTED", "Text", inline=[("shop.py", 3, "Why?")])

There are also `github.edit(issue, body="New")` and `github.merge(pull)`. A pull request's
`mergeable` is null when first asked for after either side has moved. With
`github.actions.event = "pull_request"`, CI starts only once it is true.

The record. `github.requests` and `github.downloads` (at the log store's origin) hold an `Exchange`
for each request, and `github.asked(on)` filters the former. `github.actions.pushes` and
`github.actions.runs` hold the rest. A download that brings a token is refused.
"""

import pytest

from tests.support.github.fake import FakeGitHub
from treadle.ui.demo.github.actions import FakeJob

__all__ = ["FakeGitHub", "FakeJob", "github"]


@pytest.fixture
def github(project, tmp_path):
    with FakeGitHub(project, tmp_path.resolve() / "shop.git").open() as fake:
        fake.connect()
        yield fake
