"""Extension fragments: reading, finding and installing Markdown files that are added to prompts.

A fragment is front matter that names where it is added, then its text. A later folder overrides an
earlier one. An installed copy may be overwritten for as long as it begins with the marker.
"""

import os
import re
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from treadle.actors.settings import Fragment, PromptPoint
from treadle.adapters import home
from treadle.errors import TreadleError
from treadle.files import read_text, replacing
from treadle.text.shorten import headline
from treadle.text.values import named, text, texts, within

MAX_LINES = 200  # Squad's limit. Every session pays for every line.
MAX_CHARACTERS = 40_000  # So that long lines are no way round it.
MAX_BRACKETS = 100  # In front matter. PyYAML slows with the square of their depth.

SQUAD_FOLDER = ".squad/extensions/coordinator"
SQUAD_POINT = "after-mcp-detection"
POINTS: dict[str, PromptPoint] = {point: point for point in get_args(PromptPoint)} | {
    SQUAD_POINT.replace("-", "_"): "session_start"
}

# Comments, such as an installer's marker, may come before the front matter.
_PARTS = re.compile(
    r"(?>(?:\s*+<!--.*?-->)*)\s*+---[ \t]*(?P<front>\n.*?)^[ \t]*---[ \t]*$(?P<body>.*)",
    re.DOTALL | re.MULTILINE,
)

Scope = Literal["user", "project"]

MARKER = "<!-- treadle:auto-installed -->"
_MARKED = re.compile(r"\s*<!-- \S+:auto-installed -->")

InstallResult = Literal["installed", "updated", "unchanged", "kept"]


def read_fragment(path: Path, *, squad: bool = False) -> Fragment:
    """In one of Squad's folders, a file is a fragment only if it says `extends: squad`."""
    if path.exists() and not path.is_file():
        raise TreadleError(f"{path} is not a file. A fragment is one Markdown file.")
    try:
        with within("its name"):
            text(str(path))
        front, body = split(read_text(path))
        return Fragment(path.stem, points_of(front, squad=squad), body, str(path))
    except ValueError as error:
        raise TreadleError(f"{path}: {error}.") from error


def split(source: str) -> tuple[dict[str, Any], str]:
    if len(source) > MAX_CHARACTERS:
        raise ValueError(f"it has over {MAX_CHARACTERS:,} characters. Shorten it")
    parts = _PARTS.match(source)
    if parts is None:
        raise ValueError(
            "it does not begin with front matter. "
            'Put "inject_into: session_start" between two lines of "---", above any title'
        )
    body = parts["body"].strip()
    if not body:
        raise ValueError("it has no text. Write what the agent is to read below the front matter")
    if body.count("\n") >= MAX_LINES:
        raise ValueError(f"its text has over {MAX_LINES} lines. Shorten it")
    above = source.count("\n", 0, parts.start("front"))
    return front_matter("\n" * above + parts["front"]), body


def front_matter(source: str) -> dict[str, Any]:
    import yaml

    if source.count("[") + source.count("{") > MAX_BRACKETS:
        raise ValueError(f"its front matter has over {MAX_BRACKETS} brackets. Shorten it")
    try:
        table = yaml.load(source, yaml.BaseLoader)  # It builds only text, lists and tables.
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", at line {mark.line + 1}" if mark else ""
        raise ValueError(f"its front matter is not valid YAML{place}. Correct it") from error
    with within("its front matter"):
        return {normalised(key): value for key, value in named(table or {}).items()}


def points_of(front: dict[str, Any], *, squad: bool) -> tuple[PromptPoint, ...]:
    with within('"extends"'):
        extends = text(front.get("extends", "treadle")).lower()
    if squad and extends != "squad":
        raise ValueError('in this folder, its front matter must say "extends: squad". Add that')
    if extends not in ("treadle", "squad"):
        raise ValueError(f'it extends "{headline(extends)}". Write treadle or squad there')
    with within('"inject_into"'):
        names = texts(front.get("inject_into") or (SQUAD_POINT if extends == "squad" else ()))
    choices = ", ".join(get_args(PromptPoint))
    if not names:
        raise ValueError(f'its front matter has no "inject_into". Add it, with any of {choices}')
    if unknown := [name for name in names if normalised(name) not in POINTS]:
        raise ValueError(
            f'"inject_into": there is no point "{headline(unknown[0])}". Choose from [{choices}]'
        )
    return tuple(dict.fromkeys(POINTS[normalised(name)] for name in names))


def normalised(name: str) -> str:
    return re.sub("[ -]", "_", name.lower())


class Folder(NamedTuple):
    path: Path
    scope: Scope
    squad: bool = False


class Found(NamedTuple):
    fragment: Fragment
    scope: Scope


class Skipped(NamedTuple):
    path: Path
    scope: Scope
    problem: str


class FoundFragments(NamedTuple):
    used: list[Found]
    """In order of name."""
    replaced: list[Found]
    skipped: list[Skipped]

    @property
    def fragments(self) -> tuple[Fragment, ...]:
        return tuple(found.fragment for found in self.used)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(f"an extension is skipped: {each.problem}" for each in self.skipped)


def user_folder() -> Path:
    return home.user_folder() / "extensions"


def project_folder(root: Path) -> Path:
    return root / ".treadle/extensions"


def find(root: Path | None) -> FoundFragments:
    """The user's fragments, and those of the repository if there is one."""
    folders = [
        Folder(Path.home() / SQUAD_FOLDER, "user", squad=True),
        Folder(user_folder(), "user"),
    ]
    if root:
        folders += [
            Folder(root / SQUAD_FOLDER, "project", squad=True),
            Folder(project_folder(root), "project"),
        ]
    return find_fragments(folders)


def find_fragments(folders: Iterable[Folder]) -> FoundFragments:
    """A file that is skipped replaces nothing."""
    by_name: dict[str, Found] = {}
    replaced, skipped = [], []
    for folder in folders:
        for path in sorted(folder.path.glob("[!.]*.[mM][dD]")):
            try:
                fragment = read_fragment(path, squad=folder.squad)
            except TreadleError as error:
                skipped.append(Skipped(path, folder.scope, str(error)))
                continue
            name = fragment.name.lower()
            if name in by_name:
                replaced.append(by_name[name])
            by_name[name] = Found(fragment, folder.scope)
    return FoundFragments([by_name[name] for name in sorted(by_name)], replaced, skipped)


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
