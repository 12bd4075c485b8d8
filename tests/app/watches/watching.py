"""A watch on the fake GitHub, whose agent resolves an issue by writing the file `resolved`."""

import json
from pathlib import Path

NAME = "acme-shop-issue-1"
BRANCH = "treadle/issue-1"
RESOLVE = "touch resolved; claim COMPLETE"


class Watching:
    def __init__(self, project, github):
        self.project, self.github = project, github
        github.finished(github.push({"ci.sh": "true"}))
        project.agent(RESOLVE)

    def start(self, *flags, **options):
        usual = ("--github", self.github.name, "--every", "1s", "--poll-interval", "0.2s")
        agent = ("--agent-command", "agent")
        return self.project.treadle("watch", "start", *usual, *agent, *flags, **options)

    def issue(self, title="Add totals", body="Sum them.", labels=("treadle",), **more):
        return self.github.open_issue(title, body, labels=labels, **more)

    def status(self):
        return json.loads(self.project.treadle("watch", "status", "--json").out)[0]

    def pull(self, count=1):
        """The latest, once the watch knows of this many publications."""
        self.project.recorded("BranchPublished", count)
        return self.github.pulls[-1]

    def items(self, kind):
        raised = (event["item"] for event in self.project.events("IssueItemRaised"))
        return [item for item in raised if item["kind"] == kind]

    def item(self, kind, count=1):
        self.project.wait_until(lambda: len(self.items(kind)) >= count)
        return self.items(kind)[count - 1]

    def scanned(self, times=2):
        enough = len(self.github.asked("GET .*/issues$")) + times
        self.project.wait_until(lambda: len(self.github.asked("GET .*/issues$")) >= enough)

    def files(self, branch=BRANCH):
        tip = self.github.tip(branch)
        return set(self.project.git("diff", "--name-only", "main", tip).split())

    @property
    def worktree(self):
        return Path(self.project.events("TrackStarted")[0]["assignment"]["workspace"])
