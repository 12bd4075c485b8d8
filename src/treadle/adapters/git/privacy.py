"""What must stay out of every tree and commit: copied files, a person's own, and new secrets."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path

from treadle.actors.track.values import Withheld
from treadle.adapters.git import paths, relocation
from treadle.adapters.git.disk import Disk
from treadle.adapters.git.file_secrets import (
    DOTENV,
    FileSecrets,
)
from treadle.adapters.git.ledger import MIN_DISTINCTIVE, Ledger
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import Tree, TreeChange, read_blobs
from treadle.text.redaction import SECRET_NAME, keys_in, mask_shapes

MAX_READ = 2 * 2**20  # Bytes. A larger file is data, which nobody pastes a key into.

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
        files = (Disk(self._git.folder).read(path) for path in self.copied if DOTENV.search(path))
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
            secrets = self._secrets(path, data, new=not changes[path].old)
            self._has_secrets[keys[path]] = not self._are_in(parents, secrets)
        return [path for path in changes if self._has_secrets[keys[path]]]

    def _secrets(self, path: str, data: bytes, *, new: bool) -> set[str]:
        """What only looks like a secret is let pass in tests and samples."""
        if b"\0" in data:
            return set()
        text = data.decode(errors="replace")
        found = {key for key in keys_in(text) if not _PLACEHOLDER.search(key)}
        if _holds_credentials(path):
            found |= {line.strip() for line in text.splitlines() if mask_shapes(line) != line}
            assigned = _ASSIGNMENT.finditer(text) if new and DOTENV.search(path) else ()
            found |= {one[0].strip() for one in assigned if SECRET_NAME.search(one[1].upper())}
        if found and _is_fixture(path):
            found = set()
        return found | {secret for secret in self._known if secret in text}

    def _are_in(self, trees: Sequence[str], secrets: set[str]) -> bool:
        """One of several lines is there if each of its lines is."""
        wanted = {line.encode() for secret in secrets for line in secret.splitlines() if line}
        if not wanted:
            return True
        asked = "-h", "-I", "--fixed-strings", "-f", "-", *trees
        found = self._git.run("grep", *asked, feed=b"\n".join(wanted), allow=(0, 1)).stdout
        return all(line in found for line in wanted)


def _holds_credentials(path: str) -> bool:
    named = DOTENV.search(path) or _CREDENTIALS.search(path)
    return bool(named and not _SAMPLE.search(named[0]))


def _is_fixture(path: str) -> bool:
    from treadle.adapters.git.guard.conventions import TESTS  # Slow to load, and seldom needed.

    return path in TESTS and not path.endswith(".local")
