"""The fake's replies, held against GitHub's published description of its API."""

import json
import re
from pathlib import Path

import pytest

from tests.support.github.access import SIGNED_ROUTES, signed_as

DESCRIPTION = Path(__file__).parents[3] / ".cache/github/api.github.com.json"

pytestmark = pytest.mark.heavy


def allow_null(node):
    """GitHub means `nullable` to outrank an enum or a combination, which the standard does not."""
    if node.get("nullable") is True and node.keys() & {"enum", "allOf", "anyOf", "oneOf"}:
        return {"nullable": True, "anyOf": [{"nullable": True, "enum": [None]}, node]}
    return node


@pytest.fixture(scope="module")
def errors():
    from openapi_schema_validator import OAS30Validator

    assert DESCRIPTION.exists(), "`tools/test --all` installs GitHub's API description."
    description = json.loads(DESCRIPTION.read_bytes(), object_hook=allow_null)
    components = description["components"]

    def errors(request, status, body):
        reply = description["paths"][request.route][request.method.lower()]["responses"][
            str(status)
        ]
        if "$ref" in reply:
            reply = components["responses"][reply["$ref"].rpartition("/")[2]]
        if "content" not in reply:
            return ["a body where none is described"] if body else []
        schema = reply["content"]["application/json"]["schema"] | {"components": components}
        return [
            f"{request.route} {error.json_path}: {error.message[-200:]}"
            for error in OAS30Validator(schema).iter_errors(body)
        ]

    return errors


def furnish(project, github):
    """Put something of each kind on the fake, and give a value for each parameter of a route."""
    project.git("switch", "--quiet", "--create", "old")
    github.script("action_required", "never_ran")
    github.finished(github.push({"old": ""}))
    merged = github.open_pull("old")
    github.merge(merged)
    github.finished(github.tip("main"))
    project.git("switch", "--quiet", "--create", "fix")
    run = github.finished(github.push({"ci.sh": "false"}))
    github.add_check(run.sha, "coverage", "failure", summary="Fell by 2%")
    github.add_check(run.sha, "scan", None)
    github.set_status(run.sha, "jenkins", "error")
    github.protect("fix", "test", app="github-actions")
    github.require_checks("fix", "coverage", app="codecov")
    github.hold()
    github.add_run(run.sha, conclusion=None, base="main")

    pull = github.open_pull("fix", fork="stranger", draft=True)
    github.review(pull, "CHANGES_REQUESTED", "No.", inline=[("ci.sh", 1, "Why?")])
    issue = github.open_issue("Wanted", labels=["a", "b"], assignees=["ann"], blocked_by=[pull])
    github.comment(issue, "Me too.", by="stranger")
    github.unlabel(issue, "b")
    github.close(issue)
    github.reopen(issue)
    return {
        "owner": "acme",
        "repo": "shop",
        "branch": "fix",
        "ref": run.sha,
        "username": "ann",
        "run_id": run.id,
        "job_id": run.jobs[0].id,
        "check_run_id": run.jobs[0].id,
        "attempt_number": 1,
        "issue_number": issue.number,
        "pull_number": pull.number,
        "name": "a",
    }


def test_every_route_answers_as_github_describes(project, github, api, errors):
    app = github.install_app()
    values = furnish(project, github) | {"installation_id": app.installation}
    sent = {"body": "Text", "labels": ["c"], "title": "Mend it", "head": "fix", "base": "main"}
    routes = github.routes().keys() - {("POST", "/graphql")}  # The description is of REST alone.
    order = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    for method, route in sorted(routes, key=lambda entry: (order.index(entry[0]), entry[1])):
        path = route.replace("/git/ref/{ref}", "/git/ref/heads/fix").format(**values)
        headers = signed_as(app) if re.search(SIGNED_ROUTES, route) else {}
        body = sent if method in ("POST", "PATCH") else None
        reply = api.request(method, f"{github.url}{path}?state=all", headers=headers, json=body)
        assert reply.status_code < 400, route
        assert reply.content != b"[]" and b'"total_count": 0' not in reply.content, route
    assert api.post("/pulls", json=sent).status_code == 422
    assert api.get("/pulls/1").json()["merged"]

    assert {(r.method, r.route) for r, *_ in github.requests} == routes
    found = [e for r, reply, _ in github.requests for e in errors(r, reply.status, reply.body)]
    assert not found, "\n".join(found)


def test_a_reply_that_lacks_a_field_is_noticed(github, api, errors):
    body = api.get("/git/ref/heads/main").json()
    del body["object"]["sha"]

    [error] = errors(github.requests[0].request, 200, body)
    assert "'sha' is a required property" in error
