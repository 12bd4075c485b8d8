"""Writes one run's outcomes as they come, in the format of `runners.records`."""

import json
import os
import re

VARIABLE = "TREADLE_TEST_REPORTS"
HERE = globals()["HERE"]  # From sitecustomize, which loads this without a `__file__`.
FOLDER = os.path.dirname(HERE)
INSTALLED = r"^\.\./|(site|dist)-packages/|lib/python\d|(^|/)bin/|(^|/)manage\.py$"
NOT_PRODUCT = INSTALLED + r"|(^|[/_])(conf)?test(s|ing|utils?|case)?[/_.]"

with open(os.path.join(HERE, "settings.json")) as file:
    SETTINGS = json.load(file)

# Tests may replace these.
_write, _getpid, _environ = os.write, os.getpid, os.environ


def relative(path):
    return os.path.relpath(os.path.realpath(str(path)), SETTINGS["root"])


def is_product(path):
    """Whether it is the project's own code, and no part of its tests."""
    name = relative(path)
    return os.path.isfile(str(path)) and not re.search(NOT_PRODUCT, name)


def raised_by_product(error):
    """Whether the last of the project's files that it came through is no part of the tests."""
    found, entry = False, getattr(error, "__traceback__", None)
    while entry:
        path = entry.tb_frame.f_code.co_filename
        if os.path.isfile(path) and not re.search(INSTALLED, relative(path)):
            found = is_product(path)
        entry = entry.tb_next
    return found


def begin(runner):
    """A record, or None within another run."""
    if _environ.get(VARIABLE) != FOLDER:
        return None
    try:
        return OutcomeFile(runner)
    except OSError:
        return None


class OutcomeFile:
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
