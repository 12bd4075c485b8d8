"""Finding a work tree, and git's folders for it, without running git."""

import os
from pathlib import Path


def read_git_link(file: Path) -> str:
    """Where a linked worktree's `.git` file points, perhaps by a relative path."""
    return os.fsdecode(file.read_bytes().removeprefix(b"gitdir: ").rstrip(b"\r\n"))


def own_folder_of(root: Path) -> Path:
    """Git's folder for a work tree, without the cost of running git. `.git` is it, or names it."""
    link = root / ".git"
    return (link if link.is_dir() else root / read_git_link(link)).resolve()


def common_folder_of(own: Path) -> Path:
    link = own / "commondir"
    return (own / read_git_link(link)).resolve() if link.exists() else own


def work_tree_of(folder: Path) -> Path | None:
    return next((at for at in (folder, *folder.parents) if os.path.lexists(at / ".git")), None)


def up_to_root(folder: Path) -> list[Path]:
    """The folder, and then those above it in its work tree."""
    root = work_tree_of(folder) or folder
    return [at for at in (folder, *folder.parents) if at.is_relative_to(root)]
