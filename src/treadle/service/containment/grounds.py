"""The places that a sandbox is built around."""

from pathlib import Path
from typing import NamedTuple

from treadle.service.home import Home


class Grounds(NamedTuple):
    workspace: Path
    home: Home
