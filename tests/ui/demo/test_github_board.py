import httpx
import pytest

PROPOSAL = {"title": "Mend it", "head": "fix", "base": "main"}


@pytest.fixture
def branch(project, github):
    project.git("switch", "--quiet", "--create", "fix")
    return github.push({"ci.sh": "true"})


def numbers(reply):
    return [item["number"] for item in reply.json()]


def test_pull_requests_are_listed_among_the_issues(github, api, branch):
    github.open_issue("Wanted", labels=["treadle"])
    github.open_issue("Unlabelled")
    github.close(github.open_issue("Done", labels=["treadle"]))
    github.label(github.open_pull("fix"), "treadle")

    listed = api.get("/issues", params={"labels": "treadle"}).json()
    assert [(item["number"], "pull_request" in item) for item in listed] == [(4, True), (1, False)]


def test_events_say_who_labelled_and_a_role_gives_a_permission(github, api):
    github.roles["tia"] = "triage"
    github.label(github.open_issue("Wanted", by="stranger"), "treadle", by="tia")

    [event] = api.get("/issues/1/events").json()
    assert (event["event"], event["actor"]["login"]) == ("labeled", "tia")
    for login, permission in {"tia": "read", "stranger": "none", github.login: "admin"}.items():
        assert api.get(f"/collaborators/{login}/permission").json()["permission"] == permission


def test_a_write_whose_reply_was_lost_cannot_be_repeated(github, api, branch):
    github.lose_reply()
    with pytest.raises(httpx.RemoteProtocolError):
        api.post("/pulls", json=PROPOSAL)
    again = api.post("/pulls", json=PROPOSAL)

    assert again.status_code == 422
    assert again.json()["errors"][0]["message"] == "A pull request already exists for acme:fix."
    assert len(github.pulls) == 1


def test_the_head_filter_is_ignored_without_an_owner(github, api, branch):
    github.open_pull("fix")
    github.open_pull("fix", fork="stranger")

    assert numbers(api.get("/pulls", params={"head": "other"})) == [2, 1]
    assert numbers(api.get("/pulls", params={"head": "acme:fix"})) == [1]


def test_a_merge_really_changes_the_base(github, api, branch):
    github.merge(github.open_pull("fix"), delete_branch=True)

    pull = api.get("/pulls/1").json()
    assert (pull["state"], pull["merged"], pull["head"]["sha"]) == ("closed", True, branch)
    assert pull["merge_commit_sha"] == github.tip("main") and not github.tip("fix")
    assert github.finished(github.tip("main")).conclusion == "success"


def test_feedback_lives_in_three_lists(github, api, branch):
    pull = github.open_pull("fix")
    github.review(pull, "CHANGES_REQUESTED", "Review", inline=[("ci.sh", 1, "Inline")])
    api.post("/issues/1/comments", json={"body": "Talk"})

    lists = ("/pulls/1/reviews", "/pulls/1/comments", "/issues/1/comments")
    bodies = [[item["body"] for item in api.get(path).json()] for path in lists]
    assert bodies == [["Review"], ["Inline"], ["Talk"]]
