"""One remote branch, and the CI that runs on each commit that it is given."""

from dataclasses import dataclass
from itertools import chain, repeat

import trio

from treadle.actors.ci import CiCheck, CiStatus
from treadle.adapters.git.git import GitError

CI_SECONDS = 3


@dataclass(frozen=True)
class Commit:
    parent: str | None
    files: frozenset[str]
    """Each edit makes a file of its own, so that its fate can be followed."""
    merged: str | None = None
    """Its second parent."""


class Commits(dict):
    def add(self, parent, files, merged=None):
        self[sha := f"{len(self):08}"] = Commit(parent, frozenset(files), merged)
        return sha

    def history(self, sha):
        found, waiting = {}, [sha]
        while waiting:
            if (sha := waiting.pop()) and sha not in found:
                found[sha] = None
                waiting += self[sha].merged, self[sha].parent
        return list(found)


class RemoteBranch:
    def __init__(self, commits, verdicts):
        self.commits = commits
        self.verdicts = chain(["failed"], verdicts, repeat("passed"))
        self.runs = {}
        self.revoked = False
        self.tip = None

    def move(self, sha):
        self.tip = sha
        if sha not in self.runs:
            self.run(sha)

    def run(self, sha):
        ends = trio.current_time() + CI_SECONDS
        self.runs.setdefault(sha, []).append((ends, next(self.verdicts)))

    def ci_status(self):
        if self.revoked:
            return CiStatus(trouble="Bad credentials.")
        if self.tip is None:
            return CiStatus()
        runs = self.runs[self.tip]
        ends, verdict = runs[-1]
        running = trio.current_time() < ends
        state = "pending" if running else verdict
        checks = (CiCheck(name, state, run=1, run_attempt=len(runs)) for name in ("lint", "test"))
        return CiStatus(self.tip, tuple(checks), running)

    def push_from_elsewhere(self, *, force):
        tip = self.commits[self.tip]
        files = tip.files | {f"other{len(self.commits)}"}
        self.move(self.commits.add(tip.parent if force else self.tip, files))

    def require_access(self):
        if self.revoked:
            raise OSError("Bad credentials.")

    def receive(self, sha):
        if self.revoked or self.tip not in (None, *self.commits.history(sha)):
            raise GitError("the push was refused")
        self.move(sha)
