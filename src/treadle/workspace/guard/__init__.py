"""The guard against weakened tests, and files that may not change at all.

`suspects` decides which changed files judge the work: it asks `commands` what the checks run,
`conventions` what files are called, and `manifests` for the part of a file that matters.
They are imported late, since only a COMPLETE needs them. `journal` exchanges the files on disk.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.actors.track.pending import Swap
from treadle.actors.track.values import Suspects
from treadle.errors import TreadleError
from treadle.text.excerpts import clip
from treadle.text.redaction import Redactor
from treadle.workspace.disk import Disk
from treadle.workspace.git import Git, text
from treadle.workspace.guard.globs import Globs
from treadle.workspace.guard.journal import Exchange, Journal
from treadle.workspace.guard.protection import changed_out_of_sight
from treadle.workspace.trees import Tree, spelled

if TYPE_CHECKING:
    from treadle.workspace.guard.suspects import Reversal

MAX_DIFF = 20_000
"""Characters: what a person will read in the inbox. The whole tree is at the swap's ref."""

MAX_PATHS = 1_000
"""Reported at once, since they go in the log. Any more are still swapped."""


class Guard:
    """Methods block. Globs read as in a .gitignore in `subfolder`, where `run` was typed."""

    def __init__(
        self, root: Path, subfolder: str, scratch: Path, environment: Mapping[str, str]
    ) -> None:
        self._git = Git(root, environment)
        self._subfolder = subfolder
        self._scratch = scratch
        self._environment = environment

    def protected(self, origin: str | None, tree: str, globs: Sequence[str]) -> tuple[str, ...]:
        """The matching paths that were added, changed or deleted. `origin` is None at the start.

        The last glob that matches decides, and `!` negates. `:/` begins a glob at the root, so
        `(":/**", "!/.ralph/**")` is the whole repository but for the subfolder's `.ralph`.
        An ignored file counts if a glob names it, and not if it only lies in a matching folder.
        """
        if not globs:
            return ()
        matching = Globs(globs, self._subfolder)
        changes = Tree(self._git, origin or tree).changes(Tree(self._git, tree))
        with _explained("compare the protected files"):
            unseen = changed_out_of_sight(self._git, matching, self._scratch, afresh=not origin)
        seen = spelled([path for path in changes if path in matching])
        return tuple(sorted({*seen, *unseen}))[:MAX_PATHS]

    def swap(self, effect: Swap) -> Suspects | None:
        """Put the changed files that judge the work back as they were. None if there are none."""
        journal = self._journal(effect.key)
        with _explained("put the tests back as they were"):
            exchange = journal.read() or self._begin(journal, effect)
            if exchange is None:
                return None
            try:
                journal.apply(exchange)
            except OSError:
                journal.undo(exchange)
                raise
        return exchange.suspects

    def suspects(self, effect: Swap) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The changed files that judge the work: those a swap would put back, and the rest."""
        from treadle.workspace.guard.suspects import Reversal

        found = Reversal(self._git, self._subfolder, effect)
        watched = spelled([*found.suspects, *found.hidden])
        return watched[:MAX_PATHS], spelled(found.unwatched())[:MAX_PATHS]

    def restore(self, swap_key: str) -> str:
        """Undo a swap. Returns the folder that holds edits made during it, or "" if none were."""
        journal = self._journal(swap_key)
        with _explained("put the agent's files back"):
            if exchange := journal.read():
                journal.undo(exchange)
        saved = self._saved(swap_key)
        return str(saved) if saved.exists() else ""

    def _begin(self, journal: Journal, effect: Swap) -> Exchange | None:
        if effect.tree == effect.origin:
            return None
        from tempfile import TemporaryDirectory

        from treadle.workspace.guard.suspects import Reversal

        found = Reversal(self._git, self._subfolder, effect)
        if not found.suspects and not found.hidden:
            return None
        self._git.point(effect.ref, effect.tree)
        edits = found.additions | found.suspects
        second = Tree(self._git, effect.tree).amended(edits, self._scratch)
        with TemporaryDirectory(dir=self._scratch) as folder:
            second.check_out([path for path in edits if edits[path]], self._scratch, Path(folder))
            originals = {path: Disk(Path(folder)).read(path) for path in (*edits, *found.hidden)}
        return journal.begin(self._describe(found, effect), originals)

    def _describe(self, found: "Reversal", effect: Swap) -> Suspects:
        before = Tree(self._git, effect.tree).amended(found.suspects, self._scratch)
        patch = self._git.run("diff-tree", "-p", before.name, effect.tree).stdout
        notes = "".join(f"Hidden by a new ignore rule: {path}\n" for path in spelled(found.hidden))
        diff = clip(Redactor(self._environment)(notes + text(patch)), MAX_DIFF)
        return Suspects(
            spelled([*found.suspects, *found.hidden])[:MAX_PATHS], diff, found.unaffected()
        )

    def _journal(self, key: str) -> Journal:
        return Journal(self._git.folder, self._scratch / key, self._saved(key))

    def _saved(self, key: str) -> Path:
        """In git's folder, which outlasts both `git clean` and the track."""
        name = blake2b(bytes(self._scratch / key), digest_size=6).hexdigest()
        return self._git.common_folder / "treadle-saved" / name


@contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TreadleError(
            f"cannot {action}: {error.filename}: {error.strerror}. "
            "Check its permissions, and that its disk has free space."
        ) from error
