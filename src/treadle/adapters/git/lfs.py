"""Git LFS: moving the large files that commits only point to. All of this blocks.

Git LFS uploads them in a pre-push hook. Treadle runs no hook, since an agent can write one.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from treadle.adapters.git.git import GitError, text
from treadle.adapters.git.repository import MAX_ARGUMENTS, Repository
from treadle.adapters.git.trees import read_blobs

MAX_POINTER = 1024  # Bytes. By its specification, a pointer is smaller.

_POINTER = re.compile(rb"version \S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize ")
_ATTRIBUTE = r"^[^#]*[[:space:]]filter=lfs([[:space:]]|$)"


def is_used(git: Repository, commit: str) -> bool:
    search = "grep", "--quiet", "-E", _ATTRIBUTE, commit, "--", ":(top,glob)**/.gitattributes"
    return not git.run(*search, allow=(0, 1)).returncode


def is_installed(git: Repository) -> bool:
    filtered = git.setting("filter.lfs.process") or git.setting("filter.lfs.clean")
    return bool(filtered) and not git.run("lfs", "version", allow=range(256)).returncode


def require_if_used(git: Repository, commit: str) -> None:
    """Without it the agent would see pointers, and its large files would be pushed whole."""
    if is_used(git, commit) and not is_installed(git):
        raise GitError(
            "the repository uses Git LFS, which is not set up here. "
            "Install git-lfs, and run: git lfs install"
        )


def download(git: Repository, remote: str, commit: str) -> None:
    """A checkout is given no credential. It reports any file that it lacks and cannot get."""
    if is_used(git, commit) and not git.environment.get("GIT_LFS_SKIP_SMUDGE"):
        git.run("lfs", "fetch", "--", remote, commit, allow=range(256))


def uploads(git: Repository, remote: str, revisions: Sequence[str]) -> list[tuple[str, ...]]:
    """The git commands that send the files which these revisions point to.

    A file that is not here has come from a server, and is left out. So is a link: a sandboxed
    agent can write to the store, and could point one at a file that it may not read.
    """
    store = _store(git)
    if not store.is_dir():
        return []
    small = "--objects", "--no-object-names", f"--filter=blob:limit={MAX_POINTER}"
    blobs = read_blobs(git, set(git.words("rev-list", *small, *revisions, "--")), MAX_POINTER)
    named = {text(found[1]) for blob in blobs.values() if (found := _POINTER.match(blob))}
    here = sorted(name for name in named if _stored(store, name))
    return [
        ("lfs", "push", "--object-id", "--", remote, *here[start : start + MAX_ARGUMENTS])
        for start in range(0, len(here), MAX_ARGUMENTS)
    ]


def read_contents(git: Repository, ids: set[str], limit: int) -> Iterator[tuple[str, bytes]]:
    """Each blob by its id. A pointer gives the file that it names, if that is here and in limit."""
    store = None
    for one, blob in read_blobs(git, ids, limit).items():
        content = blob
        if found := _POINTER.match(blob):
            store = store or _store(git)
            with suppress(OSError):
                if (file := _stored(store, text(found[1]))) and file.stat().st_size <= limit:
                    content = file.read_bytes()
        yield one, content


def _store(git: Repository) -> Path:
    return git.common_folder / (git.setting("lfs.storage") or "lfs") / "objects"


def _stored(store: Path, name: str) -> Path | None:
    file = store / name[:2] / name[2:4] / name
    return file if file.is_file() and not file.is_symlink() else None
