"""Writes one run's outcomes as they come, in the format of `runners.records`."""

import json
import os

VARIABLE = "TREADLE_TEST_REPORTS"
HERE = os.path.dirname(os.path.abspath(__file__))
FOLDER = os.path.dirname(HERE)

with open(os.path.join(HERE, "settings.json")) as file:
    SETTINGS = json.load(file)

# Tests may replace these.
_write, _getpid, _environ = os.write, os.getpid, os.environ


def relative(path):
    return os.path.relpath(os.path.realpath(str(path)), SETTINGS["root"])


def begin(runner):
    """A record, or None within another run."""
    if _environ.get(VARIABLE) != FOLDER:
        return None
    try:
        return Record(runner)
    except OSError:
        return None


class Record:
    def __init__(self, runner):
        path = os.path.join(FOLDER, runner + "-" + os.urandom(6).hex() + ".tests")
        self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        self.process = _getpid()
        del _environ[VARIABLE]

    def add(self, outcome, name):
        self._line(outcome[0] + " " + name.replace("\n", " "))

    def end(self, finished=True):
        if self.process == _getpid():
            if finished:
                self._line("end")
            self.process = None
            _environ[VARIABLE] = FOLDER

    def _line(self, text):
        try:
            _write(self.file, (text + "\n").encode("utf-8", "replace"))
        except OSError:
            self.process = None  # With no end, the report is not believed.
