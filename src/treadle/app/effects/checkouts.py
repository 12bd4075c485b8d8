"""Filling a fresh checkout with what git lacks, for a claim's checks or a run on the old code."""

import shutil
from collections.abc import Collection, Mapping

from treadle.adapters.git.checkouts import Checkout
from treadle.adapters.git.dependencies import is_dependency_folder
from treadle.adapters.git.disk import Disk
from treadle.adapters.git.outside import Loan, Outside, link
from treadle.adapters.git.snapshots import Workspace
from treadle.adapters.git.trees import AS_STORED, Index, Tree
from treadle.adapters.isolation import lend_installs
from treadle.app.worktrees import linked_tree


def stand_in_for_setup(
    checkout: Checkout, workspace: Workspace, outside: Outside, *, leftovers: bool = False
) -> None:
    """With no set-up to run, lend the submodules, the dependencies and a person's own files."""
    root, in_place = workspace.git.folder, not workspace.assignment.worktree
    for module in workspace.index.gitlinks:
        inner, wanted = workspace.git.at(module), checkout.git.object_at("HEAD", module)
        if not (root / module / ".git").exists() or inner.head().commit != wanted:
            continue
        if any(place.startswith(f"{module}/") for place in outside.undelivered):
            inner.run("checkout-index", "--all", f"--prefix={checkout.root / module}/")
        else:
            link(root, checkout.root, module)
    outside.lend(checkout.root, personal=in_place, leftovers=leftovers)
    if in_place:
        checkout.link_siblings(root)
    else:
        lend_installs(root, checkout.root)


def loan_for_old_code(
    workspace: Workspace,
    outside: Outside,
    environment: Mapping[str, str],
    *,
    has_setup: bool,
    leftovers: bool,
) -> Loan:
    """All that the claim's checks had, but what was built from the new code and is built again."""
    kept_back = [] if has_setup else [*outside.undelivered.values()]
    if not leftovers and workspace.assignment.worktree:
        ready = linked_tree(workspace.assignment, environment).ready_since()
        made = outside.written_by("check", since=ready)
        kept_back += (made[at] for at in made if not is_dependency_folder(outside.root / at))
    elif not leftovers:
        kept_back += outside.leftovers().values()
    return outside.loan({path for files in kept_back for path in files})


def changes_dependencies(workspace: Workspace, origin: str, tree: str) -> bool:
    from treadle.adapters.git.guard.conventions import DEPENDENCY_FILES

    changes = Tree(workspace.git, origin).changes(Tree(workspace.git, tree))
    return any(path in DEPENDENCY_FILES for path in changes)


def rewind(checkout: Checkout, commit: str) -> None:
    """Turn the claim's checkout into one of this commit. It keeps what its set-up installed."""
    git, disk = checkout.git, Disk(checkout.root)
    git.run("reset", "--quiet", "--hard", "--no-recurse-submodules", commit, settings=AS_STORED)
    for place in Index(git).files("--others", "--directory"):
        if is_dependency_folder(checkout.root / place):
            continue
        if disk.is_folder(place):
            shutil.rmtree(checkout.root / place, ignore_errors=True)
        else:
            disk.remove(place)


def fill_for_old_code(
    checkout: Checkout, workspace: Workspace, outside: Outside, loan: Loan, laid: Collection[str]
) -> None:
    """A person's untracked files are in no old tree, so those that the agent edited go back."""
    outside.give(loan, checkout.root)
    stand_in_for_setup(checkout, workspace, outside.emptied())
    for path, original in workspace.personal.originals().items():
        content = Disk(original.copy.parent).read(original.copy.name)
        if content and not (original.intact or path in laid or Disk(checkout.root).obstacles(path)):
            Disk(checkout.root).write(path, content, durable=False)
