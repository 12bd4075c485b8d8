"""Making a copied virtual environment or node_modules refer to its new checkout."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from treadle.adapters.git.disk import DRAFT, Disk
from treadle.files import replacing
from treadle.work_trees import own_folder_of

MAX_SCRIPT = 1_000_000  # A larger file among an environment's programs is a binary.
MAX_SHEBANG = 127  # Older kernels read no more.

PYTHON_SHEBANG = re.compile(
    rb"""\A\#!(?: (?P<plain> \S*/(?:python|pypy)[\w.]* ) (?P<flags> [ ].* )? \n
                | /bin/sh \n '''exec'[ ] (?P<quoted> .* ) [ ]"\$0"[ ]"\$@" \n '[ ]''' \n )""",
    re.VERBOSE,
)
_HOLDS_PATHS = re.compile(
    r"""(?: .* / (?: pyvenv\.cfg | bin/[^/]+
                               | lib/[^/]+/site-packages/ (?: [^/]+\.(?:pth|egg-link) | _[^/]+\.py
                                                            | [^/]+/direct_url\.json ) )
          | (?:.*/)? node_modules/ (?: \.bin/[^/]+ | \.[^/]+ ) )""",
    re.VERBOSE,
)


def relocate(source: Path, root: Path, files: Sequence[str]) -> None:
    """Rewrite the paths in files that were copied from the source, and note which those are."""
    if not files:
        return
    with replacing(own_folder_of(root) / "treadle-copied") as draft:
        draft.write_bytes(b"\0".join(map(os.fsencode, dict.fromkeys([*copied(root), *files]))))
    disk = Disk(root)
    for path in files:
        is_link = os.path.islink(f"{root}/{path}")  # noqa: PTH114  Most need no Path.
        if not (is_link or _HOLDS_PATHS.fullmatch(path)) or disk.obstacles(path):
            continue
        file = root / path
        if is_link:
            target = bytes(file.readlink())
            if (new := moved(target, source, root)) != target and belongs_to_install(root, path):
                with replacing(file, DRAFT) as draft:
                    draft.symlink_to(os.fsdecode(new))
        elif belongs_to_install(root, path) and file.is_file() and file.stat().st_size < MAX_SCRIPT:
            content = file.read_bytes()
            if b"\0" not in content and (new := moved_script(content, source, root)) != content:
                with replacing(file, DRAFT) as draft:
                    draft.write_bytes(new)
                    shutil.copymode(file, draft)


def copied(root: Path) -> list[str]:
    """The files that were copied into a checkout."""
    try:
        listing = (own_folder_of(root) / "treadle-copied").read_bytes()
    except OSError:
        return []
    return [os.fsdecode(path) for path in listing.split(b"\0")]


def belongs_to_install(root: Path, path: str) -> bool:
    return any(
        place.name == "node_modules" or (root / place / "pyvenv.cfg").exists()
        for place in Path(path).parents
    )


def moved(content: bytes, old: Path, new: Path) -> bytes:
    """The new folder may lie within the old, so what names it already is left as it is."""
    either = b"|".join(re.escape(bytes(at)) for at in sorted((old, new), reverse=True))
    return re.sub(rb"(?<![\w.-])(?:%b)(?![\w.-])" % either, lambda _: bytes(new), content)


def moved_script(content: bytes, old: Path, new: Path) -> bytes:
    match = PYTHON_SHEBANG.match(content)
    if not match or not match["plain"]:
        return moved(content, old, new)
    header = shebang(Path(os.fsdecode(moved(match["plain"], old, new))), match["flags"] or b"")
    return header + moved(content[match.end() :], old, new)


def shebang(python: Path, flags: bytes) -> bytes:
    """Where the kernel could not read the path, lines that both sh and Python can."""
    line = b"#!%b%b\n" % (bytes(python), flags)
    if len(line) <= MAX_SHEBANG and b" " not in bytes(python):
        return line
    quoted = os.fsencode(shlex.quote(str(python)))
    return b"#!/bin/sh\n'''exec' %b%b \"$0\" \"$@\"\n' '''\n" % (quoted, flags)
