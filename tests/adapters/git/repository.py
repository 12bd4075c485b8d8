"""A real repository with one commit, cut off from the machine's git settings."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from treadle.actors.settings import Assignment
from treadle.adapters.git.snapshots import Workspace


@dataclass
class Repository:
    root: Path
    home: Path

    @classmethod
    def create(cls, home, name="project"):
        repo = cls(home.resolve() / name, home.resolve())
        repo.write("app.py", "one")
        repo.git("init", "--initial-branch=main")
        repo.commit()
        return repo

    @property
    def environment(self):
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(self.home.parent),
        }

    @property
    def scratch(self):
        return self.home / f"scratch-{self.root.name}"

    def workspace(self, check_artifacts=(), **variables):
        assignment = Assignment("fix", "fix-1", "Fix it", str(self.root), branch="main")
        return Workspace(
            assignment, self.scratch, self.environment | variables, (), check_artifacts
        )

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        output = subprocess.check_output(
            ["git", *identity, *arguments], cwd=self.root, env=self.environment
        )
        return os.fsdecode(output).strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message=Work")

    def write(self, name, content="", mode=0o644):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        path.chmod(mode)
        return path

    def names(self, tree):
        return set(self.git("ls-tree", "-rz", "--name-only", tree).split("\0")[:-1])

    def show(self, tree, name):
        return self.git("show", f"{tree}:{name}")
