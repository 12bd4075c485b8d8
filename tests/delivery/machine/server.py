"""Runs `treadle` commands without the cost of starting Python for each.

Run as a script by the Python under test, it imports Treadle once. For each request it forks, and
the child calls the command's own `main`.
"""

import gc
import json
import os
import pkgutil
import signal
import subprocess
import sys
import traceback
from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path

PATIENCE_SECONDS = 60
SLOW_TO_IMPORT = {"__main__", "demo", "github", "mcp", "pages", "postgres", "web"}


class Server(AbstractContextManager):
    def __init__(self, python, environment, output):
        self._output = output
        self._process = subprocess.Popen(
            [python, "-P", __file__, output],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, folder, *arguments):
        """Give the exit code, and all that the command printed."""
        print(json.dumps([str(folder), *arguments]), file=self._process.stdin, flush=True)
        code = int(self._process.stdout.readline())
        return code, self._output.read_text(errors="replace")

    def __exit__(self, *_):
        self._process.communicate()


def import_all(name):
    for found in pkgutil.iter_modules(getattr(import_module(name), "__path__", [])):
        if found.name not in SLOW_TO_IMPORT:
            import_all(f"{name}.{found.name}")


def become_command(main, output, folder, *arguments):
    code = 0
    try:
        os.setsid()
        os.chdir(folder)
        signal.alarm(PATIENCE_SECONDS)
        with Path(os.devnull).open() as nothing, Path(output).open("w") as written:
            for target, file in enumerate((nothing, written, written)):
                os.dup2(file.fileno(), target)
        sys.argv = ["treadle", *arguments]
        main()
    except SystemExit as ended:
        code = ended.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)


def serve(output):
    import_all("treadle")
    (entry,) = import_module("importlib.metadata").entry_points(name="treadle")
    main = entry.load()
    gc.freeze()
    for line in sys.stdin.buffer:
        if not (child := os.fork()):
            become_command(main, output, *json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
