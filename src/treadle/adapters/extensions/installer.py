"""Copying a fragment into a folder. The copy is the installer's while it begins with a marker."""

import os
import re
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple

from treadle.adapters.extensions.fragments import read_fragment
from treadle.errors import TreadleError
from treadle.files import read_text, replacing

MARKER = "<!-- treadle:auto-installed -->"
_MARKED = re.compile(r"\s*<!-- \S+:auto-installed -->")

InstallResult = Literal["installed", "updated", "unchanged", "kept"]


class InstalledFragment(NamedTuple):
    result: InstallResult
    path: Path
    backup: Path | None = None
    """Has the text that was overwritten, which may hold a person's edits."""

    @property
    def offer(self) -> Path:
        """Where the new version is, when the user's file was kept."""
        return self.path.with_suffix(".md.new")


def install(source: Path, folder: Path, backups: Path) -> InstalledFragment:
    if source.suffix.lower() != ".md" or source.name.startswith("."):
        raise TreadleError(f"{source} cannot be a fragment. Give a file that is named NAME.md.")
    read_fragment(source)
    text = read_text(source)
    marked = text if _MARKED.match(text) else f"{MARKER}\n\n{text}"
    target = folder / f"{source.stem}.md"
    done = InstalledFragment(compare(target, text, marked), target)
    if done.result == "unchanged":
        return done
    written = done.offer if done.result == "kept" else target
    if written.is_file() and (old := read_text(written)) != marked:
        backup = backups / f"{source.stem}-{sha256(old.encode()).hexdigest()[:12]}.md"
        write(backup, old)
        done = done._replace(backup=backup)
    write(written, marked)
    return done


def compare(target: Path, text: str, marked: str) -> InstallResult:
    if not os.path.lexists(target):
        return "installed"
    try:
        present = read_text(target)
    except TreadleError:
        return "kept"  # No installer wrote it so.
    if present in (text, marked):
        return "unchanged"
    return "updated" if _MARKED.match(present) and not target.is_symlink() else "kept"


def write(path: Path, text: str) -> None:
    """A track that starts meanwhile reads the old file or the new one, and never a part."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
    except OSError as error:
        raise TreadleError(f"cannot write {path}: {error.strerror}. Check its folder.") from error
