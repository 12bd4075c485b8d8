"""Each release's recording holds all that the release could store, by its own schemas."""

import json

import pytest

from tools.fixtures.readings import query


@pytest.fixture(scope="module")
def events(release):
    """Each with its kind of actor."""
    rows = (row for log in release.logs for row in query(log, "SELECT stream, data FROM events"))
    return [(row["stream"].partition("/")[0], json.loads(row["data"])) for row in rows]


def test_it_has_every_event_type_of_every_actor(release, events):
    released = {
        (name.removesuffix("-events"), tag)
        for name, schema in release.schemas.items()
        if name.endswith("-events")
        for variant in schema.get("anyOf", [schema])
        for tag in schema["$defs"][variant["$ref"].split("/")[-1]]["properties"]["type"]["enum"]
    }
    assert {(kind, event["type"]) for kind, event in events} == released


def test_work_is_left_in_every_state(release):
    states = release.manifest["states"]
    assert set(states) >= {"track", "session", "repair", "fleet", "promotion", "watch"}
    known = {f"state {kind} {name}" for kind, names in states.items() for name in names}
    assert {one for then in release.expected.values() for one in then["states"]} >= known


@pytest.mark.parametrize(
    ("report", "key", "schema", "enum"),
    [("inbox", "kind", "track-events", "ItemKind"), ("status", "outcome", "status", "Outcome")],
)
def test_every_kind_of_inbox_item_and_outcome_is_reported(release, report, key, schema, enum):
    reported = {one[key] for then in release.expected.values() for one in then["reports"][report]}
    assert reported - {None} == set(release.schemas[schema]["$defs"][enum]["enum"])


@pytest.mark.parametrize(("kind", "key"), [("track", "settings"), ("watch", "terms")])
def test_every_setting_differs_from_its_default_somewhere(release, events, kind, key):
    structs = release.schemas[f"{kind}-events"]["$defs"]
    fields = (structs.get(key.title()) or structs[kind.title() + key.title()])["properties"]
    stored = [event[key] for actor, event in events if actor == kind and key in event]
    changed = {name for one in stored for name in one if one[name] != fields[name].get("default")}
    assert changed == set(fields)


@pytest.mark.parametrize("kind", ["track", "watch"])
def test_notifications_are_left_untried_awaiting_a_retry_and_given_up(release, events, kind):
    attempts = {
        int(one["key"].rpartition("-")[2])
        for then in release.expected.values()
        for stream, owed in then["notifications"].items()
        if stream.startswith(f"{kind}/")
        for one in owed
    }
    assert attempts >= {1, 2}
    failures = [e for actor, e in events if (actor, e["type"]) == (kind, "NotificationFailed")]
    assert any(failure["retry_at"] is None for failure in failures)
