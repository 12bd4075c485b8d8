"""The `.ralph/` bundle of pi-ralph-loop: reading its four files, and the task of writing them."""

import hashlib
import os
import posixpath
from pathlib import Path
from typing import Annotated

import msgspec

from treadle.actors.plans import BundleState, BundleTerms, Plan, PlanItem, PlanSnapshot
from treadle.actors.track.prompts import as_quote
from treadle.adapters.plans.decoding import conform, decode_json
from treadle.adapters.plans.items import ItemKeys, Words, check_item_count, gates_of, in_file
from treadle.errors import TreadleError
from treadle.files import read_text
from treadle.text.redaction import strip_controls
from treadle.text.shorten import headline

PROMPT, ITEMS, PROGRESS = ".ralph/prompt.md", ".ralph/items.json", ".ralph/progress.md"
FILES = (".ralph/plan.md", ITEMS, PROMPT, PROGRESS)

MAX_BYTES = 100_000_000  # Of a file that is hashed at every claim: a fraction of a second's work.

RETIRED = {
    "commit_policy": 'Use "require_commit" instead.',
    "git_root": "Remove it, and run from the folder that holds .ralph/.",
}


class BundleItem(msgspec.Struct):
    category: Words
    description: Words
    steps: Annotated[tuple[Words, ...], msgspec.Meta(min_length=1)]
    passes: bool
    regression_notes: str


class Gate(msgspec.Struct):
    name: Words
    command: Words


class RuntimeContract(msgspec.Struct):
    verification_gates: tuple[Gate, ...] = ()
    source_docs: tuple[Words, ...] = ()
    require_progress_append: bool = False
    require_commit: bool = False
    require_clean_source_docs: bool = False
    require_one_item_per_iteration: bool = False
    """The rule holds whatever this says."""
    commit_policy: object = msgspec.UNSET
    git_root: object = msgspec.UNSET


class Manifest(msgspec.Struct):
    version: float
    items: Annotated[list[BundleItem], msgspec.Meta(min_length=1)]
    runtime_contract: RuntimeContract = msgspec.field(default_factory=RuntimeContract)


def is_bundle_prompt(task: str) -> bool:
    typed = task.strip().replace("\\", "/")
    return typed.startswith("@") and posixpath.normpath(typed[1:]) == PROMPT


def load_bundle(folder: Path) -> Plan:
    root = folder.resolve()
    manifest = read_manifest(root)
    contract = manifest.runtime_contract
    bundle = BundleTerms(
        require_progress=contract.require_progress_append,
        require_commit=contract.require_commit,
        source_docs=tuple(dict.fromkeys(contract.source_docs)),
        protect_source_docs=contract.require_clean_source_docs,
    )
    with in_file(ITEMS):
        for name in bundle.source_docs:
            source_doc(root, name)
        gates = gates_of((gate.name, gate.command) for gate in contract.verification_gates)
    return Plan(ITEMS, items_of(manifest), 'set its "passes" to true', bundle, gates)


def read_bundle(
    contract: BundleTerms, folder: Path, head: str | None, progress_size: int
) -> PlanSnapshot:
    """The contract in the file must still be well formed, but only the recorded one applies."""
    root = folder.resolve()
    items = items_of(read_manifest(root))
    progress = contents(root / PROGRESS)
    documents = tuple(
        (name, sha256(contents(source_doc(root, name)))) for name in contract.source_docs
    )
    bundle_state = BundleState(head, len(progress), sha256(progress), documents)
    return PlanSnapshot(items, bundle_state, sha256(progress[:progress_size]))


def read_manifest(root: Path) -> Manifest:
    for name in FILES:
        if os.path.islink(root / name):  # noqa: PTH114  (Path's raises.)
            raise TreadleError(f"{name} is a symbolic link. Put the file itself there.")
        require_file(root, name, name, f"A bundle needs all of {', '.join(FILES)}.")
    text = read_text(root / ITEMS)
    with in_file(ITEMS):
        manifest = conform(decode_json(text), Manifest)
        if manifest.version != 1:
            raise TreadleError(f"version: {manifest.version:g} is unknown. Set it to 1.")
        for key, fix in RETIRED.items():
            if getattr(manifest.runtime_contract, key) is not msgspec.UNSET:
                raise TreadleError(f"runtime_contract.{key} is retired. {fix}")
        check_item_count(len(manifest.items))
    return manifest


def items_of(manifest: Manifest) -> tuple[PlanItem, ...]:
    """A key covers all that is immutable, so any change to an item makes it go missing."""
    key = ItemKeys()
    return tuple(
        PlanItem(
            key(repr((item.category, item.description, item.steps))),
            strip_controls(item.description),
            done=item.passes,
            id=str(number),
        )
        for number, item in enumerate(manifest.items, 1)
    )


def source_doc(root: Path, name: str) -> Path:
    what = f"the source document {name!r}"
    if "\0" in name or not Path(os.path.normpath(root / name)).is_relative_to(root):
        raise TreadleError(f"{what} is outside {root}. Copy it inside.")
    return require_file(root, name, what, "Put it there.")


def require_file(root: Path, name: str, what: str, if_missing: str) -> Path:
    path = Path(os.path.realpath(root / name))
    if not path.is_relative_to(root):
        raise TreadleError(f"{what} leads outside {root}. Copy it inside.")
    if not os.access(path, os.F_OK):
        raise TreadleError(f"{what} is missing from {root}. {if_missing}")
    if not path.is_file() or not os.access(path, os.R_OK):
        raise TreadleError(f"{what} is not a readable, regular file. Make it one.")
    if path.stat().st_size > MAX_BYTES:
        raise TreadleError(f"{what} has over {MAX_BYTES:,} bytes. Shorten it.")
    return path


def contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise TreadleError(f"cannot read {path}: {error.strerror}. Check the path.") from error


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


PLANNING_TASK = """\
Plan: {title}

Write a plan for the goal below, as four files in .ralph/. Do not begin the work, change no file
outside .ralph/, and make no commit. Study the code first, and any document that the goal names.

## The goal

{goal}

## How the plan will be used

Treadle will run it with nobody present. Each iteration is a fresh session that is given prompt.md
and finishes one item. Treadle then runs the gates itself. It rejects the work if a gate that passed
before now fails, if an item was reworded, added or removed, or if more than one was ticked. The run
is complete when every item and every gate passes.

If the goal is too unclear to plan, or nothing on this machine could show that it has been reached,
write nothing: ask your question and claim BLOCKED.

## .ralph/plan.md

The title "Execution Plan: " and the goal in a few words. Then these sections: Source Inputs,
Objective, Scope In, Scope Out, Constraints, Prioritization Strategy, Completion Definition. Sum up
the documents that you drew on. Do not paste them.

## .ralph/items.json

    {{
      "version": 1,
      "runtime_contract": {{
        "verification_gates": [{{"name": "tests", "command": "the project's test command"}}],
        "require_progress_append": true,
        "require_one_item_per_iteration": true,
        "require_commit": true,
        "source_docs": []
      }},
      "items": [
        {{
          "category": "feature",
          "description": "One outcome that can be observed",
          "steps": ["How to see that it holds"],
          "passes": false,
          "regression_notes": ""
        }}
      ]
    }}

- An item is the size of one commit, and leaves the gates no worse than it found them.
- Every item begins with "passes" false and no notes. Leave out what is done already.
- A gate is a real command of this project that ends by itself, and fails when the work is wrong: no
  server, no watcher, no "|| true". Its program must be installed now. Give at least one if you can.
- Set "require_commit" to false only if the work changes no file.
- If the goal asks that documents stay untouched, list them in "source_docs" and add
  "require_clean_source_docs": true.

## .ralph/progress.md

Empty.

## .ralph/prompt.md

Rules for a session that knows nothing else. They must tell it to:

- read plan.md, items.json, progress.md and the git history, then choose one unfinished item;
- settle any doubt with a cautious assumption that can be undone, and record it, without asking;
- follow the item's steps, run the gates, and weaken no gate or test;
- edit only "passes" and "regression_notes", and set an item that has regressed back to false;
- append to progress.md the item, the reasoning, the files changed, the results of the gates and
  notes for the next session, and then commit;
- count as a blocker only missing credentials, accounts, paid services, hardware, rights or tools,
  or the need to destroy something. It then tries a local stand-in that meets the steps, or else
  records the blocker and takes another item. It never ticks an item that it could not verify;
- stop after one item, with one tag alone on the last line: <promise>NEXT</promise> while items
  remain, <promise>COMPLETE</promise> when all pass, <promise>WAIT</promise> in place of polling,
  or <promise>BLOCKED</promise>, after a question, when every remaining item is blocked."""


def planning_task(goal: str) -> str:
    return PLANNING_TASK.format(title=headline(goal), goal=as_quote(goal))
