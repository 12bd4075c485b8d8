import json
import tarfile
from pathlib import Path

import pytest

ARCHIVES = sorted(Path(__file__).parent.glob("fixtures/*/stored.tar.xz"))


class Release:
    """What `python -m tools.fixtures` recorded. `tools/fixtures/record.py` lists the files."""

    def __init__(self, folder):
        self.folder = folder
        self.logs = sorted(folder.glob("logs/*"))
        self.manifest = json.loads((folder / "manifest.json").read_text())
        self.schemas = {
            path.stem: json.loads(path.read_text()) for path in folder.glob("schemas/*")
        }
        self.expected = {log: json.loads((log / "expected.json").read_text()) for log in self.logs}


@pytest.fixture(scope="session", params=ARCHIVES, ids=lambda path: path.parent.name)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(request.param) as tar:
        tar.extraction_filter = lambda member, _: member  # Our own, and a spool has FIFOs.
        tar.extractall(folder)
    return Release(folder)
