"""What a worktree holds that is saved nowhere else."""

import os
import shlex
import stat
from itertools import count

from treadle.adapters.git import paths
from treadle.adapters.git.caches import is_build_output
from treadle.adapters.git.disk import Disk, FileContent
from treadle.adapters.git.ledger import stamp_of
from treadle.adapters.git.outside import same_content
from treadle.adapters.git.snapshots import Workspace
from treadle.adapters.git.trees import Tree
from treadle.adapters.git.worktrees import LinkedTree
from treadle.text.excerpts import listed

MAX_RESCUED = 20 * 2**20  # Bytes. With more, the worktree may as well stay.


def unsaved(tree: LinkedTree, workspace: Workspace, *, rescue: bool) -> str | None:
    """Why removing the worktree would lose something, if it would.

    Where the agent's version of a generated file is all that would be, it is saved with `rescue`.
    """
    git = tree.git
    if (git.own_folder / "locked").exists():
        return "it is locked (git worktree unlock)"
    commit, branch = git.head()
    if commit is None or not (branch or tree.repository.refs(f"--contains={commit}")):
        return "it has commits that are on no branch"

    outside = workspace.outside()
    edited = Tree(git, commit).changes(Tree(git, workspace.scanner.tree))
    staged = paths.split(git.run("diff-index", "--cached", "--name-only", "-z", commit).stdout)
    if changed := {*edited, *staged}:
        return f"it has uncommitted changes to {listed(paths.spelled(changed))}"

    folders = git.run("ls-tree", "-rdz", "--name-only", commit).stdout
    places = {*paths.split(folders), *outside.repositories}
    if nested := [path for path in places if os.path.lexists(tree.root / path / ".git")]:
        return f"it holds another repository, in {listed(paths.spelled(nested))}"

    ledger, source = workspace.ledger, tree.repository.folder
    written = outside.written_by("agent", "judge", "person")
    for place, files in outside.written_by("unknown", since=tree.ready_since()).items():
        written[place] = written.get(place, {}) | files
    in_modules = (path for one in workspace.index.gitlinks for path in Disk(tree.root).walk(one))
    only_here = {
        path: status
        for files in written.values()
        for path, status in files.items()
        if not stat.S_ISDIR(status.st_mode)
        and not path.startswith(tuple(outside.caches))
        and ledger.entries.reproduced.get(path) != stamp_of(status)
        and not same_content(tree.root / path, source / path)
    }
    generated = {
        path for path in only_here if path in ledger.entries.regenerated or is_build_output(path)
    }
    if sum(only_here[path].st_size for path in generated) > MAX_RESCUED:
        generated = set()
    if lost := [*only_here.keys() - generated, *in_modules]:
        discard = shlex.join(["git", "worktree", "remove", "--force", str(tree.root)])
        return f"it has the only copy of {listed(paths.spelled(lost), 5)}. To discard it: {discard}"
    for path in generated if rescue else ():
        if content := Disk(tree.root).read(path):
            _save(Disk(workspace.saved), path, content)
    return None


def _save(saved: Disk, path: str, content: FileContent) -> None:
    """A track that was resumed may be collected again, and the earlier copy stays."""
    for number in count():
        name = f"generated{number or ''}/{path}"
        if saved.read(name) in (None, content) and not saved.obstacles(name):
            saved.write(name, content, durable=False)
            return
