"""Reading a plan: once to record its contract, and again at each claim.

A new format is a file with a `read`, and a line in `BY_SUFFIX`.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from treadle.actors.plans import BundleState, Plan, PlanItem, PlanSnapshot
from treadle.actors.schedule import in_stages_of_needs
from treadle.adapters.plans import bundle
from treadle.adapters.plans.archives import archived_copies
from treadle.adapters.plans.decoding import decode_json, decode_json_lines, decode_yaml
from treadle.adapters.plans.items import (
    Contents,
    check_cycles,
    check_dependencies,
    check_item_count,
    digest,
    in_file,
    numbered,
    reworded,
)
from treadle.errors import TreadleError
from treadle.files import read_text
from treadle.text.redaction import Redactor, strip_controls
from treadle.text.shorten import clip

BY_SUFFIX = {
    ".md": "markdown",
}
"""Formats whose `read` takes text. A file with an unknown suffix is Markdown."""

DECODERS = {
    ".json": decode_json,
    ".jsonl": decode_json_lines,
    ".ndjson": decode_json_lines,
    ".yaml": decode_yaml,
    ".yml": decode_yaml,
}
"""Syntaxes of records. Whatever they decode to goes to the one reader of records."""

READER = 2  # See `Plan.reader`.

MAX_RULES = 8_000  # Characters. They go into every prompt.

MAX_ERROR = 1_000  # Characters. An error may quote the file, and goes into the log and a prompt.

redact = Redactor({})


def parse(text: str, suffix: str, agreed: Sequence[PlanItem] = ()) -> Contents:
    decode = DECODERS.get(suffix)
    if decode is None:
        return read_as(BY_SUFFIX.get(suffix, "markdown"), strip_controls(text), agreed)
    return read_records(decode(text))


def read_records(document: object) -> Contents:
    contents = read_as("records", document)
    items = tuple(reworded(item, strip_controls) for item in contents.items)
    return contents._replace(items=items, rules=strip_controls(contents.rules))


def read_as(name: str, *source: object) -> Contents:
    contents: Contents = import_module(f"treadle.adapters.plans.{name}").read(*source)
    check_item_count(len(contents.items))
    items = in_stages_of_needs(numbered(contents.items))
    return contents._replace(items=items, rules=clip(contents.rules, MAX_RULES))


def load_plan(typed: str, folder: Path, root: Path) -> Plan:
    folder = folder.resolve()
    given = folder / os.path.expanduser(typed)  # noqa: PTH111  (Path's raises.)
    if Path(os.path.normpath(given)) in (folder / bundle.ITEMS, (folder / bundle.ITEMS).parent):
        return bundle.load_bundle(folder)
    path = Path(os.path.realpath(given))
    if not path.is_relative_to(root.resolve()):
        raise TreadleError(
            f"the plan {path} is outside {root}, where the agent works. Move it inside."
        )
    name = os.path.relpath(path, folder)
    items, how_to_tick, gates, rules, doubt, _ = read_contents(path, name)
    with in_file(name):
        if doubt:
            raise TreadleError(doubt)
        if not items:
            raise TreadleError('there are no items. Add one: in Markdown, "- [ ] Do this".')
        check_dependencies(items)
    return Plan(name, items, how_to_tick, gates=gates, rules=rules, reader=READER)


def read_plan(plan: Plan, folder: Path, head: str | None, progress_size: int) -> PlanSnapshot:
    """The plan as the agent has left it. What is wrong with it is told in `error`."""
    try:
        if plan.bundle:
            return bundle.read_bundle(plan.bundle, folder, head, progress_size)
        moved = None if os.path.lexists(folder / plan.path) else find_moved(plan, folder)
        return moved or read_file(plan, folder)
    except (TreadleError, OSError) as error:
        bundle_state = BundleState(head) if plan.bundle else None
        return PlanSnapshot(bundle_state=bundle_state, error=clip(redact(str(error)), MAX_ERROR))


def find_moved(plan: Plan, folder: Path) -> PlanSnapshot | None:
    """An archive may hold older plans of the same name, so most of the items must be there."""
    wanted = {(item.key, item.title) for item in plan.items}
    best, most = None, len(wanted) // 2
    for path in archived_copies(plan.path, folder):
        with suppress(TreadleError):
            found = read_file(replace(plan, path=path), folder)
            if (kept := sum((item.key, item.title) in wanted for item in found.items)) > most:
                best, most = replace(found, path=path), kept
    return best


def read_file(plan: Plan, folder: Path) -> PlanSnapshot:
    path = Path(os.path.normpath(folder.resolve() / plan.path))
    if os.path.realpath(path) != str(path):
        raise TreadleError(f"{plan.path} has become a symbolic link. Put the file back.")
    items, _, _, rules, *_ = read_contents(path, plan.path, plan.items)
    known = {item.key for item in plan.items}
    with in_file(plan.path):
        check_cycles([item for item in items if item.key not in known])
    items = tuple(item if item.key in known else added(item, known) for item in items)
    return PlanSnapshot(items, rules=rules, reader=READER)


def added(item: PlanItem, known: set[str]) -> PlanItem:
    """An agent's words are outside text. So are its ids, which masking could make alike."""
    key, *needs = (key if key in known else added_key(key) for key in (item.key, *item.needs))
    return replace(reworded(item, redact), key=key, needs=tuple(needs))


def added_key(key: str) -> str:
    return f"+{digest(key)}"


def read_contents(path: Path, name: str, agreed: Sequence[PlanItem] = ()) -> Contents:
    if os.access(path, os.F_OK) and not path.is_file():  # Opening a pipe would wait for ever.
        raise TreadleError(f"{name} is not a regular file. A plan must be one.")
    text = read_text(path)
    with in_file(name):
        return parse(text, path.suffix.lower(), agreed)
