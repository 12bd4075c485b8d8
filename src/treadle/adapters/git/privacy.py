"""What must stay out of every tree and commit: copied files, a person's own, and new secrets.

The secrets to look for come from a person's `.env` files, and from the files copied to a worktree.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from treadle.actors.track.values import Withheld
from treadle.adapters.git import paths, relocation
from treadle.adapters.git.disk import Disk
from treadle.adapters.git.git import GitError
from treadle.adapters.git.ledger import MIN_DISTINCTIVE, Ledger
from treadle.adapters.git.relocation import copied
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import Tree, TreeChange, read_blobs
from treadle.text.redaction import SECRET_NAME, Redactor, keys_in, mask_shapes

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

MAX_READ = 2 * 2**20  # Bytes. A larger file is data, which nobody pastes a key into.
MAX_LOOKUPS = 20  # Secrets of one file that are looked for in the old tree. The rest count as new.

_DOTENV = re.compile(r"(?:^|/)(?:\.env(?:\.[^/]+)?|[^/]+\.env|\.envrc|\.dev\.vars)$", re.IGNORECASE)
_CREDENTIALS = re.compile(
    r"""(?:^|/) (?: \.(?:npmrc|netrc|pypirc|pgpass|git-credentials)
                  | id_[a-z0-9]+ | [^/]*\.(?:pem|key)
                  | [^/]*(?:token|password)s?(?:\.txt)?
                  | [^/]*(?:secret|cred(?:ential|s))[^/.]*
                    (?:\.(?:json|ya?ml|toml|ini|cfg|conf|txt|properties))? ) $""",
    re.VERBOSE | re.IGNORECASE,
)
_SAMPLE = re.compile(r"example|sample|template|\.dist$|\.defaults$|\.test$|\.ci$", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"example|x{6}", re.IGNORECASE)
_ASSIGNMENT = re.compile(  # Of something other than a number, a switch or a reference.
    r"""^[ \t]*+(?:export )?(\w++)[ \t]*+=[ \t]*+["']?(?!\d++\b|true|false|\$)[^\s"']++""", re.M
)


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
        return list({*untracked, *source.glob(".env*"), *self._copies} - tracked)

    @cached_property
    def _dotenvs(self) -> tuple[set[Path], set[Path]]:
        """The source's untracked ones, and those at its root that are tracked examples."""
        source, places = self._source, []
        assert source
        with suppress(GitError):
            places = Repository(source, self._environment).untracked_places()
        untracked = {source / at for at in places if Path(at).name.startswith(".env")}
        for folder in (source / at for at in places if at.endswith("/")):
            untracked.update(folder.glob(".env*"))
        return untracked, set(source.glob(".env*")) - untracked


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
        if path.name.startswith(".env") or not match["bare"] or re.search("[0-9]", value):
            name = re.sub(r"[.-]|(?<=[a-z])(?=[A-Z])", "_", match["name"])
            yield "SECRET" if is_random(value) else name, value


def is_random(value: str) -> bool:
    return bool(_TOKEN.fullmatch(value)) and len(_RANDOM.findall(value)) > 1


class Privacy:
    """Methods block."""

    def __init__(
        self, git: Repository, source: Path, copied: Callable[[], Collection[str]]
    ) -> None:
        """`source` is the person's work tree, and `copied` lists what was copied from there."""
        self._git, self._source, self._copied = git, source, copied
        self._has_secrets: dict[tuple[str, TreeChange, bool], bool] = {}

    @cached_property
    def copied(self) -> frozenset[str]:
        return frozenset(filter(None, (*self._copied(), *relocation.copied(self._git.folder))))

    @cached_property
    def _known(self) -> set[str]:
        """The person's real secrets, if they are too unusual to appear by chance."""
        values = FileSecrets(self._git.folder, self._source, self._git.environment).redactor.secrets
        files = (Disk(self._git.folder).read(path) for path in self.copied if _DOTENV.search(path))
        whole = (file.data.decode(errors="replace").strip() for file in files if file)
        odd = (one for one in values if re.search(r"\d", one))
        return {one for one in (*odd, *whole) if len(one) >= MIN_DISTINCTIVE}

    def is_private(self, path: str) -> bool:
        """By its name alone."""
        return path in self.copied or _holds_credentials(path)

    def may_matter(self, path: str, data: bytes) -> bool:
        """A quick look at a changed file, which spares `withheld` if nothing shows."""
        return path in self.copied or bool(self._secrets(path, data, new=True))

    def withheld(self, parents: Sequence[str], tree: str, ledger: Ledger) -> dict[str, Withheld]:
        """The files of a tree that bring in something private, which none of its parents has."""
        first, *others = (Tree(self._git, one).changes(Tree(self._git, tree)) for one in parents)
        changes = {
            path: change
            for path, change in first.items()
            if change.new and all(path in other for other in others)
        }
        found, renamed = {}, {one.old.id for one in first.values() if one.old and not one.new}
        for path, (old, new) in changes.items():
            added = not old and new and new.id not in renamed
            if not old and path in self.copied:
                found[path] = Withheld(paths.spell(path), "copied")
            elif path in ledger.entries.hidden or (added and ledger.is_personal(path)):
                found[path] = Withheld(paths.spell(path), "personal")
        unread = {path: changes[path] for path in changes.keys() - found.keys()}
        for path in self._with_new_secrets(parents, unread):
            whole = _holds_credentials(path) and not changes[path].old
            found[path] = Withheld(paths.spell(path), "credentials" if whole else "secret")
        return found

    def without(self, withheld: Collection[str], tree: str, parent: str, scratch: Path) -> str:
        """The tree, with these files as the parent has them."""
        changes = Tree(self._git, parent).changes(Tree(self._git, tree)) if withheld else {}
        edits = {path: changes[path].old for path in withheld}
        return Tree(self._git, tree).amended(edits, scratch).name

    def _with_new_secrets(
        self, parents: Sequence[str], changes: dict[str, TreeChange]
    ) -> list[str]:
        keys = {path: (path, change, len(parents) > 1) for path, change in changes.items()}
        unscanned = {
            path: one.new for path, one in changes.items() if keys[path] not in self._has_secrets
        }
        blobs = read_blobs(self._git, {new.id for new in unscanned.values() if new}, MAX_READ)
        for path, new in unscanned.items():
            data = blobs.get(new.id, b"") if new else b""
            secrets = sorted(self._secrets(path, data, new=not changes[path].old))
            old = (self._is_in(parents, secret) for secret in secrets[:MAX_LOOKUPS])
            self._has_secrets[keys[path]] = not all(old)
        return [path for path in changes if self._has_secrets[keys[path]]]

    def _secrets(self, path: str, data: bytes, *, new: bool) -> set[str]:
        """What only looks like a secret is let pass in tests and samples."""
        if b"\0" in data:
            return set()
        text = data.decode(errors="replace")
        found = {key for key in keys_in(text) if not _PLACEHOLDER.search(key)}
        if _holds_credentials(path):
            found |= {line.strip() for line in text.splitlines() if mask_shapes(line) != line}
            assigned = _ASSIGNMENT.finditer(text) if new and _DOTENV.search(path) else ()
            found |= {one[0].strip() for one in assigned if SECRET_NAME.search(one[1].upper())}
        if found and _is_fixture(path):
            found = set()
        return found | {secret for secret in self._known if secret in text}

    def _is_in(self, trees: Sequence[str], secret: str) -> bool:
        asked = "--quiet", "-I", "--fixed-strings", "-f", "-", *trees
        return not self._git.run("grep", *asked, feed=secret.encode(), allow=(0, 1)).returncode


def _holds_credentials(path: str) -> bool:
    named = _DOTENV.search(path) or _CREDENTIALS.search(path)
    return bool(named and not _SAMPLE.search(named[0]))


def _is_fixture(path: str) -> bool:
    from treadle.adapters.git.guard.conventions import TESTS  # Slow to load, and seldom needed.

    return path in TESTS and not path.endswith(".local")
