"""The places that a job's sandbox and environment are built around."""

from pathlib import Path
from typing import NamedTuple

from treadle.adapters.home import Home


class SandboxPaths(NamedTuple):
    workspace: Path
    home: Home
    source: Path | None = None
    """The work tree that the workspace was made from, or for a track in place the workspace."""
