"""The guard against weakened tests, and files that may not change at all.

`reversal` finds the changed tests and their settings: it asks `commands` what the checks run,
`conventions` what files are called, and `manifests` for the part of a file that matters.
`additions` tells added tests from edits, and `suppressions` finds what silences a linter.
`edits` is the quick look at each claim and writes the diff; `old_code` is the reverse of a swap.
They are imported late, since few rounds need them. `journal` exchanges the files on disk.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from treadle.actors.track.pending import SwapTests, TakeSnapshot
from treadle.actors.track.values import ChangedTestFiles
from treadle.adapters.git.disk import Disk
from treadle.adapters.git.git import text
from treadle.adapters.git.guard.globs import users_globs
from treadle.adapters.git.guard.journal import Exchange, Journal
from treadle.adapters.git.guard.protected import changed_ignored_files
from treadle.adapters.git.paths import spelled
from treadle.adapters.git.personal import Original
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import AS_STORED, Tree, TreeEntry
from treadle.errors import TreadleError
from treadle.text.redaction import Redactor
from treadle.text.shorten import clip

if TYPE_CHECKING:
    from treadle.adapters.git.guard.reversal import Reversal

MAX_DIFF = 20_000
"""Characters: what a person will read in the inbox. The whole tree is at the swap's ref."""

MAX_PATHS = 1_000
"""Reported at once, since they go in the log. Any more are still swapped."""


class Guard:
    """Methods block. Globs read as in a .gitignore in `subfolder`, where `run` was typed."""

    def __init__(
        self,
        git: Repository,
        subfolder: str,
        scratch: Path,
        originals: Callable[[], Mapping[str, Original]] = dict,
    ) -> None:
        """`originals` are a person's untracked files, which may be tests like any other."""
        self._originals = originals
        self._git = git
        self._subfolder = subfolder
        self._scratch = scratch

    def protected(self, origin: str | None, tree: str, globs: Sequence[str]) -> tuple[str, ...]:
        """The matching paths that were added, changed or deleted. `origin` is None at the start.

        The last glob that matches decides, and `!` negates. `:/` begins a glob at the root, so
        `(":/**", "!/.ralph/**")` is the whole repository but for the subfolder's `.ralph`.
        An ignored file counts if a glob names it, and not if it only lies in a matching folder.
        """
        if not globs:
            return ()
        matching = users_globs(self._git, globs, self._subfolder)
        changes = Tree(self._git, origin or tree).changes(Tree(self._git, tree))
        with _explained("compare the protected files"):
            unseen = changed_ignored_files(self._git, matching, self._scratch, afresh=not origin)
        personal = [path for path, one in self._originals().items() if origin and not one.intact]
        seen = spelled([path for path in (*changes, *personal) if path in matching])
        return tuple(sorted({*seen, *unseen}))[:MAX_PATHS]

    def edited_tests(self, effect: TakeSnapshot, tree: str, base: str | None) -> tuple[str, ...]:
        """`base` is the origin with what a merge of the base has brought, if there was one."""
        if effect.accepted_tree is None or effect.accepted_tree == tree:
            return ()
        from treadle.adapters.git.guard.edits import edited_tests

        git = self._git
        guarded = users_globs(git, effect.guard, self._subfolder)
        allowed = users_globs(git, effect.allow, self._subfolder)
        merged = (
            Tree(git, effect.start_tree).changes(Tree(git, base))
            if effect.start_tree and base
            else {}
        )
        trees = Tree(git, effect.accepted_tree), Tree(git, tree)
        return spelled(edited_tests(git, *trees, guarded, allowed, merged))[:MAX_PATHS]

    def swap(self, effect: SwapTests) -> ChangedTestFiles | None:
        """Put the changed tests and their settings back as they were. None if there are none."""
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
        return exchange.changed_files

    def changed_tests(self, effect: SwapTests) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The changed tests and their settings: those a swap would put back, and the rest."""
        from treadle.adapters.git.guard.reversal import Reversal

        found = Reversal(self._git, self._subfolder, effect)
        watched = spelled([*found.changed_tests, *found.hidden])
        return watched[:MAX_PATHS], spelled(found.unwatched())[:MAX_PATHS]

    def restore(self, swap_key: str) -> str:
        """Undo a swap. Returns the folder that holds edits made during it, or "" if none were."""
        journal = self._journal(swap_key)
        with _explained("put the agent's files back"):
            if exchange := journal.read():
                journal.undo(exchange)
        saved = self._saved(swap_key)
        return str(saved) if saved.exists() else ""

    def _begin(self, journal: Journal, effect: SwapTests) -> Exchange | None:
        from tempfile import TemporaryDirectory

        from treadle.adapters.git.guard.reversal import Reversal

        claimed, effect = effect.tree, self._with_originals(effect)
        if effect.tree == effect.old_tree:
            return None
        found = Reversal(self._git, self._subfolder, effect)
        if not found.put_back and not found.hidden:
            return None
        self._git.point(effect.ref, claimed)
        edits = found.second_run
        second = Tree(self._git, effect.tree).amended(edits, self._scratch)
        disk, written = Disk(self._git.folder), {path for path in edits if edits[path]}
        # Whatever core.autocrlf says, a file goes back with the line ends that it has now.
        plain = {
            path for path in written if not (now := disk.read(path)) or b"\r\n" not in now.data
        }
        self._scratch.mkdir(0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self._scratch) as folder:
            for files, settings in ((plain, AS_STORED), (written - plain, ())):
                second.check_out(files, self._scratch, Path(folder), settings)
            originals = {path: Disk(Path(folder)).read(path) for path in (*edits, *found.hidden)}
        return journal.begin(self._describe(found, effect), originals)

    def _with_originals(self, effect: SwapTests) -> SwapTests:
        """From here on, what git writes goes to the scratch folder and not to the repository."""
        files = {path: one for path, one in self._originals().items() if not one.copy.is_symlink()}
        if not files:
            return effect
        self._git = git = self._git.at(".")  # Its own, since the environment changes.
        objects = self._scratch.absolute() / "objects"
        objects.mkdir(0o700, parents=True, exist_ok=True)
        (objects / "info").mkdir(exist_ok=True)
        (objects / "info/alternates").write_bytes(bytes(git.common_folder / "objects") + b"\n")
        git.environment["GIT_OBJECT_DIRECTORY"] = str(objects)
        listing = b"".join(bytes(one.copy) + b"\n" for one in files.values())
        stored = git.run("hash-object", "-w", "--no-filters", "--stdin-paths", feed=listing).stdout
        entries = {
            path: TreeEntry("100755" if one.copy.stat().st_mode & 0o100 else "100644", blob)
            for (path, one), blob in zip(files.items(), text(stored).split(), strict=True)
        }
        origin, tree = Tree(git, effect.old_tree), Tree(git, effect.tree)
        missing = {path: entries[path] for path in files if path not in origin.entries}
        intact = {path: missing[path] for path in missing if files[path].intact}
        origin, tree = origin.amended(missing, self._scratch), tree.amended(intact, self._scratch)
        return replace(effect, old_tree=origin.name, tree=tree.name)

    def _describe(self, found: "Reversal", effect: SwapTests) -> ChangedTestFiles:
        from treadle.adapters.git.guard.edits import diff_of_edits

        tree = Tree(self._git, effect.tree)
        patch = diff_of_edits(self._git, tree, found.put_back, effect.accepted_tree, self._scratch)
        notes = "".join(f"Hidden by a new ignore rule: {path}\n" for path in spelled(found.hidden))
        diff = clip(Redactor(self._git.environment)(notes + patch), MAX_DIFF)
        return ChangedTestFiles(
            spelled([*found.put_back, *found.hidden])[:MAX_PATHS], diff, found.unaffected()
        )

    def _journal(self, key: str) -> Journal:
        return Journal(self._git.folder, self._scratch / key, self._saved(key))

    def _saved(self, key: str) -> Path:
        name = blake2b(bytes(self._scratch / key), digest_size=6).hexdigest()
        return self._git.saved_folder / name


@contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TreadleError(
            f"cannot {action}: {error.filename}: {error.strerror}. "
            "Check its permissions, and that its disk has free space."
        ) from error
