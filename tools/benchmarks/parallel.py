"""Plans of several shapes with 8 workers, each beside its floor, and one beside ralph-tui."""

import json
import os
import random
import resource
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.rig.fixture import UNSHARE
from tools.benchmarks import harness
from tools.benchmarks.harness import TREADLE, Figure, Project, npm_peer

WORKERS = 8
SEED = 1
BRANCH = "treadle/plan"

# ralph-tui has no plugin for a plain command. Its plugin for Kiro reads plain text, and asks only
# for a version. Each item leaves its times in the stamps of two files.
AGENT = """#!/bin/sh
[ "$1" = -V ] && exec echo 1.0.0
prompt=$(cat)
item=${{TREADLE_PLAN_ITEM:-$(echo "$prompt" | sed -n 's/^## Your Task: \\([^ ]*\\).*/\\1/p')}}
notes={notes}
echo >>"$notes/began/$item"
read -r seconds need <"$notes/items/$item"
[ -z "$need" ] || [ -e "made-$need" ] || echo >"$notes/too-early/$item"
sleep "$seconds"
echo "$item" >"made-$item"
echo >"$notes/ended/$item"
echo "<promise>COMPLETE</promise>"
"""


@dataclass(frozen=True)
class Item:
    id: str
    seconds: float
    need: str


@dataclass(frozen=True)
class Shape:
    chains: int
    depth: int
    seconds: tuple[float, float]
    """The least and the most that an item takes."""
    check_seconds: int = 0
    goal: float | None = None
    has_peer: bool = False

    def draw(self) -> list[list[Item]]:
        dice = random.Random(SEED)

        def item(chain: int, step: int) -> Item:
            seconds = round(dice.uniform(*self.seconds), 2)
            return Item(f"C{chain}-{step}", seconds, f"C{chain}-{step - 1}" if step else "")

        return [[item(chain, step) for step in range(self.depth)] for chain in range(self.chains)]

    def floor(self) -> float:
        """The longest chain, or an even share of all, with a check for each item and one first."""
        chains = [sum(item.seconds + self.check_seconds for item in one) for one in self.draw()]
        return self.check_seconds + max(*chains, sum(chains) / WORKERS)


SHAPES = {
    "chains": Shape(8, 3, (1, 15), goal=1.12, has_peer=True),
    "slow-check": Shape(8, 3, (1, 15), check_seconds=3, goal=1.3),
    "wide": Shape(48, 1, (1, 5)),
    "deep": Shape(1, 24, (0.5, 1.5)),
    "many": Shape(100, 5, (0.2, 1)),
}


def measure(scratch: Path) -> Iterator[Figure]:
    for name in harness.chosen_cases(SHAPES, "shape"):
        yield from measure_shape(scratch, name, SHAPES[name])


def measure_shape(scratch: Path, name: str, shape: Shape) -> Iterator[Figure]:
    floor, run = shape.floor(), Run(scratch, shape)
    yield Figure(f"{name}: the floor for {len(run.items)} items", floor, "s")
    before = cpu_seconds()
    ours = run.treadle()
    yield Figure("  treadle", ours, "s")
    yield Figure("  over the floor", ours / floor, "times", at_most=shape.goal)
    yield Figure("  CPU time for each item", 1000 * (cpu_seconds() - before) / len(run.items), "ms")
    yield Figure("  check runs", len((run.notes / "checks").read_text()), "")
    if shape.chains <= WORKERS:  # Otherwise an item also waits for a worker.
        yield Figure("  from an agent's end to the next one's start", run.median_gap(), "ms")
    yield Figure("  items begun without what they need", run.too_early(), "", at_most=0)
    if shape.has_peer:
        run = Run(scratch, shape)
        theirs = run.ralph_tui()
        yield Figure("  ralph-tui, with no check", theirs, "s")
        yield Figure("  over the floor", theirs / floor, "times")
        yield Figure("  items begun without what they need", run.too_early(), "")
        share = (ours - floor) / (theirs - floor)
        yield Figure("  treadle's overhead over ralph-tui's", share, "times", at_most=0.5)


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Run:
    """A new repository with the plan, for either program to run once."""

    def __init__(self, scratch: Path, shape: Shape) -> None:
        self.shape, self.items = shape, [item for chain in shape.draw() for item in chain]
        stories = [
            {"id": item.id, "title": f"Make {item.id}", "priority": 1, "passes": False}
            | {"dependsOn": [item.need] if item.need else []}
            for item in self.items
        ]
        plan = json.dumps({"name": "Benchmark", "userStories": stories}, indent=2)
        self.project = Project(scratch, {"prd.json": f"{plan}\n", ".gitignore": ".ralph-tui/\n"})
        self.notes = self.project.path.with_name("notes")
        for folder in ("items", "began", "ended", "too-early"):
            (self.notes / folder).mkdir(parents=True)
        for item in self.items:
            (self.notes / "items" / item.id).write_text(f"{item.seconds} {item.need}\n")
        self.agent = self.notes / "kiro-cli"
        self.agent.write_text(AGENT.format(notes=shlex.quote(str(self.notes))))
        self.agent.chmod(0o755)

    def treadle(self) -> float:
        check = f"echo >>{shlex.quote(str(self.notes / 'checks'))}"
        if self.shape.check_seconds:
            check += f"; sleep {self.shape.check_seconds}"
        seconds = self.project.run(
            *(TREADLE, "run", "--plan=prd.json", "--name=plan", f"--parallel={WORKERS}"),
            *("--agent-command", shlex.quote(str(self.agent)), "--check", check),
            *(f"--max-{limit}={2 * len(self.items)}" for limit in ("iterations", "turns")),
        )
        self.require_work(BRANCH)
        return seconds

    def ralph_tui(self) -> float:
        """With no network and none of the user's settings, and without its pause after a turn."""
        modules = npm_peer("ralph-tui@0.11.0", "bun@1.5.0")
        bun = next(modules.glob("@oven/*/bin/bun"))
        self.project.home.mkdir()
        identity = "[user]\nname = Benchmark\nemail = benchmark@localhost\n"
        (self.project.home / ".gitconfig").write_text(identity)
        (self.project.path / ".ralph-tui").mkdir()
        (self.project.path / ".ralph-tui/config.toml").write_text("autoCommit = true\n")
        path = os.pathsep.join([str(self.notes), os.defpath])
        self.project.environment = {"HOME": str(self.project.home), "PATH": path}
        seconds = self.project.run(
            *(*UNSHARE, bun, modules / "ralph-tui/dist/cli.js", "run", "--prd", "prd.json"),
            *("--agent", "kiro", "--parallel", str(WORKERS), "--target-branch", BRANCH),
            *("--delay", "0", "--headless", "--no-setup", "--no-notify"),
        )
        self.require_work(BRANCH)
        return seconds

    def require_work(self, branch: str) -> None:
        """Each item ran once, and its file is on the branch."""
        listing = "git", "ls-tree", "--name-only", branch
        files = subprocess.check_output(listing, cwd=self.project.path, text=True).split()
        for item in self.items:
            assert f"made-{item.id}" in files, item
            assert (self.notes / "began" / item.id).read_text() == "\n", item

    def too_early(self) -> int:
        return len([*(self.notes / "too-early").iterdir()])

    def median_gap(self) -> float:
        def when(what: str, item: str) -> float:
            return (self.notes / what / item).stat().st_mtime

        followers = (item for item in self.items if item.need)
        return 1000 * median(when("began", one.id) - when("ended", one.need) for one in followers)
