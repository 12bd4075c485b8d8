import shlex
import sys

from treadle.workspace.remotes import Remote
from treadle.workspace.repository import Repository

# As another track's `git worktree add` leaves things for a moment, if it is let in.
HALF_MADE = """
import fcntl, os, pathlib, sys
fcntl.flock(os.open(sys.argv[1], os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
(record := pathlib.Path(sys.argv[1], "worktrees/other")).mkdir(parents=True)
for name, text in ("gitdir", "/other/.git"), ("commondir", "../.."), ("HEAD", "0" * 40):
    (record / name).write_text(text + "\\n")
"""


def test_a_fetch_never_meets_a_worktree_that_is_being_made(project):
    folder = project.root.with_name("clone.git")
    project.git("init", "--quiet", "--bare", "--template=", str(folder))
    clone = Repository(folder, project.environment)
    rival = shlex.join([sys.executable, "-c", HALF_MADE, str(folder)])
    clone.run("config", "remote.origin.url", str(project.root))
    clone.run("config", "remote.origin.uploadpack", f"{rival} 2>/dev/null; git upload-pack")
    Remote(clone, "origin").fetch("main", "refs/fetched")
    assert clone.commit("refs/fetched") == project.git("rev-parse", "main")
