"""A track's guard, between the tree it began with and the one an agent left."""

import os
from pathlib import Path

from treadle.actors.track.pending import SwapTests, TakeSnapshot
from treadle.adapters.git.guard import Guard
from treadle.adapters.git.repository import Repository

REF = "refs/treadle/track/claimed"


class Guarded:
    def __init__(self, repo, files, subfolder=""):
        self.repo, self.subfolder = repo, subfolder
        self.workspace = repo.workspace()
        self.origin = self.tree = self.edit(files)

    @property
    def guard(self):
        """A new one each time, as after a kill."""
        environment = self.repo.environment | {"API_TOKEN": "hunter2-hunter2"}
        return Guard(
            Repository(self.repo.root, environment), self.subfolder, self.repo.home / "guard"
        )

    def edit(self, files):
        for name, content in files.items():
            if content is None:
                (self.repo.root / name).unlink()
            else:
                self.repo.write(name, content)
        self.tree = self.workspace.snapshot().tree
        return self.tree

    def swap(self, *commands, guard=(), allow=(), **more):
        effect = SwapTests("swap-1", self.origin, self.tree, REF, commands, guard, allow, **more)
        return self.guard.swap(effect)

    def edited(self, base=None, **globs):
        effect = TakeSnapshot("snapshot-1", self.origin, (), 0, accepted_tree=self.origin, **globs)
        return self.guard.edited_tests(effect, self.tree, base)

    def restore(self):
        return self.guard.restore("swap-1")

    def read(self, name):
        path = self.repo.root / name
        return path.read_text() if path.exists() else None


def contents(root):
    """Every file, link and folder outside `.git`, with its mode."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in folders + files):
            data = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
            found[path.relative_to(root)] = path.lstat().st_mode, data
    return found
