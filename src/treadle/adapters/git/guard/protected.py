"""Files that may not change at all, though git ignores them."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from hashlib import blake2b
from pathlib import Path

from msgspec import json

from treadle.adapters.git.disk import Disk, FileContent, folders
from treadle.adapters.git.git import Git
from treadle.adapters.git.guard.globs import Globs
from treadle.adapters.git.paths import spelled
from treadle.adapters.git.trees import Index

RECORD = "protected.json"


def changed_ignored_files(git: Git, globs: Globs, scratch: Path, *, afresh: bool) -> set[str]:
    """No tree holds ignored files, so digests are kept of those that each glob named at first."""
    record, disk, unseen = Disk(scratch), Disk(git.folder), Index(git).ignored()
    kept = None if afresh else record.read(RECORD)
    first = json.decode(kept.data, type=dict[str, dict[str, str]]) if kept else {}
    changed: set[str] = set()
    for line in globs.lines:
        files = sorted(
            {path for path in _named(line, unseen, disk, globs.ignore_case) if path in globs}
        )
        now = dict(zip(spelled(files), (_digest(disk, path) for path in files), strict=True))
        changed.update(path for path, _ in first.setdefault(line, now).items() ^ now.items())
    if not kept or kept.data != json.encode(first):
        record.write(RECORD, FileContent(0o600, json.encode(first)))
    return changed


def _named(line: str, unseen: list[str], disk: Disk, ignore_case: bool) -> Iterator[str]:
    """`.env`, `*.pem` and `secrets/**` name what is ignored; `src/**` does not name its caches."""
    stem = re.sub(r"(/\*+)*/?$", "", line)
    if not stem or line.startswith("!"):
        return
    glob, name = Globs([line], ignore_case=ignore_case), stem.rpartition("/")[2]
    fold = str.lower if ignore_case else str
    literal = re.sub(r"/[^/]*[\\*?\[].*", "", stem).lstrip("/")
    places = [path for path in unseen if fnmatchcase(fold(Path(path).name), fold(name))]
    known = set(map(fold, unseen))
    if any(fold(f"{folder}/") in known for folder in (*folders(literal), literal)):
        places.append(literal)
    for place in places:
        yield from (path for path in disk.walk(place.rstrip("/")) if path in glob)


def _digest(disk: Disk, path: str) -> str:
    mode, data = disk.read(path) or (0, b"")
    return f"{mode:o} {blake2b(data).hexdigest()}"
