"""The secrets in a person's `.env` files, and in the files that are copied to a worktree."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from treadle.adapters.git.git import GitError
from treadle.adapters.git.relocation import copied
from treadle.adapters.git.repository import Repository
from treadle.text.redaction import Redactor

MAX_SECRET_FILES = 200  # The shallowest are read. More than these are a build or a data set.
MAX_SECRET_FILE = 64_000

_INSTALLED = re.compile(r"(^|/)(node_modules|site-packages)/")
_SETTING = re.compile(
    r"""(?<![\w.-]) (?P<name> [\w.-]{1,100}+ ) ["']? [ \t]*+ [=:] [ \t]*+
        (?: "(?P<double> [^"]*+ )" | '(?P<single> [^']*+ )' | (?P<bare> [^\s{\[]\S*+ ) )""",
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,256}+:([^\s/]{1,256})@")
_TOKEN = re.compile(r"(?!/)[\w+/=-]{20,}")
_RANDOM = re.compile(r"[0-9][A-Za-z]++[0-9]")

DOTENV = re.compile(r"(?:^|/)(?:\.env(?:\.[^/]+)?|[^/]+\.env|\.envrc|\.dev\.vars)$", re.IGNORECASE)


class FileSecrets:
    """Keeps a redactor that knows them, and the environment's. Methods block."""

    def __init__(
        self, workspace: Path, source: Path | None, environment: Mapping[str, str]
    ) -> None:
        self._workspace, self._source, self._environment = workspace, source, environment
        self._read: dict[Path, int] = {}
        self._found: set[tuple[str, str]] = set()
        self._copies: list[Path] = []
        self._redactor: Redactor | None = None

    @property
    def redactor(self) -> Redactor:
        return self._redactor or self.refresh()

    def refresh(self) -> Redactor:
        """Read the files that have changed. What was once a secret stays one."""
        known = len(self._found)
        for path in self._files():
            with suppress(OSError):
                status = path.stat()
                is_new = self._read.get(path) != status.st_mtime_ns
                if is_new and path.is_file() and status.st_size <= MAX_SECRET_FILE:
                    self._read[path] = status.st_mtime_ns
                    self._found.update(settings_in(path))
        if not self._redactor or len(self._found) > known:
            found = ({name: value} for name, value in list(self._found))
            self._redactor = Redactor(self._environment, *found)
        return self._redactor

    def _files(self) -> list[Path]:
        workspace, source = self._workspace, self._source
        if not source:
            return []
        if not self._copies:
            names = (name for name in copied(workspace) if not _INSTALLED.search(name))
            shallowest = sorted(names, key=lambda name: name.count("/"))[:MAX_SECRET_FILES]
            self._copies = [workspace / name for name in shallowest]
        untracked, tracked = self._dotenvs
        return list({*untracked, *_dotenvs_in(source), *self._copies} - tracked)

    @cached_property
    def _dotenvs(self) -> tuple[set[Path], set[Path]]:
        """The source's untracked ones, and those at its root that are tracked examples."""
        source, places = self._source, []
        assert source
        with suppress(GitError):
            places = Repository(source, self._environment).untracked_places()
        untracked = {source / at for at in places if _is_dotenv(Path(at))}
        for folder in (source / at for at in places if at.endswith("/")):
            untracked.update(_dotenvs_in(folder))
        return untracked, _dotenvs_in(source) - untracked


def _dotenvs_in(folder: Path) -> set[Path]:
    return set(filter(_is_dotenv, folder.glob("*")))


def _is_dotenv(path: Path) -> bool:
    return path.name.startswith(".env") or bool(DOTENV.search(path.name))


def settings_in(path: Path) -> Iterator[tuple[str, str]]:
    """Names and values. One that is a secret whatever its name is called SECRET."""
    text = path.read_text("utf-8-sig", "replace")
    if "\0" in text:
        return
    yield from (("SECRET", password) for password in _URL_PASSWORD.findall(text))
    if is_random(text.strip()):
        yield "SECRET", text.strip()
    for match in _SETTING.finditer(text):
        value = match["double"] or match["single"] or match["bare"] or ""
        # In a file of code, a bare word is the name of a variable.
        if _is_dotenv(path) or not match["bare"] or re.search("[0-9]", value):
            name = re.sub(r"[.-]|(?<=[a-z])(?=[A-Z])", "_", match["name"])
            yield "SECRET" if is_random(value) else name, value


def is_random(value: str) -> bool:
    return bool(_TOKEN.fullmatch(value)) and len(_RANDOM.findall(value)) > 1
