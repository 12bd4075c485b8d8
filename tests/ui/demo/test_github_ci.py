import pytest

from tests.support.github import FakeJob


def jobs(api, run, **query):
    return api.get(f"/actions/runs/{run.id}/jobs", params=query).json()["jobs"]


def test_each_pushed_commit_is_really_tested(project, github, api):
    project.git("switch", "--quiet", "--create", "fix/totals")
    red = github.push({"ci.sh": "cat fixed"})
    green = github.push({"fixed": ""})

    assert [github.finished(sha).conclusion for sha in (red, green)] == ["failure", "success"]
    assert api.get("/git/ref/heads/fix/totals").json()["object"]["sha"] == green
    [check] = api.get(f"/commits/{red}/check-runs").json()["check_runs"]
    [note] = api.get(check["output"]["annotations_url"]).json()
    assert note["message"] == "Process completed with exit code 1."
    log = api.get(f"/actions/jobs/{check['id']}/logs", follow_redirects=True)
    assert "fixed: No such file" in log.text
    assert not github.downloads[0].request.token
    assert api.get(log.url).status_code == 403
    assert github.downloads[1].request.token == github.token

    project.git("push", "--quiet", "origin", ":fix/totals")
    assert api.get("/git/ref/heads/fix/totals").status_code == 404
    assert len(github.actions.runs) == 2


def test_a_held_run_is_unchanged_until_it_is_released(github, api):
    github.hold()
    sha = github.push({"ci.sh": "true"})
    first = api.get("/actions/runs", params={"head_sha": sha})
    known = {"If-None-Match": first.headers["ETag"]}

    assert first.json()["workflow_runs"][0]["status"] == "in_progress"
    assert api.get(first.url, headers=known).status_code == 304
    github.release()
    github.finished(sha)
    assert api.get(first.url, headers=known).json()["workflow_runs"][0]["conclusion"] == "success"


def test_a_rerun_keeps_the_run_and_gives_its_jobs_new_ids(github, api):
    github.script("flaky")
    run = github.finished(github.push({"ci.sh": "true"}))

    assert api.post(f"/actions/runs/{run.id}/rerun-failed-jobs").status_code == 201
    github.finished(run.sha)
    before, after = jobs(api, run, filter="all")
    assert (before["conclusion"], after["conclusion"]) == ("failure", "success")
    assert before["id"] != after["id"] and after["run_attempt"] == 2
    assert jobs(api, run) == [after]


@pytest.mark.parametrize(
    ("outcome", "conclusion", "count"),
    [
        ("never_ran", "failure", 1),
        ("cancelled", "cancelled", 1),
        ("skipped", "skipped", 1),
        ("action_required", "action_required", 0),
        ("startup_failure", "startup_failure", 0),
    ],
)
def test_a_scripted_run_has_no_steps(github, api, outcome, conclusion, count):
    github.script(outcome)
    run = github.finished(github.push({"ci.sh": "true"}))

    assert run.conclusion == conclusion
    assert [job["steps"] for job in jobs(api, run)] == [[]] * count


def test_links_lead_through_every_page(github, api):
    run = github.add_run(github.tip("main"), *(FakeJob(str(n), "success") for n in range(65)))
    names, url = [], f"/actions/runs/{run.id}/jobs"
    while url:
        reply = api.get(url)
        names += [job["name"] for job in reply.json()["jobs"]]
        url = reply.links.get("next", {}).get("url")

    assert names == [str(n) for n in range(65)]
    assert len(github.asked("/jobs")) == 3


def test_the_combined_status_is_pending_while_there_is_none(github, api):
    sha = github.tip("main")
    assert api.get(f"/commits/{sha}/status").json()["state"] == "pending"
    github.set_status(sha, "jenkins", "error")
    assert api.get(f"/commits/{sha}/status").json()["state"] == "failure"
