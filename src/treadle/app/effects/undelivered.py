"""Before the checks of a COMPLETE: could a pass rest on something that is not delivered?"""

import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from treadle.actors.track.messages import UndeliveredFound
from treadle.actors.track.pending import FindUndelivered
from treadle.adapters.git import paths
from treadle.adapters.git.dependencies import altered_files
from treadle.adapters.git.git import text
from treadle.adapters.git.ledger import AUTHORS
from treadle.adapters.git.outside import Outside
from treadle.adapters.git.snapshots import Workspace
from treadle.adapters.git.trees import Tree, TreeChange
from treadle.adapters.isolation import active_venv, installs_in
from treadle.app.worktrees import linked_tree
from treadle.text.shorten import listed

MAX_PATHS_NAMED = 2_000  # Each costs a look at the disk.
QUOTED_PATH = re.compile(r"""["'`]((?:~/|\$HOME/)?[\w./-]{2,200})["'`]""")
MENTIONS_HOME = re.compile(r"home|expanduser", re.IGNORECASE)
PROSE = (":!*.md", ":!*.rst", ":!*.txt")


def find_undelivered(
    workspace: Workspace, outside: Outside, effect: FindUndelivered, environment: Mapping[str, str]
) -> UndeliveredFound:
    """A worktree was a fresh checkout once. A person's own is taken as they gave it."""
    undelivered = [*outside.undelivered.values()]
    workspace.ledger.entries.by_hand |= {path for files in undelivered for path in files}
    workspace.ledger.save()
    changes = Tree(workspace.git, effect.old_tree).changes(Tree(workspace.git, effect.tree))
    if workspace.assignment.worktree:
        undelivered += outside.written_by("person").values()
        fresh = effect.has_setup or _has_been_used(workspace, outside, environment)
    else:
        if any(not change.new for change in changes.values()):  # Its products may outlive it.
            undelivered += outside.leftovers().values()
        fresh = bool(undelivered)
    doubt = _patched_packages(workspace, environment) or _links_into_worktree(workspace, changes)
    doubt = doubt or _links_to_work_outside(workspace, changes)
    doubt = doubt or _names_work_outside(workspace, effect, environment)
    return UndeliveredFound(effect.key, fresh, outside.describe(undelivered), doubt)


def _has_been_used(workspace: Workspace, outside: Outside, environment: Mapping[str, str]) -> bool:
    ready = linked_tree(workspace.assignment, environment).ready_since()
    lost_copy = not all(map(workspace.ledger.status, workspace.privacy.copied))
    return lost_copy or bool(outside.written_by(*AUTHORS, since=ready) or installs_in(outside.root))


def _patched_packages(workspace: Workspace, environment: Mapping[str, str]) -> str:
    """Every checkout on this machine sees the person's own environment."""
    folder = Path(workspace.assignment.repository, workspace.assignment.subfolder)
    venv, timeline = active_venv(folder, environment), workspace.ledger.timeline
    if venv is None or venv.is_relative_to(workspace.git.folder):
        return ""
    patched = altered_files(venv, lambda status: timeline.wrote(status) == "agent")
    names = listed(paths.spelled(map(str, patched)), 3)
    return names and f"the agent edited installed packages: {names}"


def _links_into_worktree(workspace: Workspace, changes: Mapping[str, TreeChange]) -> str:
    root = workspace.git.folder
    links = (path for path, (_, new) in changes.items() if new and (root / path).is_symlink())
    bound = [path for path in links if (root / path).readlink().is_relative_to(root)]
    names = listed(paths.spelled(bound), 3) if workspace.assignment.worktree else ""
    return names and f"these links lead into the worktree by its absolute path: {names}"


def _links_to_work_outside(workspace: Workspace, changes: Mapping[str, TreeChange]) -> str:
    root, timeline = workspace.git.folder, workspace.ledger.timeline
    links = (path for path, (_, new) in changes.items() if new and (root / path).is_symlink())
    targets = {path: (root / path).resolve() for path in links if (root / path).exists()}
    astray = [
        path
        for path, target in targets.items()
        if not target.is_relative_to(root) and (target.is_file() or target.is_dir())
        if timeline.wrote(target.stat()) == "agent"
    ]
    names = listed(paths.spelled(astray), 3)
    return names and f"these links lead to what the agent wrote outside the repository: {names}"


def _names_work_outside(
    workspace: Workspace, effect: FindUndelivered, environment: Mapping[str, str]
) -> str:
    """A new line that has the path of a file which the agent wrote elsewhere may well read it."""
    git, home = workspace.git, Path(environment.get("HOME", "/"))
    patch = git.compare("-p", "-U0", effect.old_tree, effect.tree, "--", *PROSE)
    named: dict[Path, None] = {}
    for line in re.findall(r"(?m)^\+.{0,1000}", text(patch)):
        for word in QUOTED_PATH.findall(line):
            if word.startswith(("~/", "$HOME/")):
                named[home / word.partition("/")[2]] = None
            elif word.startswith(("/", "../")):
                named[Path(workspace.assignment.folder, word)] = None
            if MENTIONS_HOME.search(line):
                named[home / word.lstrip("/")] = None
    written = []
    for path in list(named)[:MAX_PATHS_NAMED]:
        with suppress(OSError):
            status, real = path.stat(), path.resolve()
            stored = stat.S_ISREG(status.st_mode) and status.st_size > 0  # Not as in /proc.
            outside = stored and not real.is_relative_to(git.folder.resolve())
            if outside and workspace.ledger.timeline.wrote(status) == "agent":
                written.append(str(real))
    names = listed(paths.spelled(written), 3)
    return names and f"the work names files that the agent wrote outside the repository: {names}"
