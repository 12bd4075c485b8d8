import json
import os
from base64 import b64encode
from hashlib import sha256

import pytest

from treadle.actors.plans import BundleState, BundleTerms, Plan
from treadle.errors import TreadleError
from treadle.interop.ralph_handover import LoopFile

PLAN = Plan(".ralph/items.json", (), "tick it", BundleTerms(source_docs=("listed.md",)))
ITEMS = [
    {"category": "feature", "description": name, "steps": ["look"], "passes": passes}
    for name, passes in (("one", True), ("two", False))
]
SNAPSHOT = f"bundle_items_snapshot: {json.dumps(json.dumps(ITEMS))}"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "loop.md").write_bytes(text.encode())
        return LoopFile(tmp_path / "loop.md")

    return read


def loop(*lines, task="Mend it"):
    return "\n".join(["---", "iteration: 3", "max_iterations: 9", *lines, "---", "", task, ""])


def test_a_file_reads_the_same_however_it_was_saved(read):
    found = read(
        "\ufeff\r\n--- \r\nIteration: 3\r\n\r\nmax_iterations:9\r\n---\t\r\n\r\nMend it\r\n"
    )
    assert (found.iteration, found.get("max_iterations", int), found.task) == (3, 9, "Mend it")


def test_only_a_whole_line_of_dashes_closes_the_header(read):
    found = read(loop('note: "a --- b\u2028---"', task="First\n---\nSecond"))
    assert found.task == "First\n---\nSecond"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"D:\temp\run\a.jsonl", r"D:\temp\run\a.jsonl"),
        (r'"D:\temp\run\new.jsonl"', r"D:\temp\run\new.jsonl"),
        (r'"D:\\temp\\a.jsonl"', r"D:\temp\a.jsonl"),
        (r'"not\json"', r"not\json"),
        ("'a: b'", "a: b"),
        ("Bare", "Bare"),
        ("null", ""),
        ("7", ""),
    ],
)
def test_text_is_read_in_every_spelling(read, written, meant):
    assert read(loop(f"last_session_file: {written}")).get("last_session_file", str) == meant


def test_a_mistyped_value_is_the_empty_one_of_its_type(read):
    found = read(loop('running: "true"', "owner_pid: true"))
    assert (found.get("running", bool), found.get("owner_pid", int)) == (False, 0)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "line 1: the file must begin"),
        ("---\niteration: 1\n", "line 1: no line"),
        (loop("stray words"), "line 4: this is neither"),
        (loop("iteration: 4"), 'line 4: "iteration" was given on line 2'),
        (loop(task=" "), "line 4: the task must follow"),
        (loop().replace("3", "three"), 'line 2: "iteration" must be 1 or more'),
        (loop('bundle_items_snapshot: "[{}]"'), 'line 4: "bundle_items_snapshot" cannot be read'),
        (loop(SNAPSHOT, 'progress_snapshot: "é"'), 'line 5: "progress_snapshot" cannot be read'),
    ],
)
def test_a_malformed_file_is_refused_by_line(read, text, fault):
    with pytest.raises(TreadleError, match=fault):
        read(text).hand_over(PLAN)


def test_an_owner_lives_for_a_minute_after_its_heartbeat(read):
    heartbeat = 'owner_heartbeat_at: "1970-01-01T00:01:40.000Z"'
    assert read(loop("running: true", heartbeat)).alive_until() == 160
    assert read(loop("running: false", heartbeat)).alive_until() == 0


def test_an_owner_without_heartbeats_is_known_by_its_session_file(read, tmp_path):
    (session := tmp_path / "session.jsonl").touch()
    os.utime(session, (100, 100))
    assert read(loop("running: true", f"last_session_file: {session}")).alive_until() == 1900


def test_the_snapshot_becomes_the_contract_and_the_baseline(read):
    plan, handover = read(
        loop(
            SNAPSHOT,
            f'progress_snapshot: "{b64encode(b"so far").decode()}"',
            f"source_doc_hashes: {json.dumps(json.dumps({'unlisted.md': 'abc'}))}",
            'git_head: "f00d"',
        )
    ).hand_over(PLAN)
    assert [item.title for item in plan.items] == ["one", "two"]
    assert plan.bundle.source_docs == ("listed.md", "unlisted.md")
    assert handover.progress.ticks == "10"
    digest = sha256(b"so far").hexdigest()
    assert handover.progress.bundle_state == BundleState(
        "f00d", 6, digest, (("unlisted.md", "abc"),)
    )


@pytest.mark.parametrize(
    ("line", "iteration"),
    [
        ("transitioning: true", 3),
        ("stop_reason: interrupted", 3),
        ("stop_reason: max_iterations", 4),
    ],
)
def test_work_that_was_accepted_is_not_judged_again(read, line, iteration):
    _, handover = read(loop(SNAPSHOT, line)).hand_over(PLAN)
    assert (handover.iteration, handover.progress) == (iteration, None)
