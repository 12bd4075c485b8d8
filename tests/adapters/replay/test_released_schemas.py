"""Today's schemas accept all that a release could store or be sent, and promise all that it did.

A schema is flattened into facts about paths, so the names of classes are free to change.
"""

import json
from copy import deepcopy
from typing import NamedTuple

import pytest

from tools.generate import SCHEMAS, schema
from treadle.engine.log.upcasts import UPCASTS, Upcast

WIDER = {"integer": "number"}


class Fact(NamedTuple):
    tags: tuple[str, ...]
    """The member of each tagged union on the way. An event's type comes first."""
    path: str
    claim: str
    value: str = ""

    def __str__(self):
        return " ".join(filter(None, ("/".join(self.tags), self.path, self.claim, self.value)))


def facts(root, whole=()):
    """The structs named in `whole` are written with every field, so their defaults are unused."""

    def visit(node, tags, path):
        if "$ref" in node:
            node = root["$defs"][node["$ref"].split("/")[-1]]
        if "anyOf" in node:
            for variant in node["anyOf"]:
                yield from visit(variant, tags, path)
        elif "properties" in node:
            yield from fields(node, tags, path)
        elif "enum" in node:
            yield from (Fact(tags, path, "may equal", json.dumps(one)) for one in node["enum"])
        else:
            yield Fact(tags, path, "may be", node.get("type", "anything"))
            for index, item in enumerate(node.get("prefixItems", ())):
                yield from visit(item, tags, f"{path}.[{index}]")
            for key in ("items", "additionalProperties"):
                if isinstance(node.get(key), dict):
                    yield from visit(node[key], tags, f"{path}.[]")

    def fields(node, tags, path):
        tags = (*tags, *node["properties"].get("type", {}).get("enum", ()))
        for name, field in node["properties"].items():
            inner = f"{path}.{name}".lstrip(".")
            if name in node["required"] or node["title"] in whole:
                yield Fact(tags, inner, "is required")
            else:
                yield Fact(tags, inner, "defaults to", json.dumps(field.get("default")))
            yield from visit(field, tags, inner)

    return set(visit(root, (), ""))


def moved(released, upcast):
    """The facts as they are after an upcast. Of a converted value, only its presence is known."""
    for fact in released:
        if fact.tags[:1] != (upcast.event,) or not f"{fact.path}.".startswith(f"{upcast.old}."):
            yield fact
        elif upcast.new is None:
            continue
        elif fact.path == upcast.old and fact.claim == "is required":
            names = upcast.new.split(".")
            yield from (fact._replace(path=".".join(names[: n + 1])) for n in range(len(names)))
        elif not upcast.convert:
            yield fact._replace(path=upcast.new + fact.path.removeprefix(upcast.old))


def holds(fact, today):
    wider = "string" if fact.claim == "may equal" else WIDER.get(fact.value)
    return fact in today or Fact(fact.tags, fact.path, "may be", wider) in today


def unreadable(then, now, whole=(), upcasts=()):
    """What today's code would refuse, skip or misread of what fits the earlier schema."""
    released, today = facts(then, whole), facts(now)
    for upcast in upcasts:
        released = set(moved(released, upcast))
    lost = [one for one in released if one.claim != "is required" and not holds(one, today)]
    structs = {(one.tags, one.path.rpartition(".")[0]) for one in released}
    demanded = [
        one
        for one in today - released
        if one.claim == "is required" and (one.tags, one.path.rpartition(".")[0]) in structs
    ]
    return sorted([f"no longer: {one}" for one in lost] + [f"new: {one}" for one in demanded])


def today(name):
    return json.loads(schema(SCHEMAS[name]))


def test_every_event_that_it_could_store_is_read_as_it_was_meant(release):
    for name, then in release.schemas.items():
        if name.endswith("-events"):
            assert unreadable(then, today(name), release.manifest["whole"], UPCASTS) == []


def test_every_request_that_its_daemon_took_means_the_same(release):
    assert unreadable(release.schemas["request"], today("request")) == []


@pytest.mark.parametrize("name", ["status", "inbox-item", "host", "reply"])
def test_its_output_has_lost_nothing(release, name):
    now = facts(today(name))
    kinds = (one for one in facts(release.schemas[name]) if one.claim.startswith("may"))
    assert sorted(str(one) for one in kinds if not holds(one, now)) == []


def rename(struct, old, new):
    struct["properties"][new] = struct["properties"].pop(old)
    struct["required"] = [new if name == old else name for name in struct["required"]]


BREAKAGES = {
    "settings.max_turns": lambda defs: rename(defs["Settings"], "max_turns", "turn_limit"),
    "WaitEnded": lambda defs: defs["WaitEnded"]["properties"]["type"].update(enum=["WaitOver"]),
    "stuck": lambda defs: defs["Outcome"]["enum"].remove("stuck"),
    "attempt defaults": lambda defs: defs["CheckResult"]["properties"]["attempt"].update(default=0),
    "TrackResumed by is required": lambda defs: defs["TrackResumed"]["required"].append("by"),
    "TreeRecorded tree": lambda defs: defs["TreeRecorded"]["properties"]["tree"].update(
        type="integer"
    ),
}


@pytest.mark.parametrize("named", BREAKAGES)
def test_the_comparison_finds_each_kind_of_breakage(release, named):
    now = deepcopy(then := release.schemas["track-events"])
    BREAKAGES[named](now["$defs"])
    assert named in "\n".join(unreadable(then, now, release.manifest["whole"]))


def test_an_upcast_covers_a_rename_in_its_own_event_alone(release):
    now = deepcopy(then := release.schemas["track-events"])
    rename(now["$defs"]["WaitEnded"], "seconds", "waited")
    assert unreadable(then, now, upcasts=[Upcast("WaitEnded", "seconds", "waited")]) == []
    assert unreadable(then, now, upcasts=[Upcast("WaitStarted", "seconds", "waited")]) != []
