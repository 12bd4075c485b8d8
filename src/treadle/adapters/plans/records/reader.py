"""Making plan items of records.

Stored contracts are matched against this reading by key, title and detail. So those stay as they
were first released for the two layouts that were: `userStories`, and `tasks` with `completed`.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from treadle.actors.plans import PlanItem
from treadle.adapters.plans.decoding import MAX_DEPTH
from treadle.adapters.plans.items import Contents, ItemKeys
from treadle.adapters.plans.records import vocabulary
from treadle.adapters.plans.records.dependencies import Dependencies, stages_by_phase
from treadle.adapters.plans.records.edits import Field
from treadle.adapters.plans.records.layout import Layout, Record, find_records
from treadle.adapters.plans.records.vocabulary import Role, Status, plain, role_of, status_of
from treadle.errors import TreadleError
from treadle.text.shorten import headline

LAST = sys.float_info.max  # The log is JSON, which has no infinity.

EMPTY: tuple[object, ...] = (None, "", [], {})

_OPTIONAL_IF: tuple[tuple[Role, Status], ...] = (
    ("optional", Status.DONE),
    ("required", Status.OPEN),
)
_LEVEL = re.compile(r"[pP]?(-?\d{1,15}(?:\.\d+)?)(?:\W+[^\W\d].*)?")  # 2, P0, or "P1 - High".


def read(document: object) -> Contents:
    layout = find_records(document)
    reader = RecordReader(layout)
    rules = (
        (name, one) for name, one in layout.around.items() if vocabulary.RULES.search(plain(name))
    )
    items = reader.items()
    doubt = layout.doubt or next((one.doubt for one in layout.records if one.doubt), "")
    return Contents(items, reader.how_to_tick(), rules="\n".join(labelled(rules)), doubt=doubt)


def fields_to_tick(document: object, places: Iterable[int]) -> list[Field]:
    """What to set so that the items at these places are done."""
    layout = find_records(document)
    reader = RecordReader(layout)
    return [field for place in places for field in reader.fields_to_tick(layout.records[place])]


class RecordReader:
    def __init__(self, layout: Layout) -> None:
        self._records = layout.records
        names = dict.fromkeys(name for one in layout.records for name in one.values)
        marks = sorted((name for name in names if role_of(name)[0] == "done"), key=role_of)
        self._is_prd = layout.name == "userStories"
        self._tick = marks[0] if marks else "passes" if self._is_prd else "completed"
        self._is_ralphy = (layout.name, self._tick) == ("tasks", "completed")
        self._done_words: dict[str, str] = {}
        self._doubt_lookalikes(names)

    def items(self) -> tuple[PlanItem, ...]:
        wordings = {one: self._wording(one) for one in self._records}
        keys = self._keys(wordings)
        needs, unranked = Dependencies(keys).by_key(), self._unranked()
        stages = stages_by_phase(keys, needs)
        items = []
        for one, (title, detail, used) in wordings.items():
            status, priority, key = status_in(one), priority_in(one), keys[one]
            items.append(
                PlanItem(
                    key,
                    title,
                    detail,
                    priority=unranked if priority is None else priority,
                    needs=needs[key],
                    done=status is Status.DONE,
                    steps=tuple(steps_in(one, used)),
                    context="\n".join(context_of(one, used)),
                    optional=status is Status.DROPPED or is_optional(one),
                    id=one.id,
                    stage=stages.get(key, 0),
                )
            )
        return tuple(items)

    def how_to_tick(self) -> str:
        word = self._done_word(self._tick)
        return f'set its "{self._tick}" to ' + (f'"{word}"' if word else "true")

    def fields_to_tick(self, one: Record) -> Iterator[Field]:
        """Its open subtasks are finished with it, as the steps of a section in Markdown are."""
        yield self._tick_of(one)
        for _, value in one.get("steps"):
            for step in value if isinstance(value, list) else [value]:
                subtask = Record(one.place, step) if isinstance(step, dict) else None
                if subtask and subtask.get("done") and status_in(subtask) is Status.OPEN:
                    yield self._tick_of(subtask)

    def _tick_of(self, one: Record) -> Field:
        """In the key that decides for this record, and with a value of the kind that it has."""
        name, old = next(iter(one.get("done")), (self._tick, None))
        if isinstance(old, int):
            return Field(one.row, name, True if old is False else 1)
        opposite = vocabulary.OPPOSITES.get(plain(str(old)))
        return Field(one.row, name, opposite or self._done_word(name) or True)

    def _done_word(self, name: str) -> str:
        """The file's own word for done under this key. It is empty if `true` will do."""
        if name not in self._done_words:
            values = [one.values.get(name) for one in self._records]
            words = Counter(one for one in values if isinstance(one, str) and status_of(one))
            found = [word for word, _ in words.most_common() if status_of(word) is Status.DONE]
            if plain(name) in ("status", "state"):
                found += [*(vocabulary.DONE_WORD_FOR.get(plain(w), "") for w in words), "done"]
            self._done_words[name] = next(filter(None, found), "")
        return self._done_words[name]

    def _wording(self, one: Record) -> tuple[str, str, list[str]]:
        """The title, the detail, and the names of the keys that they are made of."""
        texts = [(name, value) for name, value in one.get("detail") if isinstance(value, str)]
        titles = [pair for pair in one.get("title") if not isinstance(pair[1], list | dict)]
        name, title = (titles or texts or [("", "")])[0]
        title, used = str(title).strip(), [name]
        if not title:
            raise TreadleError(f'{one.place}: this item has no "title" or "description". Add one.')
        parts = []
        for name, text in texts:
            if name == "description" and titles:
                parts.append(text)
            elif name in used or self._is_prd or self._is_ralphy:
                continue
            else:
                parts.append(f"{name}: {text}")
            used.append(name)
        detail = "\n".join(parts)
        if self._is_prd:
            criteria = one.values.get("acceptanceCriteria")
            if isinstance(criteria, list) and all(isinstance(line, str) for line in criteria):
                detail = "\n- ".join([detail, *criteria])
                used.append("acceptanceCriteria")
            if own := one.id:
                title = f"{own}: {title}"
                used.append(one.get("id")[0][0])
        return title, detail.strip(), used

    def _keys(self, wordings: dict[Record, tuple[str, str, list[str]]]) -> dict[Record, str]:
        keys, by_wording, seen = {}, ItemKeys(), set()
        for one, (title, detail, _) in wordings.items():
            own = "" if self._is_ralphy else one.id
            if own in seen:
                raise one.fault(
                    one.get("id")[0][0],
                    f'an earlier item has the id "{headline(own)}" too. Give each its own.',
                )
            keys[one] = own or by_wording(f"{title}\n{detail}")
            seen.add(keys[one])
        return keys

    def _unranked(self) -> float:
        """Where priorities are words, none means medium. Where they are numbers, it comes last."""
        given = [value for one in self._records for _, value in one.inherited("priority")[:1]]
        if any(isinstance(one, str) and plain(one) in vocabulary.PRIORITIES for one in given):
            return vocabulary.MEDIUM
        return LAST if given or self._is_prd else 0

    def _doubt_lookalikes(self, names: Iterable[str]) -> None:
        """An unknown key may be all that says what is done, or what comes first."""
        roles = {role_of(name)[0] for name in names}
        unknown = [name for name in names if role_of(name)[0] == "other"]
        for role, looks_like, understand in (
            ("done", vocabulary.LOOKS_LIKE_DONE, status_of),
            ("priority", vocabulary.LOOKS_LIKE_PRIORITY, level_of),
        ):
            suspects = [name for name in unknown if looks_like.search(plain(name))]
            for name, one in product(suspects, self._records) if role not in roles else ():
                if understand(one.values.get(name)) is not None:
                    fix = "Rename it, or add that key."
                    one.note_doubt(name, f'it is not clear whether this means "{role}". {fix}')


def status_in(one: Record) -> Status:
    """The preferred key decides. Another may lag behind it, as agents tick only the one."""
    marks = one.inherited("done")
    if not marks:
        return Status.OPEN
    (name, value), *others = marks
    status = status_of(value)
    if status is None:
        one.note_doubt(
            name,
            f'it is not clear whether "{headline(str(value), 40)}" means done. '
            'Write true or false, or "done", "pending" or "cancelled".',
        )
        return Status.OPEN
    for other, word in others if status is Status.OPEN else ():
        if status_of(word) is Status.DONE:
            one.note_doubt(name, f'this says not done, and "{other}" says done. Make them agree.')
        if status_of(word) is Status.DROPPED:
            return Status.DROPPED
    return status


def is_optional(one: Record) -> bool:
    for role, answer in _OPTIONAL_IF:
        for _, value in one.inherited(role):
            if status_of(value) is answer:
                return True
    return one.values.get("issue_type") in vocabulary.NOT_WORK


def priority_in(one: Record) -> float | None:
    for name, value in one.inherited("priority"):
        if (level := level_of(value)) is None and plain(str(value)) not in vocabulary.NOTHING:
            one.note_doubt(
                name,
                f'"{headline(str(value), 40)}" is not a known priority. '
                'Write a number, "P1", or "high", "medium" or "low".',
            )
        return level
    return None


def level_of(value: Any) -> float | None:
    if type(value) in (int, float):
        return float(max(-LAST, min(value, LAST)))
    if not isinstance(value, str):
        return None
    number = _LEVEL.fullmatch(value.strip())
    return float(number[1]) if number else vocabulary.PRIORITIES.get(plain(value))


def steps_in(one: Record, used: list[str]) -> Iterator[str]:
    """Of a subtask, only the title is binding: tools keep their notes in the rest."""
    for name, value in one.get("steps"):
        if name in used:
            continue
        for step in value if isinstance(value, list) else [value]:
            if isinstance(step, dict):
                subtask = Record(one.place, step)
                if any(status_of(word) is Status.DROPPED for _, word in subtask.get("done")):
                    continue
                words = subtask.get("title") or subtask.get("detail")
                step = words[0][1] if words else None
            if step not in EMPTY:
                yield as_text(step)


def context_of(one: Record, used: list[str]) -> Iterator[str]:
    """All else that the record says. The agent is told it, and may change it."""
    if one.section:
        about = (*one.section.get("title")[:1], *one.section.get("detail")[:1])
        yield from (f"Part of: {as_text(text)}" for _, text in about[:1])
        yield from (as_text(text) for _, text in about[1:])
    rest = [
        (name, value)
        for name, value in one.values.items()
        if name not in used and is_told(name, value)
    ]
    yield from labelled(rest)


def is_told(name: str, value: object) -> bool:
    role = role_of(name)[0]
    if role == "steps":
        return any(
            isinstance(step, dict) for step in (value if isinstance(value, list) else [value])
        )
    return role in ("id", "title", "detail", "other")


def labelled(pairs: Iterable[tuple[str, Any]], depth: int = 0) -> Iterator[str]:
    for name, value in pairs:
        if value not in EMPTY and role_of(name)[0] != "bookkeeping":
            below = isinstance(value, list | dict)
            text = as_text(value, depth + 1)
            yield f"{name}:\n  " + text.replace("\n", "\n  ") if below else f"{name}: {text}"


def as_text(value: object, depth: int = 0) -> str:
    if depth > MAX_DEPTH:
        raise TreadleError("a value is nested too deeply. Flatten it.")
    if isinstance(value, dict):
        return "\n".join(labelled(value.items(), depth))
    if isinstance(value, list):
        return "\n".join("- " + as_text(one, depth + 1).replace("\n", "\n  ") for one in value)
    return str(value).lower() if isinstance(value, bool) else str(value).strip()
