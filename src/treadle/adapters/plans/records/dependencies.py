"""What each record waits for: those that it names, its children, and earlier parallel groups."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from treadle.adapters.plans.decoding import MAX_DEPTH
from treadle.adapters.plans.records.layout import Record
from treadle.adapters.plans.records.vocabulary import (
    BLOCKING,
    LOOKS_LIKE_NEEDS,
    NOTHING,
    PHASES,
    RELATING,
    plain,
)
from treadle.errors import TreadleError
from treadle.text.shorten import headline

MAX_NEEDS = 200_000  # In all. Groups multiply them, and each is stored in the log.

_TARGETS = ("dependsonid", "dependson", "id", "taskid", "storyid", "target")


class Dependencies:
    def __init__(self, keys: Mapping[Record, str]) -> None:
        self._keys = keys
        ids = [one.id for one in keys]
        times = Counter(ids)
        self._by_id = {
            own: key for own, key in zip(ids, keys.values(), strict=True) if times[own] == 1
        }
        self._with_subtasks = {r.id: k for r, k in keys.items() if "subtasks" in r.values}
        self._by_name: dict[str, str | None] | None = None
        self._needs: dict[str, dict[str, None]] = {key: {} for key in keys.values()}
        self._parents: dict[str, str] = {}
        self._count = 0

    def by_key(self) -> dict[str, tuple[str, ...]]:
        for one, key in self._keys.items():
            self._add_named(one, key)
        self._add_sections()
        self._add_families()
        self._add_groups()
        return {key: tuple(needs) for key, needs in self._needs.items()}

    def _add(self, key: str, needs: list[str]) -> None:
        self._needs[key].update(dict.fromkeys(needs))
        self._count += len(needs)
        if self._count > MAX_NEEDS:
            raise TreadleError(f"there are over {MAX_NEEDS:,} dependencies. Split the plan.")

    def _add_named(self, one: Record, key: str) -> None:
        for name, value in one.get("needs"):
            for kind, target in _links(one, name, value):
                if kind in BLOCKING:
                    self._add(key, self._resolve(target, key))
                elif kind == "parentchild" and (parent := self._find(target)):
                    self._parents[key] = parent
        for _, value in one.get("blocks"):
            for blocked in self._found(value):
                self._add(blocked, [key])
        for _, value in one.get("parent"):
            self._parents.update((key, parent) for parent in self._found(value))
        for name, value in one.get("other"):
            if LOOKS_LIKE_NEEDS.search(plain(name)):  # Such as "requires", which may be prose.
                self._add(key, [need for need in self._found(value) if need != key])

    def _found(self, value: Any) -> list[str]:
        values = value if isinstance(value, list) else [value]
        words = (str(word) for word in values if type(word) in (str, int, float))
        return [key for word in words if (key := self._find(word))]

    def _resolve(self, target: str, own: str) -> list[str]:
        """What names no record is kept as it is, for the loader to refuse."""
        if key := self._find(target):
            return [key]
        if "," in target:
            return [key for part in target.split(",") for key in self._resolve(part.strip(), own)]
        task, _, subtask = target.rpartition(".")
        if subtask.isdigit() and (key := self._with_subtasks.get(task)):
            return [key] * (key != own)
        return [] if plain(target) in NOTHING else [target]

    def _find(self, target: str) -> str | None:
        """By id or, failing that, by an id or title in any case that only one record has."""
        if target and target in self._by_id:
            return self._by_id[target]
        if self._by_name is None:
            self._by_name = {}
            for one, key in self._keys.items():
                for name in _names(one):
                    self._by_name[name] = None if name in self._by_name else key
        return self._by_name.get(target.strip().casefold())

    def _add_sections(self) -> None:
        members: dict[Record, list[str]] = {}
        for one, key in self._keys.items():
            section = one.section
            while section:
                members.setdefault(section, []).append(key)
                section = section.section
        by_name = {name: keys for section, keys in members.items() for name in _names(section)}
        for section, keys in members.items():
            for name, value in section.get("needs"):
                for _, target in _links(section, name, value):
                    for key in keys:
                        self._add(key, by_name.get(target.casefold()) or self._resolve(target, key))

    def _add_families(self) -> None:
        """An epic follows its children, and what holds it up from outside holds them up."""
        named = {key: list(self._needs[key]) for key in self._parents.values()}
        for child, parent in self._parents.items():
            for ancestor in self._ancestors(child):
                outside = [one for one in named[ancestor] if ancestor not in self._ancestors(one)]
                self._add(child, outside)
            if parent not in self._needs[child]:
                self._add(parent, [child])

    def _ancestors(self, key: str) -> dict[str, None]:
        found: dict[str, None] = {}
        while (key := self._parents.get(key, "")) and key not in found:
            if len(found) == MAX_DEPTH:
                raise TreadleError("the epics are nested too deeply. Flatten them.")
            found[key] = None
        return found

    def _add_groups(self) -> None:
        """Groups run in turn, the lowest number first. A record in none runs alone."""
        groups: dict[str, list[str]] = {}
        stages: list[str | None] = []  # The key of a record in no group, or None for a group.
        for one, key in self._keys.items():
            if (group := one.word("group")) in ("", "0"):
                stages.append(key)
                continue
            stages += [None] * (group not in groups)
            groups.setdefault(group, []).append(key)
        if not groups:
            return
        numbers = all(map(str.isdecimal, groups))
        order = iter(sorted(groups, key=lambda n: (len(n), n)) if numbers else groups)
        # All since the last group are named, so that a record put in between drops no dependency.
        earlier: list[str] = []
        for alone in stages:
            keys = [alone] if alone else groups[next(order)]
            for key in keys:
                self._add(key, earlier)
            earlier = [*earlier, alone] if alone else keys


def stages_by_phase(
    keys: Mapping[Record, str], needs: Mapping[str, tuple[str, ...]]
) -> dict[str, int]:
    """Phases come in the file's order, unless it says what one needs of another."""
    phases: dict[Record | None, int] = {}
    stages = {key: phases.setdefault(_phase_of(one), len(phases)) for one, key in keys.items()}
    crosses = (stages.get(need, own) != own for key, own in stages.items() for need in needs[key])
    return {} if any(crosses) else stages


def _phase_of(one: Record) -> Record | None:
    section = one.section
    while section and plain(section.place.rpartition("[")[0].rpartition(".")[2]) not in PHASES:
        section = section.section
    return section


def _names(one: Record) -> set[str]:
    return {str(value).strip().casefold() for _, value in (*one.get("id"), *one.get("title"))}


def _links(one: Record, name: str, value: Any) -> Iterator[tuple[str, str]]:
    """The kind and the target of each dependency."""
    for link in value if isinstance(value, list) else [value]:
        kind = "blocks"
        if isinstance(link, dict):
            fields = {plain(key): word for key, word in link.items()}
            kind = plain(str(fields.get("type") or fields.get("dependencytype") or kind))
            if kind not in BLOCKING and kind not in RELATING and kind != "parentchild":
                one.note_doubt(
                    name,
                    f'it is not clear whether the type "{headline(kind, 40)}" holds work up. '
                    'Write "blocks" or "related".',
                )
            link = next((fields[key] for key in _TARGETS if key in fields), None)
        if type(link) not in (str, int, float):
            one.note_doubt(name, "expected the ids of other items. Correct it.")
        else:
            yield kind, str(link).strip()
