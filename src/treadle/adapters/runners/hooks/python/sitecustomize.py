"""Waits for a test runner to be imported, and then hooks it.

Every Python that a check starts loads this, so it must be quick, and harmless in any version.
"""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
HOOKS = {
    "_pytest.config": "_treadle_pytest",
    "unittest.main": "_treadle_unittest",
    "tox": "_treadle_tox",
}


def load(name):
    """By its path, since the program may have replaced `sys.path`."""
    from importlib.machinery import SourceFileLoader

    if name not in sys.modules:
        code = SourceFileLoader(name, os.path.join(HERE, name + ".py")).get_code(name)
        sys.modules[name] = module = type(sys)(name)
        module.HERE = HERE
        hide_from_coverage(code)
        exec(code, vars(module))
    return sys.modules[name]


def hide_from_coverage(code):
    """coverage.py would report on these files, and count them towards its threshold.

    It passes over code with no file. In a subprocess it may have started before this module did.
    """
    import _imp

    path = code.co_filename
    try:
        _imp._fix_co_filename(code, "<treadle>")
        sys.modules["coverage"].Coverage.current()._collector.data.pop(os.path.realpath(path))
    except (KeyError, AttributeError):
        pass


class Watcher:
    """A finder that finds nothing of its own."""

    def find_spec(self, name, path=None, target=None):
        if name not in HOOKS or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = HookingLoader(spec.loader)
                return spec
        return None


class HookingLoader:
    def __init__(self, loader):
        self.loader = loader

    def __getattr__(self, name):
        return getattr(self.loader, name)

    def exec_module(self, module):
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        try:
            load("_treadle_record")
            load(HOOKS[module.__name__]).hook(module)
        except Exception:
            pass  # The tests are not counted.


def run_hidden_sitecustomize():
    from _frozen_importlib_external import PathFinder  # To import importlib would slow the start.

    places = [os.path.abspath(place) for place in sys.path]
    later = [place for place in places[places.index(HERE) :] if place != HERE]
    spec = PathFinder.find_spec(__name__, later)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if sys.version_info >= (3, 6):
    del __file__
    hide_from_coverage(sys._getframe().f_code)
    # A worker of xdist is not counted, but may be told which tests to run.
    if os.environ.get("TREADLE_TEST_REPORTS", os.path.dirname(HERE)) == os.path.dirname(HERE):
        sys.meta_path.insert(0, Watcher())
    if __name__ == "sitecustomize":
        run_hidden_sitecustomize()
