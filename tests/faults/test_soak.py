import os
import subprocess
import sys

import pytest

from tools.generate import ROOT


@pytest.mark.heavy
@pytest.mark.long
def test_a_short_soak_passes(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "tools.soaker", "--kills=20"],
        cwd=ROOT,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "20 kills, after" in done.stdout
    assert list(tmp_path.iterdir()) == []
