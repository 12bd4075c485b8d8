"""Keeping Treadle's own output from passing for an agent's work."""

from collections.abc import Iterable
from pathlib import Path

from treadle.adapters.git import paths
from treadle.adapters.git.git import Git


def is_tracked(git: Git, path: Path) -> bool:
    """Whether the index has this file, or any file in this folder."""
    return bool(git.run("ls-files", "--", f":(literal){path}").stdout)


def ignore(git: Git, ours: Iterable[Path]) -> None:
    """Have git ignore these paths of the work tree, in this clone alone."""
    names = (str(path.relative_to(git.folder)) for path in ours)
    wanted = (paths.pattern(name).replace(b"\n", b"?") for name in names)  # A rule is one line.
    rules = git.common_folder / "info/exclude"
    known = rules.read_bytes().splitlines() if rules.exists() else []
    if new := [rule for rule in wanted if rule not in known]:
        rules.parent.mkdir(exist_ok=True)
        with rules.open("ab") as file:
            file.write(b"\n".join([b"", *new, b""]))
