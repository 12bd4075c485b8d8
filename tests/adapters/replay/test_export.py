import json
from pathlib import Path

import pytest

from treadle.adapters.replay import export
from treadle.adapters.replay.recording import Recording, recording_in
from treadle.engine.log.store import MemoryLog
from treadle.errors import TreadleError

STORED = Path(__file__).parent / "fixtures/0.1.0/export.jsonl"
WHOLE = STORED.read_bytes()
LINES = WHOLE.splitlines(keepends=True)


@pytest.fixture
def read(tmp_path):
    def read_bytes(content):
        (tmp_path / "run.jsonl").write_bytes(content)
        return export.read(tmp_path / "run.jsonl")

    return read_bytes


def test_what_is_written_is_read_back(read):
    stored = export.read(STORED)
    assert read(b"".join(export.encode(stored))) == stored


def test_a_byte_order_mark_line_ends_and_blank_lines_change_nothing(read):
    assert read(b"\xef\xbb\xbf\n" + WHOLE.replace(b"\n", b"\r\n\r\n")) == read(WHOLE)


def test_a_cut_is_noticed_within_a_line_or_after_it(read):
    for count in range(1, len(LINES)):
        for rest in b"", LINES[count][:-9]:
            with pytest.raises(TreadleError, match="cut short"):
                read(b"".join(LINES[:count]) + rest)


def test_the_loss_of_any_line_is_noticed(read):
    for lost in range(len(LINES)):
        with pytest.raises(export.BadExport):
            read(b"".join(LINES[:lost] + LINES[lost + 1 :]))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (WHOLE.replace(b"Mend it", b"Bend it"), "line 2: event 1 of track/mend-it does not match"),
        (WHOLE.replace(b'"format":1', b'"format":99'), "format 99.*Upgrade"),
        (WHOLE * 2, "more than one export"),
        (WHOLE.decode().encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=["edited", "newer", "joined", "UTF-16"],
)
def test_a_refusal_names_its_cause(read, content, complaint):
    with pytest.raises(TreadleError, match=complaint):
        read(content)


def test_one_whose_keys_were_sorted_is_still_known_for_an_export(tmp_path):
    lines = (json.dumps(json.loads(line), sort_keys=True) for line in LINES)
    (tmp_path / "run.jsonl").write_text("\n".join(lines))
    with pytest.raises(export.BadExport, match="do not edit it"):
        recording_in(tmp_path / "run.jsonl")


def test_it_is_restored_to_the_same_state_but_only_once():
    stored, log = export.read(STORED), MemoryLog()
    export.restore(stored, log)
    assert Recording.of(log, stored.track).past().track == recording_in(STORED).past().track
    with pytest.raises(TreadleError, match="already"):
        export.restore(stored, log)
    assert log.head() == len(stored.records)


def test_an_edited_diff_is_noticed(read):
    with pytest.raises(export.BadExport, match="a diff has been changed"):
        read(b"".join(LINES).replace(b'"patch":"', b'"patch":"+'))
