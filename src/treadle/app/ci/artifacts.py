"""The folder in which a job leaves a track's export, page, JUnit file and bundle."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from treadle.actors.track.evidence import lists_to_keep
from treadle.actors.track.state import Checking, Track
from treadle.actors.track.values import GUARDS
from treadle.adapters.git import bundles
from treadle.adapters.git.git import Git, GitError
from treadle.adapters.git.repository import Repository, exclude_locally, is_tracked
from treadle.adapters.git.snapshots import peek
from treadle.adapters.pages.report import report_of
from treadle.adapters.replay.export import encode
from treadle.adapters.replay.recording import recording_of
from treadle.app.history import exports
from treadle.app.kept_lists import KeptLists
from treadle.app.tracks import Tracks
from treadle.app.worktrees import linked_tree, worktree_missing
from treadle.errors import TreadleError
from treadle.files import replacing
from treadle.text.shorten import headline
from treadle.views.junit import junit_of


@dataclass(frozen=True)
class Artifacts:
    folder: Path

    @property
    def export(self) -> Path:
        return self.folder / "treadle.jsonl"

    @property
    def page(self) -> Path:
        return self.folder / "treadle.html"

    @property
    def junit(self) -> Path:
        return self.folder / "treadle.xml"

    @property
    def bundle(self) -> Path:
        return self.folder / "treadle.bundle"

    @property
    def files(self) -> tuple[Path, ...]:
        return self.export, self.page, self.junit, self.bundle

    def prepare(self) -> None:
        """Fail now, and not after hours of work."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise TreadleError(
                f"cannot write in {self.folder}: {error.strerror}. Give --out another folder."
            ) from error

    def hide_from(self, git: Git) -> None:
        """Keep it out of the work. Of a folder that the project uses, only our files are hidden."""
        if not self.folder.is_relative_to(git.folder):
            return
        shared = self.folder == git.folder or is_tracked(git, self.folder)
        exclude_locally(git, self.files if shared else [self.folder])


class WrittenArtifacts(NamedTuple):
    changed: bool
    """Whether the files differ from those that the track began with, in its first job."""
    warnings: list[str]
    failures: list[str]


def write_artifacts(
    tracks: Tracks, name: str, out: Artifacts, environment: Mapping[str, str]
) -> WrittenArtifacts:
    """Write each file whole or not at all. One that fails does not cost the others."""
    track, export = tracks.get(name), exports.export_of(tracks, name, environment)
    git = Repository(Path(track.assignment.repository), environment)
    changed = False

    def write_bundle(path: Path) -> None:
        nonlocal changed
        work = work_of(track, environment)
        changed = work.tree != (track.work.start_tree or git.tree_of(work.head))
        trees = {tree for diff in export.diffs for tree in (diff.old, diff.new)}
        trees |= {track.work.start_tree or work.tree, track.work.tree or work.tree}
        KeptLists(tracks.home.spool(track.assignment.id), git, name).keep(lists_to_keep(track))
        bundles.write(git, path, name, work, headline(track.assignment.task, 72), trees)

    writers: dict[Path, Callable[[Path], object]] = {
        out.bundle: write_bundle,
        out.export: lambda path: path.write_bytes(b"".join(encode(export))),
        out.junit: lambda path: path.write_bytes(junit_of(track)),
        out.page: lambda path: path.write_bytes(report_of(recording_of(export), None).encode()),
    }
    failures = []
    for path, write in writers.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)  # The agent may have run `git clean`.
            with replacing(path) as draft:
                write(draft)
        except (TreadleError, OSError) as error:
            failures.append(f"could not write {path}: {error}")
            with suppress(OSError):
                path.unlink()  # An earlier job's would pass for this one's.
    return WrittenArtifacts(changed, list(exports.warnings(tracks, export, environment)), failures)


def work_of(track: Track, environment: Mapping[str, str]) -> bundles.BundledWork:
    assignment, phase = track.assignment, track.phase
    if worktree_missing(assignment):
        linked = linked_tree(assignment, environment)
        tip = linked.tip() or assignment.first_commit
        return bundles.BundledWork(tip, linked.repository.tree_of(tip))
    tree, head, _ = peek(track, environment)
    if head is None:
        raise GitError(f"the branch that is checked out in {assignment.workspace} has no commit.")
    swapped = isinstance(phase, Checking) and phase.purpose in GUARDS
    return bundles.BundledWork(head, track.work.tree if swapped else tree)
