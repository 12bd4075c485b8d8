"""Reading the text files that people write, and replacing a file in one step."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from treadle.errors import TreadleError

MAX_CHARACTERS = 1_000_000  # About all that the largest context windows hold.


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise TreadleError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise TreadleError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text:
        raise TreadleError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if len(text) > MAX_CHARACTERS:
        raise TreadleError(f"{path} has over {MAX_CHARACTERS:,} characters. Shorten it.")
    return text


@contextmanager
def replacing(path: Path, draft_name: str = "") -> Iterator[Path]:
    """Give a draft to write, which then takes the path's place. Nobody reads half of a file.

    A kill leaves the draft behind. Name it if it must be found again, and has only one writer.
    """
    draft = path.with_name(draft_name or f".{os.urandom(4).hex()}.draft")
    if draft_name:
        draft.unlink(missing_ok=True)
    try:
        yield draft
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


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
