import pytest

from treadle.files import replacing


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(path) as draft:
        draft.write_text("half")
        draft.write_text(str(1 / 0))
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


def test_a_link_left_under_the_drafts_name_is_not_written_through(tmp_path):
    (tmp_path / "draft").symlink_to(tmp_path / "elsewhere")
    with replacing(tmp_path / "file", "draft") as draft:
        draft.write_text("new")
    assert {one.name: one.read_text() for one in tmp_path.iterdir()} == {"file": "new"}
