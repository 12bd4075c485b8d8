"""Work in a submodule, of which a tree can hold nothing but the name of a commit."""

from collections.abc import Iterable, Iterator

from treadle.actors.track.values import SubmoduleWork
from treadle.adapters.git import paths
from treadle.adapters.git.dependencies import is_cache
from treadle.adapters.git.disk import Disk, folders
from treadle.adapters.git.ledger import Ledger, digest_of
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import Index


def declared(git: Repository) -> set[str]:
    asked = "--file", ".gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$"
    listing = git.run("config", *asked, allow=(0, 1, 128)).stdout
    return {entry.partition("\n")[2] for entry in paths.split(listing)}


def ignored_in(git: Repository, modules: Iterable[str]) -> list[str]:
    populated = (module for module in modules if (git.folder / module / ".git").exists())
    return [f"{one}/{path}" for one in populated for path in Index(git.at(one)).ignored()]


def undeliverable(git: Repository, ledger: Ledger, modules: Iterable[str]) -> SubmoduleWork | None:
    found = [one for module in sorted(modules) for one in _of(git, ledger, module)]
    if not found:
        return None
    reasons, states = zip(*found, strict=True)
    return SubmoduleWork("; ".join(reasons), digest_of(repr(states).encode()))


def _of(git: Repository, ledger: Ledger, module: str) -> Iterator[tuple[str, object]]:
    name, disk, inner = paths.spell(module), Disk(git.folder), git.at(module)
    if not disk.is_folder(module):
        return
    populated = bool(ledger.status(f"{module}/.git"))
    files = [f"{module}/{one}" for one in _dirty(inner)] if populated else disk.walk(module)
    if edited := [file for file in files if _is_agents(ledger, file) and not is_cache(file)]:
        contents = [(file, disk.read(file)) for file in sorted(edited)]
        yield f"the submodule {name} has edits, which no commit here can hold", contents
    if not populated or (head := inner.head().commit) is None:
        return
    log = inner.own_folder / "logs/HEAD"
    moved = ledger.timeline.wrote((log if log.exists() else inner.own_folder / "HEAD").stat())
    if moved == "agent" and not inner.refs(f"--contains={head}", "refs/remotes"):
        yield f"the submodule {name} is at a commit that its remote lacks", head
    elif moved != "agent" and _is_left_behind(git, ledger, module, head):
        yield f"the submodule {name} is not checked out at the commit that git records", head


def _is_left_behind(git: Repository, ledger: Ledger, module: str, head: str) -> bool:
    """A merge moves the record and not the checkout, whose commit would then undo that move."""
    first, now = (git.object_at(at, module) for at in (ledger.entries.first_head or "", ""))
    return now not in (None, head, first)


def _dirty(module: Repository) -> list[str]:
    options = "--porcelain", "-z", "--untracked-files=all", "--no-renames"
    return [entry[3:].rstrip("/") for entry in paths.split(module.run("status", *options).stdout)]


def _is_agents(ledger: Ledger, file: str) -> bool:
    """A deletion is dated by the nearest folder that is left."""
    found = (ledger.status(path) for path in (file, *reversed(folders(file))))
    return ledger.timeline.wrote(next(filter(None, found))) == "agent"
