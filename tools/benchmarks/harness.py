"""What the benchmarks share: peers, scratch repositories, timing and figures."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from statistics import median

import psutil

from treadle.adapters.home import Home

ROOT = Path(__file__).parents[2]
TREADLE = str(Path(sys.executable).with_name("treadle"))
ROUNDS = 7  # `--rounds` sets it.
CASES: list[str] = []  # `--case` sets it.


@dataclass(frozen=True)
class Figure:
    label: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def missed(self) -> bool:
        over = self.at_most is not None and self.value > self.at_most
        return over or (self.at_least is not None and self.value < self.at_least)

    def __str__(self) -> str:
        bounds = {"at most": self.at_most, "at least": self.at_least}
        goal = "".join(f"  (goal: {name} {n:g})" for name, n in bounds.items() if n is not None)
        return f"{self.label:<52}{self.value:>12,.2f} {self.unit}{goal}{' MISSED' * self.missed}"


def chosen_cases(names: Collection[str], noun: str) -> list[str]:
    """Those that `--case` asks for, or else all."""
    chosen = [name for name in names if any(fnmatch(name, glob) for glob in CASES or ["*"])]
    if not chosen:
        raise SystemExit(f"no {noun} has such a name. They are: {', '.join(names)}")
    return chosen


def peer(requirement: str) -> Path:
    """The `bin` folder of an environment of its own that has a package installed."""
    folder = ROOT / ".cache/peers" / requirement.replace("==", "-")
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", requirement], check=True)
        (folder / "installed").touch()
    return folder / "bin"


def npm_peer(*packages: str) -> Path:
    """The `node_modules` of a folder of its own that has these. No install script is run."""
    folder = ROOT / ".cache/peers" / "-".join(packages).replace("@", "-")
    if not (folder / "installed").exists():
        shutil.rmtree(folder, ignore_errors=True)
        quiet = "--silent", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"
        subprocess.run(["npm", "install", "--prefix", folder, *quiet, *packages], check=True)
        (folder / "installed").touch()
    return folder / "node_modules"


class Project:
    """A new repository with a state folder of its own."""

    def __init__(self, scratch: Path, files: dict[str, str]) -> None:
        base = Path(tempfile.mkdtemp(dir=scratch))
        self.path, self.home = base / "repository", base / "home"
        self.environment = os.environ | {
            "TREADLE_HOME": str(self.home),
            "XDG_CONFIG_HOME": str(base / "config"),
        }
        self.path.mkdir()
        for name, text in files.items():
            (self.path / name).parent.mkdir(exist_ok=True)
            (self.path / name).write_text(text)
        identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@localhost")
        for step in (
            ("init",),
            ("add", "."),
            (*identity, "commit", "--allow-empty", "-m", "Start"),
        ):
            self.run("git", *step)

    def copy(self, name: str) -> Path:
        """Another workspace, beside this one."""
        samples = shutil.ignore_patterns("*.sample")
        return shutil.copytree(self.path, self.path.with_name(name), ignore=samples)

    def forget_saved_states(self) -> None:
        """As after an upgrade."""
        for path in self.home.glob(f"{Home(self.home).saved_states.name}*"):
            path.unlink()

    def start(self, *argv: str | Path) -> subprocess.Popen[bytes]:
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.Popen(argv, cwd=self.path, env=self.environment, **quiet)

    def run(self, *argv: str | Path, expect: int = 0) -> float:
        """The seconds that a command took."""
        began = time.perf_counter()
        status = self.start(*argv).wait()
        if status != expect:
            raise SystemExit(f"{argv} exited with {status}, not {expect}")
        return time.perf_counter() - began


def medians(contenders: Sequence[Callable[[], float]], rounds: int | None = None) -> list[float]:
    """Contenders take turns, so that a busy moment falls on all of them."""
    results = [[contender() for contender in contenders] for _ in range(rounds or ROUNDS)]
    return [median(column) for column in zip(*results, strict=True)]


@contextmanager
def one_core() -> Iterator[None]:
    """For contenders with one thread each, since shared cores differ in speed. Linux only."""
    if sys.platform != "linux":
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def footprint(host: psutil.Process) -> float:
    """In MB, the host's resident size and what each of its descendants does not share."""
    size = host.memory_info().rss
    for child in host.children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # A zombie too, which holds no memory.
            # Between vfork and exec, a child has the host's command line and shares its memory.
            if child.cmdline() != host.cmdline():
                size += child.memory_full_info().uss
    return size / 1e6
