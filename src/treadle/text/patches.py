"""A git patch as files. One that was shortened still names every file, with its true counts."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

START = "diff --git "
LEFT_OUT = re.compile(r"\\ Left out: (\d{1,12}) added, (\d{1,12}) removed\n\Z")
_MODE = re.compile(r"^(new file|deleted file|old|new) mode (\d+)$", re.MULTILINE)
_KINDS = {"120000": "symbolic link", "160000": "submodule"}


class PatchFile(NamedTuple):
    header: str
    hunks: str
    added: int
    removed: int
    left_out: int = 0
    """Of the lines that it counts, those that `hunks` lacks."""

    @property
    def name(self) -> str:
        """Unless the file was renamed, each half of the first line is its name."""
        if renamed := self._field("rename to"):
            return renamed
        both = self.header.partition("\n")[0].removeprefix(START)
        return unquoted(both[: len(both) // 2]).removeprefix("a/")

    @property
    def labels(self) -> list[str]:
        """All that its lines do not show."""
        modes = dict(_MODE.findall(self.header))
        mode = modes.get("new file") or modes.get("deleted file") or modes.get("new") or ""
        is_emptied = "deleted file" not in modes and bool(re.match(r"@@ \S+ \+0,0 @@", self.hunks))
        is_binary = "\nBinary files " in self.header
        found = {
            "new": "new file" in modes,
            "deleted": "deleted file" in modes,
            f"renamed from {self._field('rename from')}": self._field("rename from"),
            "emptied": is_emptied,
            "empty": "new file" in modes and not (self.added or is_binary),
            "executable": modes.get("new file") == "100755",
            "made executable": modes.get("new") == "100755",
            "no longer executable": modes.get("old") == "100755",
            _KINDS.get(mode, ""): mode in _KINDS,
            "binary, or over 2 MiB": is_binary,
        }
        return [label for label, holds in found.items() if holds]

    def cut(self, room: int) -> str:
        """Only whole lines are kept, since part of a secret would not be recognised."""
        if len(self.hunks) <= room:
            return self.header + self.hunks
        kept = self.hunks[: self.hunks.rfind("\n", 0, max(room, 0)) + 1]
        added, removed = self.added - kept.count("\n+"), self.removed - kept.count("\n-")
        return f"{self.header}{kept}\\ Left out: {added} added, {removed} removed\n"

    def _field(self, name: str) -> str:
        return unquoted(self.header.partition(f"\n{name} ")[2].partition("\n")[0])


def unquoted(name: str) -> str:
    """Git's escapes of control codes stay, so that those are seen."""
    is_quoted = len(name) > 1 and name[0] == name[-1] == '"'
    return re.sub(r'\\(["\\])', r"\1", name[1:-1]) if is_quoted else name


def files_of(patch: str) -> Iterator[PatchFile]:
    for part in f"\n{patch}".removesuffix("\n").split(f"\n{START}")[1:]:
        text, added, removed = f"{START}{part}\n", 0, 0
        last = text.rfind("\n", 0, -1) + 1
        if marker := LEFT_OUT.match(text, last):
            text, added, removed = text[:last], int(marker[1]), int(marker[2])
        end = text.find("\n@@") + 1 or len(text)
        header, hunks = text[:end], text[end:]
        counts = hunks.count("\n+") + added, hunks.count("\n-") + removed
        yield PatchFile(header, hunks, *counts, added + removed)


def shares(files: Sequence[PatchFile], room: int, generated: Container[str]) -> list[int]:
    """The characters that each file may have. Small files come first, and generated ones last."""
    given = [0] * len(files)
    ranks = [(one.name in generated, len(one.hunks)) for one in files]
    for index in sorted(range(len(files)), key=ranks.__getitem__):
        given[index] = min(len(files[index].hunks), max(room, 0))
        room -= given[index]
    return given


def shortened(patch: str, room: int, generated: Container[str]) -> str:
    """To about so many characters, unless the files' headers alone take more."""
    if len(patch) <= room:
        return patch
    files = list(files_of(patch))
    room -= sum(len(one.cut(0)) for one in files)
    return "".join(map(PatchFile.cut, files, shares(files, room, generated)))


def with_line_ends(patch: str) -> str:
    """Where lines end in two ways, that may be all that has changed, so it is shown."""
    lines = re.findall(r"^[-+ ](?!-- |\+\+ ).*", patch, re.MULTILINE) if "\r" in patch else []
    is_mixed = len({line.endswith("\r") for line in lines}) > 1
    return patch.replace("\r\n", "␍\n") if is_mixed else patch
