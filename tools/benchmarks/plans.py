"""What a plan of 2,000 items adds to an iteration, over one of 10, in each format."""

import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import yaml

from tools.benchmarks.harness import TREADLE, Figure, Project, medians

SMALL, LARGE = 10, 2_000
ITERATIONS = 9
MAX_ITERATIONS = 10  # The exit code.
DETAIL = "A visitor sees the new total at once, and it is still there after a reload."
STEPS = ["Write a test that fails", "Make it pass", "Run the linter"]

Items = list[tuple[str, bool]]


def checklist(items: Items) -> str:
    return "".join(f"- [{'x' if done else ' '}] {title}\n  {DETAIL}\n" for title, done in items)


def ralphex(items: Items) -> str:
    return "".join(
        f"### Task {n}: {title}\n" + "".join(f"- [{'x' if done else ' '}] {s}\n" for s in STEPS)
        for n, (title, done) in enumerate(items)
    )


def prd(items: Items) -> str:
    stories = [
        {"id": f"US-{n}", "title": title, "description": DETAIL, "acceptanceCriteria": STEPS}
        | {"priority": n, "dependsOn": [f"US-{n - 1}"] if n else [], "passes": done}
        for n, (title, done) in enumerate(items)
    ]
    return json.dumps({"userStories": stories}, indent=2)


def ralphy(dump: Callable[[object], str], items: Items) -> str:
    tasks = [{"title": title, "completed": done, "description": DETAIL} for title, done in items]
    return dump({"tasks": tasks})


def bundle(items: Items) -> str:
    fixed = {"category": "feature", "steps": STEPS, "regression_notes": ""}
    listed = [fixed | {"description": title, "passes": done} for title, done in items]
    return json.dumps({"version": 1, "items": listed}, indent=2)


FORMATS = {
    "Markdown": ("PLAN.md", checklist),
    "ralphex": ("PLAN.md", ralphex),
    "prd.json": ("prd.json", prd),
    "ralphy JSON": ("tasks.json", partial(ralphy, json.dumps)),
    "ralphy YAML": ("tasks.yaml", partial(ralphy, partial(yaml.dump, Dumper=yaml.CSafeDumper))),
    "bundle": (".ralph/items.json", bundle),
}


def measure(scratch: Path) -> Iterator[Figure]:
    for label, (name, write) in FORMATS.items():
        small, large = medians(
            [
                partial(iteration, scratch, name, versions(scratch, write, size))
                for size in (SMALL, LARGE)
            ]
        )
        yield Figure(f"{label}, {LARGE:,} items over {SMALL}", large - small, "ms", at_most=50)


def versions(scratch: Path, write: Callable[[Items], str], size: int) -> Path:
    """A folder with the plan as each turn leaves it, so that the agent only copies a file."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for turn in range(ITERATIONS + 1):
        items = [(f"Show the total on page {n}", n < turn) for n in range(size)]
        (folder / str(turn)).write_text(write(items))
    return folder


def iteration(scratch: Path, name: str, plans: Path) -> float:
    """The milliseconds from one turn's end to the next, which leaves out starting up."""
    agent = (
        f'cat >/dev/null; cp "{plans}/$TREADLE_TURN" {name}; touch "../$TREADLE_TURN"; '
        'echo "<promise>NEXT</promise>"'
    )
    project = Project(scratch, {"agent.sh": agent})
    (project.path / ".ralph").mkdir()
    for other in ("plan", "prompt", "progress"):
        (project.path / f".ralph/{other}.md").write_text("Take one step.\n")
    (project.path / name).write_text((plans / "0").read_text())
    flags = ("--plan", name, "--agent-command", "sh agent.sh", "--max-iterations", str(ITERATIONS))
    project.run(TREADLE, "run", *flags, expect=MAX_ITERATIONS)
    first, last = ((project.path.parent / str(turn)).stat().st_mtime for turn in (1, ITERATIONS))
    return 1000 * (last - first) / (ITERATIONS - 1)
