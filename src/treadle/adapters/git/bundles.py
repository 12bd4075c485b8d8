"""A track's work as one git bundle, and the same work again in another clone.

The header is written here because `git bundle create` can only name refs that the repository has,
and a bundle is not worth a branch of the user's.
"""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from treadle.actors.settings import ITEM_MARK
from treadle.adapters.git.git import GitError, text
from treadle.adapters.git.repository import Repository
from treadle.text.git import private_ref

SHA1_DIGITS = 40


class BundledWork(NamedTuple):
    head: str
    """The commit that was checked out."""
    tree: str
    """The files, committed or not."""


def write(
    git: Repository, path: Path, name: str, work: BundledWork, message: str, trees: Collection[str]
) -> None:
    """Its HEAD is the work as a commit. It also has these trees, and the private refs of the track
    and its items."""
    tip = work.head
    if work.tree != git.tree_of(tip):
        tip = git.commit_tree(work.tree, message, tip)
    patterns = private_ref(name), private_ref(f"{name}{ITEM_MARK}*", "**")
    private = git.words("for-each-ref", "--format=%(objectname) %(refname)", *patterns)
    refs = dict(zip(private[1::2], private[::2], strict=True))
    refs |= {private_ref(name, "head"): work.head, f"refs/heads/treadle/{name}": tip, "HEAD": tip}
    needed = prerequisites(git, tip)
    header = [
        "# v2 git bundle" if len(tip) == SHA1_DIGITS else "# v3 git bundle\n@object-format=sha256",
        *(f"-{commit}" for commit in needed),
        *(f"{target} {ref}" for ref, target in refs.items()),
    ]
    wanted = [*refs.values(), *present(git, trees), *(f"^{commit}" for commit in needed)]
    with path.open("wb", buffering=0) as bundle:
        bundle.write("\n".join([*header, "\n"]).encode())
        packing = "pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout"
        git.run(*packing, feed="\n".join([*wanted, ""]).encode(), into=bundle)


def prerequisites(git: Repository, tip: str) -> list[str]:
    """A shallow clone has no whole history to give, so its bundle builds on what it fetched."""
    shallow = git.common_folder / "shallow"
    if not shallow.exists():
        return []
    fetched = "--remotes", *shallow.read_text().split()
    listed = git.words("rev-list", "--boundary", tip, "--not", *fetched)
    return [commit[1:] for commit in listed if commit.startswith("-")] if listed else [tip]


def take(git: Repository, path: Path, name: str) -> BundledWork:
    """Bring in a bundle's objects and private refs. No file or branch changes."""
    needed = needed_by(path)
    if lacking := sorted(set(needed) - set(present(git, needed))):
        depth = ["--depth=1"] if (git.common_folder / "shallow").exists() else []
        try:
            git.run("fetch", "--quiet", "--no-tags", *depth, "--", "origin", *lacking)
        except GitError as error:
            raise GitError(
                f"{path} builds on the commit {lacking[0]}, which this clone lacks and could not "
                f"fetch. Check that commit out, or clone the whole history. ({error})"
            ) from error
    try:
        listed = git.words("bundle", "unbundle", str(path))
    except GitError as error:
        raise GitError(f"cannot read {path}. Download or copy it again. ({error})") from error
    refs = dict(zip(listed[1::2], listed[::2], strict=True))
    head = refs.pop(private_ref(name, "head"), None)
    if head is None or "HEAD" not in refs:
        raise GitError(f"{path} is not the bundle of {name}. Take all the files from one job.")
    for ref, target in refs.items():
        if ref.startswith((private_ref(name), private_ref(name + ITEM_MARK).removesuffix("/"))):
            git.run("update-ref", "--no-deref", ref, target)
    return BundledWork(head, git.tree_of(refs["HEAD"]))


def needed_by(path: Path) -> list[str]:
    with path.open("rb") as bundle:
        header = iter(lambda: bundle.readline().strip(), b"")
        return [text(line[1:]).partition(" ")[0] for line in header if line.startswith(b"-")]


def switch(git: Repository, commit: str) -> None:
    """Move HEAD and the index, and no file. A branch only goes forward: else HEAD leaves it."""
    behind = git.is_ancestor("HEAD", commit)
    git.run("update-ref", *([] if behind else ["--no-deref"]), "HEAD", commit)
    git.run("read-tree", "--reset", commit)


def present(git: Repository, objects: Collection[str]) -> list[str]:
    asked = "".join(f"{name}\n" for name in objects).encode()
    answers = git.run("cat-file", "--batch-check=%(objectname)", feed=asked).stdout
    return [line for line in text(answers).splitlines() if line.isalnum()]
