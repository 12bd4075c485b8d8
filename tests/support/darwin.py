"""Imitating macOS's processes in a fork server: run this module in its place.

There is no subreaper, no environment can be read, and psutil fails as 7.2.2 does there.
"""

import sys

import psutil

from treadle.engine.jobs import forkserver
from treadle.engine.jobs.spool import KEEPER_MARK

FORK_SERVER = (sys.executable, "-P", __file__, KEEPER_MARK)


def hidden_environ(process):
    if process.pid % 2:
        raise SystemError(
            "<built-in function proc_environ> returned a result with an exception set"
        )
    return {}


if __name__ == "__main__":
    psutil.Process.environ = hidden_environ
    forkserver.PR_SET_CHILD_SUBREAPER = -1
    forkserver.serve()
