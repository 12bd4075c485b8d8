"""Records each test's outcome when a suite of unittest's is run, by whichever runner."""

import functools
import os
import re
import sys

from _treadle_record import SETTINGS, begin, is_product, raised_by_product, relative

OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
RANKS = ["skipped", "passed", "aborted", "failed"]
ASSERTIONS = []

relative = functools.lru_cache(maxsize=None)(relative)


def hook(module):
    program, suite = module.TestProgram, sys.modules["unittest.suite"].BaseTestSuite
    create_tests, call = program.createTests, suite.__call__
    names = vars(sys.modules["unittest.case"].TestCase)
    ASSERTIONS.extend(name for name in names if name.startswith(("assert", "fail")))

    def create_recorded(*arguments, **options):
        """An empty record of its own tells whether an import has ended the process."""
        record, finished = begin("unittest"), True
        try:
            return create_tests(*arguments, **options)
        except SystemExit:
            finished = False
            raise
        finally:
            if record:
                record.end(finished)

    def call_recorded(self, result, *arguments, **options):
        record = hasattr(result, "__dict__") and begin("unittest")
        if not record:
            return call(self, result, *arguments, **options)
        recorder, finished = UnittestRecorder(record, self, result), False
        try:
            returned = call(self, result, *arguments, **options)
            finished = True
            return returned
        finally:
            recorder.end(finished)

    program.createTests, suite.__call__ = create_recorded, call_recorded


class UnittestRecorder:
    def __init__(self, record, suite, result):
        self.record, self.result, self.outcomes = record, result, {}
        if SETTINGS["old_code"]:
            result.failfast = False
        if SETTINGS["only"]:
            select(suite)
        self.disarmed = product_replaced_assertions()
        self.waiting = dict.fromkeys(map(name_of, tests_in(suite)))
        self.methods = [name for name in (*OUTCOMES, "stopTest") if hasattr(result, name)]
        self.own = {name: vars(result)[name] for name in self.methods if name in vars(result)}
        for name in self.methods:
            setattr(result, name, functools.partial(self.note, name, getattr(result, name)))

    def note(self, name, method, test, *details, **options):
        case = getattr(test, "test_case", test) if type(test).__name__ == "_SubTest" else test
        if name == "stopTest":
            self.write(case)
        elif name != "addSubTest" or details[-1] is not None:
            outcome = OUTCOMES[name]
            if name == "addSkip" and raised_by_product(sys.exc_info()[1]):
                outcome = "aborted"
            if name == "addSuccess" and self.disarmed:
                outcome = "aborted"
            self.outcomes[id(case)] = max(
                outcome, self.outcomes.get(id(case), outcome), key=RANKS.index
            )
            if type(case).__name__ == "_ErrorHolder":  # For a class or module. It never stops.
                self.write(case)
        return method(test, *details, **options)

    def write(self, test):
        if id(test) in self.outcomes:
            name = name_of(test)
            self.record.add(self.outcomes.pop(id(test)), name)
            self.waiting.pop(name, None)

    def end(self, finished):
        for name in self.methods:
            delattr(self.result, name)
        vars(self.result).update(self.own)
        if getattr(self.result, "shouldStop", False):
            for name in self.waiting:
                self.record.add("unrun", name)
        self.record.end(finished)


def product_replaced_assertions():
    """Then a pass says nothing, and the test has not run as it was written."""
    case = sys.modules["unittest.case"].TestCase
    methods = (getattr(case, name, None) for name in ASSERTIONS)
    files = {method.__code__.co_filename for method in methods if hasattr(method, "__code__")}
    return any(map(is_product, files))


def tests_in(suite):
    for test in getattr(suite, "_tests", ()):
        if hasattr(test, "_tests"):
            yield from tests_in(test)
        elif test is not None:
            yield test


def select(suite):
    """Leave out the test files that need not run on the old code."""
    kept = []
    for test in getattr(suite, "_tests", ()):
        if hasattr(test, "_tests"):
            select(test)
        if hasattr(test, "_tests") or name_of(test).partition("::")[0] in SETTINGS["only"]:
            kept.append(test)
    suite._tests = kept


def name_of(test):
    kind = type(test)
    if kind.__name__ == "_ErrorHolder":  # Such as "setUpClass (tests.test_a.Case)".
        where = test.description.rpartition("(")[2].rstrip(")")
        if test.description.startswith(("setUpModule", "tearDownModule")):
            return file_of(where)
        module, _, case = where.rpartition(".")
        return file_of(module) + "::" + case
    if kind.__module__ == "unittest.loader":
        return file_not_loaded(test._testMethodName, str(getattr(test, "_exception", "")))
    if kind.__module__ in ("doctest", "unittest.case") or not hasattr(test, "_testMethodName"):
        return test.id() if hasattr(test, "id") else kind.__name__
    return "::".join([file_of(kind.__module__), kind.__qualname__, test._testMethodName])


def file_of(module):
    path = getattr(sys.modules.get(module), "__file__", None)
    return relative(path) if path else module


def file_not_loaded(module, error):
    """The module's name may lack its package."""
    end = module.replace(".", os.sep) + ".py"
    places = re.findall(r'File "(.*)"', error) + [os.path.join(at, end) for at in sys.path]
    found = (at for at in places if (os.sep + at).endswith(os.sep + end) and os.path.isfile(at))
    return next(map(relative, found), module)
