"""The state folder, and what lives where in it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from pathlib import Path

from treadle.engine.log.url import Location, Url
from treadle.engine.owner import Machine
from treadle.errors import REMEDIES, TreadleError

LOG = "TREADLE_LOG"
WORKTREES, CLONES, SPOOLS = "worktrees", "clones", "spool"
"""What a build sees of the state. A spool has the hooks that go on its PATH."""


@cache
def pop_log_url() -> str:
    """Take it out of the environment, so that no agent, check or hook inherits its password."""
    return os.environ.pop(LOG, "").strip()


@dataclass(frozen=True)
class Home:
    path: Path
    database: Url | None = None
    """Where the log is, if not in this folder."""

    @classmethod
    def find(cls) -> "Home":
        named = pop_log_url()
        database = Url.parse(named, LOG) if named else None
        if chosen := os.environ.get("TREADLE_HOME"):
            return cls(Path(chosen).expanduser().resolve(), database)
        import platformdirs

        return cls(platformdirs.user_state_path("treadle").resolve(), database)

    def prepare(self) -> None:
        try:
            if self.hidden.exists():
                raise TreadleError(
                    f"the state folder {self.path} is hidden from agents and checks in a sandbox. "
                    "Ask a person to type this command in a terminal of their own."
                )
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            # Prompts and raw output are kept here, so a folder made by hand is closed too.
            if self.path.stat().st_mode & 0o077:
                self.path.chmod(self.path.stat().st_mode & 0o700)
            if not self._machine_id.exists():
                self._name_machine()
            self._prepare_work()
        except OSError as error:
            remedy = f"{REMEDIES[error.errno]}, or set" if error.errno in REMEDIES else "Set"
            raise TreadleError(
                f"cannot use the state folder {self.path}: {error.strerror}. "
                f"{remedy} TREADLE_HOME to a folder of your own."
            ) from error

    def _prepare_work(self) -> None:
        """Make and node-gyp fail under a path with a space, such as macOS's state folder."""
        if (other := self._planned_work) != self.work:
            with suppress(OSError):  # With no home to write in, the state folder must do.
                _make_private(other)
                self.work_link.symlink_to(other)
        if not self.work.exists():
            _make_private(self.work)

    @property
    def _planned_work(self) -> Path:
        if _has_space(self.path) and not os.path.islink(self.work_link):  # noqa: PTH114
            other = Path.home().resolve() / f".local/state/treadle-{self.fingerprint}"
            if not _has_space(other):
                return other
        return self.work

    @property
    def work_has_space(self) -> bool:
        """Whether new worktrees get a space in their path, for want of anywhere better."""
        return _has_space(self._planned_work)

    @property
    def work_link(self) -> Path:
        return self.path / "work"

    @property
    def work(self) -> Path:
        """Holds what a build sees. It is the state folder, unless that has a space in its path."""
        return self.work_link.resolve() if os.path.islink(self.work_link) else self.path  # noqa: PTH114

    @property
    def folders(self) -> set[Path]:
        return {self.path, self.work}

    def holds(self, path: Path, kind: str = "") -> bool:
        return any(path.is_relative_to(folder / kind) for folder in self.folders)

    def glob(self, pattern: str) -> Iterator[Path]:
        return (path for folder in self.folders for path in folder.glob(pattern))

    def _place(self, kind: str, name: str) -> Path:
        """What was made in the state folder stays there, since git and live jobs name its path."""
        here = self.path / kind / name
        return here if os.path.lexists(here) else self.work / kind / name

    @property
    def fingerprint(self) -> str:
        """A short name for the state folder."""
        return blake2b(bytes(self.path), digest_size=6).hexdigest()

    def _name_machine(self) -> None:
        """A link appears whole or not at all, so commands that race agree on one id."""
        chosen = os.urandom(6).hex()
        draft = self.path / f"machine.{chosen}"
        draft.write_text(f"{chosen}\n")
        with suppress(FileExistsError):
            self._machine_id.hardlink_to(draft)
        draft.unlink()

    @property
    def _machine_id(self) -> Path:
        return self.path / "machine"

    @property
    def machine(self) -> Machine | None:
        """None until the folder is prepared."""
        try:
            return Machine(self._machine_id.read_text().strip(), os.uname().nodename)
        except FileNotFoundError:
            return None

    @property
    def log(self) -> Path:
        return self.path / "log.db"

    @property
    def location(self) -> Location:
        return self.database or self.log

    def note_log(self) -> None:
        if self.database:
            self._databases.mkdir(exist_ok=True)
            (self._databases / self._database_name).touch()

    def has_served_another_log(self) -> bool:
        """If so, files here that this log knows nothing of may be that one's."""
        others = {path.name for path in self._databases.glob("*")} - {self._database_name}
        return bool(others or (self.database and self.log.exists()))

    @property
    def _databases(self) -> Path:
        return self.path / "databases"

    @property
    def _database_name(self) -> str:
        return blake2b(str(self.database).encode(), digest_size=8).hexdigest()

    @property
    def saved_states(self) -> Path:
        return self.path / "cache.db"

    @property
    def hosts(self) -> Path:
        return self.path / "hosts"

    @property
    def attachments(self) -> Path:
        return self.path / "attachments"

    @property
    def admission(self) -> Path:
        """Locked while a track is let into a workspace."""
        return self.path / "admission.lock"

    @property
    def ports(self) -> Path:
        return self.path / "ports"

    @property
    def check_tickets(self) -> Path:
        return self.path / "checks"

    @property
    def environments(self) -> Path:
        return self.path / "environments"

    @property
    def repositories(self) -> Path:
        """Notes by which a renamed repository is known. They may be deleted."""
        return self.path / "repositories"

    @property
    def replaced_extensions(self) -> Path:
        return self.path / "replaced-extensions"

    @property
    def watch_clones(self) -> Path:
        return self.path / "seats"

    @property
    def webhooks(self) -> Path:
        return self.path / "webhooks"

    @property
    def daemon_lock(self) -> Path:
        return self.path / "daemon.lock"

    @property
    def daemon_wakeup(self) -> Path:
        return self.path / "daemon.bell"

    @property
    def daemon_output(self) -> Path:
        return self.path / "daemon.out"

    @property
    def hidden(self) -> Path:
        """Exists only in a sandbox, in place of all the rest."""
        return self.path / "hidden-by-sandbox"

    def worktree(self, name: str) -> Path:
        return self._place(WORKTREES, name)

    def clone(self, name: str) -> Path:
        return self._place(CLONES, name)

    def spool(self, track_id: str) -> Path:
        return self._place(SPOOLS, track_id)


def _has_space(path: Path) -> bool:
    return bool(re.search(r"\s", str(path)))


def _make_private(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")  # It may lie in a repository of dotfiles.


def user_folder() -> Path:
    """Where a person keeps their own settings."""
    import platformdirs  # Slow to load, and `status` may not need it.

    return platformdirs.user_config_path("treadle")
