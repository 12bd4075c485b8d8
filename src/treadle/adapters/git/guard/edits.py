"""The tests and runner settings in which more was done than to add tests.

This is asked at every claim, so it goes by names, and reads only the files that match.
"""

import posixpath
from collections.abc import Iterator

from treadle.adapters.git.disk import folders
from treadle.adapters.git.git import Git
from treadle.adapters.git.guard.conventions import (
    MIXED_FILES,
    RUNNER_MODULES,
    RUNNER_SETTINGS,
    TESTS,
)
from treadle.adapters.git.guard.globs import Globs
from treadle.adapters.git.trees import Tree, TreeChange, TreeEntry, read_texts

MAX_READ = 200  # Files that are taken apart at one claim. The rest count as edited.


def edited_tests(
    git: Git,
    accepted: Tree,
    tree: Tree,
    guarded: Globs,
    allowed: Globs,
    merged: dict[str, TreeChange],
) -> Iterator[str]:
    """`merged` has what a merge of the base brought."""
    changes = {
        path: change
        for path, change in accepted.changes(tree).items()
        if _may_judge(path, change) or path in guarded
        if path not in allowed and not change.is_submodule
        if path not in merged or merged[path].new != change.new
    }
    if not changes:
        return
    olds = {path: [changes[path].old] for path in changes}
    for path in changes.keys() & merged.keys():
        olds[path].append(merged[path].new)
    entries = {entry for path in changes for entry in (*olds[path], changes[path].new) if entry}
    texts, read = read_texts(git, entries), 0
    for path, (_, new) in changes.items():
        whole = path in TESTS or path in guarded
        read += bool(whole and olds[path][0])
        if (whole and olds[path][0] and read > MAX_READ) or all(
            _is_edited(git, tree, path, old, new, texts, whole) for old in olds[path]
        ):
            yield path


def _may_judge(path: str, change: TreeChange) -> bool:
    if path.endswith(".rs") or posixpath.basename(path) in MIXED_FILES:
        return True
    is_impostor = not change.old and path in RUNNER_MODULES and path.count("/") <= ("/__" in path)
    return is_impostor or path in TESTS or path in RUNNER_SETTINGS


def _is_edited(
    git: Git,
    tree: Tree,
    path: str,
    old: TreeEntry | None,
    new: TreeEntry | None,
    texts: dict[TreeEntry, str],
    whole: bool,
) -> bool:
    if old and old not in texts:
        return whole or not path.endswith(".rs")
    before, after = texts[old] if old else "", texts.get(new, "") if new else ""
    if not whole and posixpath.basename(path) in MIXED_FILES:
        return _changes_settings(tree, path, before, after)
    if not whole and path.endswith(".rs"):
        return "test" in before and not adds_inline_tests(path, before, after)
    if not old:
        return path not in TESTS or steers_runner(path, after)
    return not (new and new.mode == old.mode and adds_tests(git, tree, path, before, after))


def steers_runner(path: str, source: str) -> bool:
    """Whether a file runs ahead of all the tests around it."""
    if posixpath.basename(path) == "__init__.py" and path in TESTS:
        return bool(source.strip())
    return path in RUNNER_SETTINGS or (path.endswith("_test.go") and "func TestMain(" in source)


def adds_tests(git: Git, tree: Tree, path: str, old: str, new: str) -> bool:
    """Whether that is all. A new fixture could take the place of one in a `conftest.py`."""
    from treadle.adapters.git.guard.additions import only_added

    if path in RUNNER_SETTINGS or path.endswith("__init__.py"):
        return False
    around = ""
    if path.endswith(".py") and new.count("fixture") > old.count("fixture"):
        files = (
            f"{tree.name}:{posixpath.join(at, 'conftest.py')}\n" for at in ("", *folders(path))
        )
        feed = "".join(files).encode(errors="surrogateescape")
        around = git.run("cat-file", "--batch", feed=feed).stdout.decode(errors="replace")
    return only_added(path, old, new, around)


def adds_inline_tests(path: str, old: str, new: str) -> bool:
    """Whether no more than that was done to the tests in a Rust file."""
    from treadle.adapters.git.guard.additions import only_added
    from treadle.adapters.git.guard.manifests import inline_tests

    before, after = ("\n".join(inline_tests(source)) for source in (old, new))
    return not before or before == after or only_added(path, before, after)


def _changes_settings(tree: Tree, path: str, old: str, new: str) -> bool:
    from treadle.adapters.git.guard import manifests
    from treadle.adapters.git.guard.commands import Reach

    any_runner = Reach(tree, "", "runner")
    any_runner.package_scripts.update(("pretest", "test", "posttest"))
    merge = manifests.merger(path, [any_runner])
    try:
        return merge is not None and merge(old, new) != new
    except manifests.MALFORMED:
        return True
