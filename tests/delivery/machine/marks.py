"""Marks, which stand for the bytes that somebody wrote, and the places where they are found."""

import itertools
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

TOKEN_PREFIX = "ghp" + "_aB3dE5gH7jK9aB3dE5gH7jK9aB3dE"
PATTERN = f"(agent|person|private)-[0-9]+|{TOKEN_PREFIX}[0-9]+"
FILE_MODES = (b"40000", b"100644", b"100755")


def marks_in(content):
    return {found[0].decode() for found in re.finditer(PATTERN.encode(), content)}


def secrets_among(marks):
    return {mark for mark in marks if mark.startswith(("private", TOKEN_PREFIX))}


def marks_in_files(paths):
    found = set()
    for path in paths:
        with suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
            found |= marks_in(path.read_bytes())
    return found


def files_under(*folders):
    for folder in folders:
        for parent, children, names in os.walk(folder):
            children[:] = [child for child in children if child != ".git"]
            yield from (Path(parent, name) for name in names if name != ".git")


class Marker:
    def __init__(self):
        self._numbers = itertools.count(1)

    def fill(self, script, author):
        def mark(found):
            number = next(self._numbers)
            if found[1] == "token":
                return f"{TOKEN_PREFIX}{number:07}"
            return f"{found[1] or author}-{number}"

        return re.sub("@(token|private)?", mark, script)


class Objects:
    """The marks in a repository's objects, each of which is read once."""

    def __init__(self, root, environment):
        self._known = {}
        self._git = subprocess.Popen(
            ["git", "cat-file", "--batch"],
            cwd=root,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def close(self):
        self._git.communicate()

    def at(self, names):
        """In these commits, trees or blobs."""
        return set().union(*(self._read(name)[0] for name in names))

    def behind(self, names):
        """In these, or in their history."""
        return set().union(*(self._read(name)[1] for name in names))

    def _read(self, name):
        if name not in self._known:
            self._git.stdin.write(f"{name}\n".encode())
            self._git.stdin.flush()
            _, kind, size = self._git.stdout.readline().split()
            content = self._git.stdout.read(int(size) + 1)[:-1]
            own, parents = marks_in(content), []
            if kind == b"tree":
                entries = re.findall(rb"(\d+) [^\0]+\0(.{20})", content, re.DOTALL)
                own = self.at(child.hex() for mode, child in entries if mode in FILE_MODES)
            elif kind == b"commit":
                tree, *parents = re.findall(r"^(?:tree|parent) (\w{40})$", content.decode(), re.M)
                own |= self.at([tree])
            self._known[name] = own, own | self.behind(parents)
        return self._known[name]
