"""Where Treadle looks for extension fragments."""

from pathlib import Path

from treadle.adapters import home
from treadle.adapters.extensions import Folder, FoundFragments, find_fragments

SQUAD = ".squad/extensions/coordinator"


def user_folder() -> Path:
    return home.user_folder() / "extensions"


def project_folder(root: Path) -> Path:
    return root / ".treadle/extensions"


def find(root: Path | None) -> FoundFragments:
    """The user's fragments, and those of the repository if there is one."""
    folders = [Folder(Path.home() / SQUAD, "user", squad=True), Folder(user_folder(), "user")]
    if root:
        folders += [
            Folder(root / SQUAD, "project", squad=True),
            Folder(project_folder(root), "project"),
        ]
    return find_fragments(folders)
