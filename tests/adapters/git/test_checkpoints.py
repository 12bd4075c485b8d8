from pathlib import Path

import pytest

from treadle.adapters.git.checkpoints import shareable


@pytest.mark.parametrize(
    ("url", "recorded"),
    [
        ("https://me:p@ss@example.com:8443/a.git?token=x", "https://example.com:8443/a.git"),
        ("https://a-token@example.com/a.git", "https://example.com/a.git"),
        ("ssh://git:secret@example.com/a.git", "ssh://git@example.com/a.git"),
        ("git@example.com:a/b.git", "git@example.com:a/b.git"),
        ("../a.git", "/nowhere/a.git"),
    ],
)
def test_a_recorded_address_is_whole_and_has_no_credential(url, recorded):
    assert shareable(url, Path("/nowhere/clone")) == recorded
