"""A pytest plugin that records each test's outcome. With xdist, the controller does."""

import atexit
import os

from _treadle_record import SETTINGS, begin, relative

NO_TESTS_COLLECTED = 5


def hook(module):
    """`get_config` comes before any conftest.py, which may exit."""
    get_config = module.get_config

    def get_hooked_config(*arguments, **options):
        config = get_config(*arguments, **options)
        record = begin("pytest")
        if record:
            config.pluginmanager.register(Recorder(config, record), "treadle-recorder")
        if SETTINGS["only"] and (record or "PYTEST_XDIST_WORKER" in os.environ):
            config.pluginmanager.register(Selector(bool(record)), "treadle-selector")
        return config

    module.get_config = get_hooked_config


class Recorder:
    def __init__(self, config, record):
        self.config, self.record = config, record
        self.files, self.outcomes = {}, {}
        self.finished = True
        config.add_cleanup(self.end)
        atexit.register(self.end)  # A usage error skips the clean-up.

    def end(self):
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
        if not report.passed:
            self.record.add(report.outcome, self.name(report.nodeid))

    def pytest_runtest_logreport(self, report):
        node, outcome, when = report.nodeid, report.outcome, report.when
        if outcome == "passed":
            if when == "call" and self.outcomes.get(node) != "failed":
                self.outcomes[node] = "skipped" if hasattr(report, "wasxfail") else outcome
        elif outcome == "failed":
            self.outcomes[node] = outcome
        elif outcome == "skipped":
            self.outcomes.setdefault(node, outcome)
        if when not in ("setup", "call") and node in self.outcomes:
            self.record.add(self.outcomes.pop(node), self.name(node))

    def pytest_keyboard_interrupt(self, excinfo):
        """pytest interrupts itself too, after a failure that has been recorded."""
        self.finished = excinfo.typename == "Interrupted"

    def pytest_internalerror(self):
        self.finished = False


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
