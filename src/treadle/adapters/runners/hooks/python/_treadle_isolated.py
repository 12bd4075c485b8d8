"""Stands in for `-m` in `python -I -m MODULE`, which ignores PYTHONPATH."""

import os
import runpy
import sys

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(here, "sitecustomize.py")) as file:
        exec(file.read(), {"__name__": "_treadle_watcher", "__file__": file.name})
    if os.path.realpath(sys.path[0]) == os.path.realpath(here):  # With -E.
        sys.path[0] = os.getcwd()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
