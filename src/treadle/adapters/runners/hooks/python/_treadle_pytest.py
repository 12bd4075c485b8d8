"""A pytest plugin that records each test's outcome. With xdist, the controller does."""

import atexit
import os

from _treadle_record import SETTINGS, begin, is_product, raised_by_product, relative

NO_TESTS_COLLECTED = 5
ABORTED = "treadle_aborted"


def hook(module):
    """`get_config` comes before any conftest.py, which may exit."""
    get_config = module.get_config

    def get_hooked_config(*arguments, **options):
        config = get_config(*arguments, **options)
        record = begin("pytest")
        if record:
            config.pluginmanager.register(PytestRecorder(config, record), "treadle-recorder")
        if record or "PYTEST_XDIST_WORKER" in os.environ:
            config.pluginmanager.register(SkipWatcher(), "treadle-skips")
            if SETTINGS["only"]:
                config.pluginmanager.register(Selector(bool(record)), "treadle-selector")
        return config

    module.get_config = get_hooked_config


class PytestRecorder:
    def __init__(self, config, record):
        self.config, self.record = config, record
        self.files, self.outcomes = {}, {}
        self.waiting, self.finished = {}, True
        config.add_cleanup(self.end)
        atexit.register(self.end)  # A usage error skips the clean-up.

    def end(self):
        waiting, self.waiting = self.waiting, {}
        for node in waiting:
            self.record.add(self.outcomes.get(node, "unrun"), self.name(node))
        self.record.end(self.finished)

    def name(self, node):
        file, separator, rest = node.partition("::")
        if file not in self.files:
            self.files[file] = relative(os.path.join(self.root, file))
        return self.files[file] + separator + rest.replace("::()::", "::")

    def pytest_sessionstart(self):
        self.root = str(getattr(self.config, "rootpath", None) or self.config.rootdir)
        if SETTINGS["old_code"]:  # One file that cannot be loaded must not hide the others.
            self.config.option.continue_on_collection_errors = True
            self.config.option.maxfail = 0

    def pytest_collectreport(self, report):
        if report.failed:
            self.record.add("failed", self.name(report.nodeid))
        elif report.skipped:
            place = report.longrepr[0] if isinstance(report.longrepr, (tuple, list)) else ""
            name = self.name(report.nodeid)
            aborted = is_product(place) and relative(place) != name
            self.record.add("aborted" if aborted else "skipped", name)

    def pytest_collection_finish(self, session):
        if not self.config.option.collectonly:
            self.waiting.update(dict.fromkeys(item.nodeid for item in session.items))

    def pytest_xdist_node_collection_finished(self, ids):
        self.waiting.update(dict.fromkeys(ids))

    pytest_xdist_node_collection_finished.pytest_impl = {"optionalhook": True}

    def pytest_runtest_logreport(self, report):
        node, outcome, when = report.nodeid, report.outcome, report.when
        if outcome == "passed":
            if when == "call" and self.outcomes.get(node) != "failed":
                self.outcomes[node] = "skipped" if hasattr(report, "wasxfail") else outcome
        elif outcome == "failed":
            self.outcomes[node] = outcome
        elif outcome == "skipped":
            self.outcomes.setdefault(node, "aborted" if ABORTED in report.keywords else outcome)
        if when not in ("setup", "call") and node in self.outcomes:
            self.record.add(self.outcomes.pop(node), self.name(node))
            self.waiting.pop(node, None)

    def pytest_sessionfinish(self):
        """Before any conftest.py, which may exit here so as not to wait for threads."""
        self.end()

    pytest_sessionfinish.pytest_impl = {"tryfirst": True}

    def pytest_keyboard_interrupt(self, excinfo):
        """pytest interrupts itself too, after a failure that has been recorded."""
        self.finished = excinfo.typename == "Interrupted"

    def pytest_internalerror(self):
        self.finished = False


class SkipWatcher:
    """Marks a test that the code under test has skipped. A keyword reaches xdist's controller."""

    def pytest_runtest_makereport(self, item, call):
        raised = call.excinfo or (getattr(item, "_excinfo", None) or [None])[0]
        if raised and raised.typename in ("Skipped", "SkipTest", "XFailed"):
            error, cause = raised.value, raised.value.__context__
            if raised_by_product(cause if type(cause).__name__ == "SkipTest" else error):
                item.keywords[ABORTED] = True

    pytest_runtest_makereport.pytest_impl = {"tryfirst": True}


class Selector:
    """Leaves out the test files that need not run on the old code."""

    def __init__(self, in_charge):
        self.in_charge = in_charge

    def pytest_configure_node(self, node):
        node.workerinput["treadle_selects"] = self.in_charge

    pytest_configure_node.pytest_impl = {"optionalhook": True}

    def pytest_collection_modifyitems(self, config, items):
        if self.in_charge or getattr(config, "workerinput", {}).get("treadle_selects"):
            paths = [getattr(item, "path", None) or item.fspath for item in items]
            wanted = {path for path in set(paths) if relative(path) in SETTINGS["only"]}
            items[:] = [item for item, path in zip(items, paths) if path in wanted]

    def pytest_sessionfinish(self, session):
        if self.in_charge and session.exitstatus == NO_TESTS_COLLECTED:
            session.exitstatus = 0
