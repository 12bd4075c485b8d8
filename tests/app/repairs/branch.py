"""The branch `fix`, which is red on the fake GitHub until it has a file named `fixed`."""

import json
from pathlib import Path

NAME = "repair-fix"
CI = "test -e fixed || { echo 'error: the file fixed is missing'; exit 1; }\n"
MEND = "touch fixed; claim COMPLETE"


class Branch:
    def __init__(self, project, github):
        self.project, self.github = project, github
        project.git("switch", "--quiet", "--create", "fix")
        project.agent(MEND)

    def break_ci(self, files=()):
        self.red = self.github.push({"ci.sh": CI, **dict(files)})
        return self.red

    def enable(self, *flags, agent=("--agent-command", "agent"), **options):
        usual = ("--github", self.github.name, "--poll-interval", "0.1s", *agent)
        return self.project.treadle("repair", "enable", *usual, *flags, **options)

    @property
    def tip(self):
        return self.github.tip("fix")

    @property
    def worktree(self):
        return Path(self.project.events("TrackStarted")[0]["assignment"]["workspace"])

    def status(self, name=NAME):
        return json.loads(self.project.treadle("repair", "status", name, "--json").out)

    def results(self, count=1):
        """How each attempt ended, once this many have."""
        self.project.recorded("AttemptClosed", count)
        return [event["result"] for event in self.project.events("AttemptClosed")]

    def item(self, number=1):
        """An inbox item, once it has been raised."""
        self.project.recorded("PersonNotified", number)
        return self.project.events("PersonNotified")[number - 1]["item"]

    def polled(self, times=3):
        enough = len(self.github.asked("/git/ref")) + times
        self.project.wait_until(lambda: len(self.github.asked("/git/ref")) >= enough)

    def kept(self, number=1):
        ref = f"refs/treadle/{NAME}/repair-{number}"
        return self.project.git("diff", "--name-only", f"{ref}^", ref).split()
