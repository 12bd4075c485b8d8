"""GitHub's JSON, with every field that its description requires."""

from dataclasses import dataclass

from treadle.ui.demo.github.actions import FakeJob, FakeRun
from treadle.ui.demo.github.web import Json

FOUNDED = "2020-01-01T00:00:00Z"
DATES = {"created_at": FOUNDED, "updated_at": FOUNDED}

USER_LINKS = """
    avatar events followers following gists html organizations received_events repos starred
    subscriptions"""
REPOSITORY_LINKS = """
    archive assignees blobs branches clone collaborators comments commits compare contents
    contributors deployments downloads events forks git git_commits git_refs git_tags hooks
    issue_comment issue_events issues keys labels languages merges milestones notifications pulls
    releases ssh stargazers statuses subscribers subscription svn tags teams trees"""
REPOSITORY_COUNTS = """
    forks forks_count network_count open_issues open_issues_count size stargazers_count
    subscribers_count watchers watchers_count"""
REPOSITORY_FLAGS = """
    archived disabled fork has_discussions has_downloads has_pages has_projects has_wiki"""


def resource(number: int, url: str, links: str = "") -> Json:
    related = {f"{name}_url": f"{url}/{name}" for name in links.split()}
    return {"id": number, "node_id": f"N_{number}", "url": url, **related}


def each(names: str, value: object) -> Json:
    return dict.fromkeys(names.split(), value)


def app_id(slug: str) -> int:
    return sum(slug.encode())


def progress(conclusion: str | None) -> Json:
    return {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}


@dataclass
class Shapes:
    root: str
    name: str
    """OWNER/REPO."""

    @property
    def api(self) -> str:
        return f"{self.root}/repos/{self.name}"

    @property
    def context(self) -> str:
        return f"{self.root}/{self.name}"

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]

    def user(self, login: str) -> Json:
        kind = "Bot" if login.endswith("[bot]") else "User"
        links = resource(sum(login.encode()), f"{self.root}/users/{login}", USER_LINKS)
        return links | {"login": login, "type": kind, "site_admin": False, "gravatar_id": ""}

    def app(self, slug: str, number: int = 1) -> Json:
        return {
            **resource(number, f"{self.root}/apps/{slug}", "external html"),
            **each("slug name description", slug),
            **DATES,
            "owner": self.user(self.owner),
            "permissions": {},
            "events": [],
        }

    def repository(self) -> Json:
        return {
            **resource(1, self.api, REPOSITORY_LINKS),
            **each(REPOSITORY_COUNTS, 0),
            **each(REPOSITORY_FLAGS, False),
            **each("description homepage language license mirror_url", None),
            **each("created_at updated_at pushed_at", FOUNDED),
            **each("private has_issues", True),
            "name": self.name.partition("/")[2],
            "full_name": self.name,
            "owner": self.user(self.owner),
            "html_url": self.context,
            "default_branch": "main",
            "permissions": {"admin": False, "push": True, "pull": True},
        }

    def ref(self, branch: str, sha: str) -> Json:
        return {
            "ref": f"refs/heads/{branch}",
            "node_id": f"N_{branch}",
            "url": f"{self.api}/git/refs/heads/{branch}",
            "object": {"type": "commit", "sha": sha, "url": f"{self.api}/git/commits/{sha}"},
        }

    def run(self, run: FakeRun) -> Json:
        links = "artifacts cancel check_suite jobs logs rerun workflow"
        return {
            **resource(run.id, f"{self.api}/actions/runs/{run.id}", links),
            **progress(run.conclusion),
            **each("name display_title", run.workflow),
            **each("created_at updated_at run_started_at", run.started),
            "repository": self.repository() | {"full_name": run.repository or self.name},
            "head_repository": self.repository() | {"full_name": run.head_repository or self.name},
            **each("check_suite_id run_number", run.id),
            "html_url": f"{self.context}/actions/runs/{run.id}",
            "workflow_id": sum(run.workflow.encode()),
            "path": f".github/workflows/{run.workflow.lower()}.yml",
            "event": run.event,
            "run_attempt": run.attempt,
            "head_sha": run.sha,
            "head_branch": run.branch,
            "head_commit": None,
            "pull_requests": [self.pull_of(run)] if run.base else [],
        }

    def pull_of(self, run: FakeRun) -> Json:
        end = {"sha": run.sha, "repo": {"id": 1, "url": self.api, "name": self.name}}
        ends = {"head": end | {"ref": run.branch}, "base": end | {"ref": run.base}}
        return {"id": 1, "number": 1, "url": f"{self.api}/pulls/1", **ends}

    def job(self, run: FakeRun, job: FakeJob) -> Json:
        step = {"name": f"Run {job.command or job.name}", "number": 1, **progress(job.conclusion)}
        return {
            **self.outline(run, job, f"{self.api}/actions/jobs/{job.id}"),
            **each("runner_id runner_name runner_group_id runner_group_name", None),
            "run_id": run.id,
            "run_url": f"{self.api}/actions/runs/{run.id}",
            "run_attempt": job.attempt,
            "check_run_url": f"{self.api}/check-runs/{job.id}",
            "workflow_name": run.workflow,
            "head_branch": run.branch,
            "created_at": job.started,
            "labels": ["ubuntu-latest"],
            "steps": [] if job.log is None else [step],
        }

    def check_run(self, run: FakeRun, job: FakeJob, app: str = "github-actions") -> Json:
        url = f"{self.api}/check-runs/{job.id}"
        notes = {"annotations_count": len(job.annotations), "annotations_url": f"{url}/annotations"}
        return {
            **self.outline(run, job, url),
            **each("details_url external_id", None),
            "check_suite": {"id": run.id},
            "app": self.app(app, app_id(app)),
            "output": each("title summary text", None) | notes,
            "pull_requests": [],
        }

    def outline(self, run: FakeRun, job: FakeJob, url: str) -> Json:
        return {
            **resource(job.id, url),
            **progress(job.conclusion),
            "name": job.name,
            "head_sha": run.sha,
            "html_url": f"{self.context}/actions/runs/{run.id}/job/{job.id}",
            "started_at": job.started,
            "completed_at": job.started if job.conclusion else None,
        }

    def annotation(self, message: str) -> Json:
        return {
            **each("start_column end_column title raw_details", None),
            **each("start_line end_line", 1),
            "path": ".github",
            "blob_href": f"{self.context}/blob/main/.github",
            "annotation_level": "failure",
            "message": message,
        }

    def combined_status(self, sha: str, statuses: list[Json]) -> Json:
        states = {status["state"] for status in statuses}
        unfailed = "success" if states == {"success"} else "pending"  # Also when there are none.
        return {
            "state": "failure" if states & {"error", "failure"} else unfailed,
            "sha": sha,
            "repository": self.repository(),
            "commit_url": f"{self.api}/commits/{sha}",
            "url": f"{self.api}/commits/{sha}/status",
        }
