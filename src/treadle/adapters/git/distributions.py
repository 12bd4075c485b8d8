"""What Python's installers record of the distributions in a site-packages folder."""

import csv
import hashlib
import json
import os
import re
from base64 import urlsafe_b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)""")


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Distribution:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        name, _, self.version = folder.stem.partition("-")
        self.name = normalise(name)

    def read(self, name: str) -> str:
        try:
            return (self.folder / name).read_text("utf-8", "replace")
        except OSError:
            return ""

    @cached_property
    def files(self) -> dict[Path, str]:
        """Each with its hash, or "" if it has none."""
        rows = (row for row in csv.reader(self.read("RECORD").splitlines()) if len(row) > 1)
        return {Path(os.path.normpath(self.folder.parent / row[0])): row[1] for row in rows}

    @cached_property
    def project(self) -> Path | None:
        """The folder or archive on this machine that it was installed from."""
        with suppress(ValueError, KeyError, TypeError):
            url = urlsplit(json.loads(self.read("direct_url.json"))["url"])
            if url.scheme == "file":
                return Path(unquote(url.path)).resolve()
        return None

    def is_intact(self, file: Path) -> bool:
        algorithm, _, recorded = self.files[file].partition("=")
        if not recorded:
            return file.parent == self.folder or file.suffix == ".pyc"
        try:
            digest = hashlib.new(algorithm, file.read_bytes()).digest()
        except (OSError, ValueError):
            return False
        return recorded.rstrip("=") in (
            urlsafe_b64encode(digest).decode().rstrip("="),
            digest.hex(),
        )

    def requirements(self, extra: str) -> list[str]:
        """What it needs with this extra: "" for none, and "*" for all."""
        headers = self.read("METADATA").partition("\n\n")[0]
        return [
            line
            for line in re.findall(r"^Requires-Dist:(.*)", headers, re.MULTILINE)
            if extra in ("*", *map(normalise, _EXTRA.findall(line) or [""]))
        ]


def distributions(site_packages: Path) -> list[Distribution]:
    return [Distribution(folder) for folder in site_packages.glob("*.dist-info")]


def altered_files(venv: Path, suspect: Callable[[os.stat_result], bool]) -> Iterator[Path]:
    """The installed files that are not as their installer recorded them. Only suspects are read."""
    for site_packages in venv.glob("lib/*/site-packages"):
        for distribution in distributions(site_packages):
            for file, recorded in distribution.files.items():
                with suppress(OSError):
                    if recorded and suspect(file.lstat()) and not distribution.is_intact(file):
                        yield file
