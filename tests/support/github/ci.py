"""CI that a test can hold and script, with other apps' checks and legacy statuses."""

import re
from collections import deque
from dataclasses import replace

from tests.support.waiting import wait_until
from treadle.ui.demo.github.actions import (
    PASSING,
    Actions,
    FakeJob,
    FakeRun,
    conclusion_of,
    ended,
    now,
)
from treadle.ui.demo.github.api import REPO, Api
from treadle.ui.demo.github.shapes import DATES, app_id, resource
from treadle.ui.demo.github.web import HttpRefusal, HttpReply

UNPAID = "The job was not started because recent account payments have failed."
JOBLESS = ("startup_failure", "action_required")


class Scripted(Actions):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.enabled, self.held, self.outcomes, self.outcome = True, False, deque(), None
        self.event = "push"
        """What starts the workflow. `Pulls` starts it on "pull_request"."""

    def trigger(self, push):
        if self.enabled and self.event == "push":
            super().trigger(push)

    def next_run(self):
        with self.lock:
            return None if self.held else super().next_run()

    def plan(self, run):
        """An outcome is a list of jobs, None to really run, a conclusion, or one of these:

        "flaky": fails without running the command, so a re-run may pass.
        "never_ran": fails with no step and no log, as when a bill is unpaid.
        """
        match self.outcome:
            case list(jobs):
                return jobs
            case None if earlier := run.jobs_of(run.attempt - 1):
                return [
                    job if job.conclusion in PASSING else FakeJob(job.name, None, self.command)
                    for job in earlier
                ]
            case None:
                return super().plan(run)
            case "flaky" | "failure" | "success":
                code = int(self.outcome != "success")
                return [
                    ended(FakeJob(command=self.command), b"Connection reset by peer" * code, code)
                ]
            case "never_ran":
                return [FakeJob(conclusion="failure", annotations=(UNPAID,))]
            case conclusion:
                return [] if conclusion in JOBLESS else [FakeJob(conclusion=conclusion)]

    def finish(self, run):
        self.outcome = self.outcomes.popleft() if self.outcomes else None
        if self.outcome in JOBLESS:
            run.conclusion = self.outcome
        else:
            super().finish(run)


class Ci(Api):
    def __init__(self, actions):
        super().__init__(actions)
        self.other_checks = {}
        self.protection, self.rules = {}, {}
        self.free_plan = False
        self.upstream, self.upstream_pulls = None, []

    def routes(self):
        return super().routes() | {
            ("GET", REPO + "/branches/{branch}"): self.get_branch,
            ("GET", REPO + "/rules/branches/{branch}"): self.get_rules,
            (
                "GET",
                REPO + "/actions/runs/{run_id}/attempts/{attempt_number}/jobs",
            ): self.get_attempt,
            ("POST", REPO + "/actions/runs/{run_id}/rerun-failed-jobs"): self.post_rerun,
        }

    # What a test does

    def hold(self):
        with self.actions.lock:
            self.actions.held = True

    def release(self):
        self.actions.held = False

    def script(self, *outcomes):
        self.actions.outcomes.extend(outcomes)

    def tip(self, branch):
        return self.actions.tip(branch)

    def run_of(self, sha):
        """The newest run on a commit, or None."""
        self.actions.notice_pushes()
        return next((run for run in reversed(self.actions.runs) if run.sha == sha), None)

    def finished(self, sha):
        wait_until(lambda: (run := self.run_of(sha)) and run.conclusion)
        return self.run_of(sha)

    def rerun(self, run):
        with self.actions.lock:
            run.attempt, run.conclusion = run.attempt + 1, None

    def add_run(self, sha, *jobs, branch=None, **fields):
        """A finished run, by default on the branch that the commit was first pushed to."""
        with self.actions.lock:
            self.actions.notice_pushes()
            branch = branch or next(push.branch for push in self.actions.pushes if push.sha == sha)
            jobs = [replace(job, id=next(self.actions.ids)) for job in jobs]
            fields = {"conclusion": conclusion_of(jobs), "jobs": jobs} | fields
            self.actions.runs.append(run := FakeRun(next(self.actions.ids), sha, branch, **fields))
            return run

    def add_check(self, sha, name, conclusion, app="codecov", annotations=(), **output):
        """It replaces one of the same name. The output may have a title, a summary and a text."""
        job = FakeJob(name, conclusion, annotations=tuple(annotations), id=next(self.actions.ids))
        with self.actions.lock:
            self.other_checks[sha, name] = (
                FakeRun(next(self.actions.ids), sha, ""),
                job,
                app,
                output,
            )

    def set_status(self, sha, context, state, description=None):
        with self.actions.lock:
            self.statuses.setdefault(sha, {})[context] = {
                **resource(next(self.actions.ids), f"{self.shapes.api}/statuses/{sha}", "target"),
                "context": context,
                "state": state,
                "description": description,
                **DATES | {"updated_at": now(), "avatar_url": None},
            }

    def protect(self, branch, *contexts, app=None):
        """Require checks by branch protection, perhaps from one app alone."""
        checks = [{"context": name, "app_id": app and app_id(app)} for name in contexts]
        required = {"enforcement_level": "everyone", "contexts": list(contexts), "checks": checks}
        self.protection[branch] = {"enabled": True, "required_status_checks": required}

    def add_rule(self, branch, kind, **parameters):
        rule = {"type": kind, "ruleset_id": 1} | ({"parameters": parameters} if parameters else {})
        self.rules.setdefault(branch, []).append(rule)

    def require_checks(self, branch, *contexts, app=None):
        """Require checks by a ruleset."""
        source = {"integration_id": app_id(app)} if app else {}
        self.add_rule(
            branch,
            "required_status_checks",
            required_status_checks=[{"context": name} | source for name in contexts],
            strict_required_status_checks_policy=False,
        )

    def open_upstream_pull(self, head, base="main", upstream="origin/shop"):
        """Make this a fork. Upstream has the rules, and the runs with `repository=upstream`."""
        self.upstream = upstream
        self.upstream_pulls.append({"head": {"ref": head}, "base": {"ref": base}})

    # What a client asks

    def serves(self, name):
        return super().serves(name) or name == self.upstream

    def asked_upstream(self, request):
        """Upstream's name if the request is for it, and otherwise nothing."""
        return self.upstream if f"/repos/{self.upstream}/" in request.path else ""

    def dispatch(self, request):
        asked = self.asked_upstream(request)
        if asked and request.path.endswith("/pulls"):
            head = request.query["head"]
            owner = self.shapes.owner
            found = [p for p in self.upstream_pulls if f"{owner}:{p['head']['ref']}" == head]
            return self.page(request, found)
        reply = super().dispatch(request)
        if number := re.search(r"/(actions/runs|actions/jobs|check-runs)/(\d+)", request.path):
            is_run = number[1] == "actions/runs"
            run = self.find_run(number[2]) if is_run else self.find_job(number[2])[0]
            if run.repository != asked:
                raise HttpRefusal
        return reply

    def get_repository(self, request):
        reply = super().get_repository(request)
        if self.upstream:
            parent = self.shapes.repository() | {"full_name": self.upstream}
            reply.body |= {"fork": True, "parent": parent, "source": parent}
        return reply

    def runs_at(self, request):
        runs = super().runs_at(request)
        return [run for run in runs if run.repository == self.asked_upstream(request)]

    def get_rules(self, request, branch):
        if self.free_plan:
            raise HttpRefusal(403, "Upgrade to GitHub Pro or make this repository public.")
        ruled = not self.upstream or self.asked_upstream(request)
        return self.page(request, self.rules.get(branch, []) if ruled else [])

    def other_check(self, suite, job, app, output):
        check = self.shapes.check_run(suite, job, app)
        return check | {"output": check["output"] | output}

    def check_runs(self, request, sha):
        others = [entry for (commit, _), entry in self.other_checks.items() if commit == sha]
        return super().check_runs(request, sha) + [self.other_check(*entry) for entry in others]

    def get_check_run(self, request, number):
        for entry in self.other_checks.values():
            if str(entry[1].id) == number:
                return HttpReply(self.other_check(*entry))
        return super().get_check_run(request, number)

    def find_job(self, number):
        for suite, job, *_ in self.other_checks.values():
            if str(job.id) == number:
                return suite, job
        return super().find_job(number)

    def get_branch(self, request, branch):
        if not (sha := self.tip(branch)):
            raise HttpRefusal(404, "Branch not found")
        url = f"{self.shapes.api}/commits/{sha}"
        told = self.actions.git.run("log", "-1", "--format=%T%B", sha).stdout.decode().strip()
        nobody = {"url": url, "author": None, "committer": None}
        inner = {"message": told[40:], "tree": {"sha": told[:40], "url": url}, "comment_count": 0}
        commit = resource(1, url, "html comments") | nobody | {"sha": sha, "parents": []}
        return HttpReply(
            {
                "name": branch,
                "commit": commit | {"commit": nobody | inner},
                "_links": {"self": url, "html": url},
                "protected": branch in self.protection,
                "protection": self.protection.get(branch, {"enabled": False}),
                "protection_url": f"{self.shapes.api}/branches/{branch}/protection",
            }
        )

    def get_attempt(self, request, number, attempt):
        run = self.find_run(number)
        jobs = [self.shapes.job(run, job) for job in run.jobs_of(int(attempt))]
        return self.page(request, jobs, "jobs")

    def post_rerun(self, request, number):
        run = self.find_run(number)
        if not run.conclusion:
            raise HttpRefusal(403, "This workflow is already running")
        if run.conclusion in (*PASSING, *JOBLESS):
            raise HttpRefusal(403, "This workflow run cannot be retried")
        self.rerun(run)
        return HttpReply({}, 201)
