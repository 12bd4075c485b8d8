"""A `treadle` command in a session of its own, writing to files or to a terminal."""

import fcntl
import os
import signal
import struct
import subprocess
import sys
import termios
import threading
from contextlib import suppress
from select import select

import psutil

from tests.support import warm_start
from tests.support.waiting import wait_until

TREADLE = (sys.executable, "-P", "-m", "treadle")


class Command:
    def __init__(self, arguments, folder, environment, record):
        self._out, self._err = record.with_suffix(".out"), record.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            if TREADLE[0] == sys.executable and warm_start.suits(environment):  # Unless wrapped.
                self.process = warm_start.WarmProcess(arguments, folder, environment, out, err)
            else:
                argv = [*TREADLE, *arguments]
                self._spawn(argv, folder, environment, subprocess.DEVNULL, out, err)

    def _spawn(self, argv, folder, environment, stdin, stdout, stderr):
        self.process = subprocess.Popen(
            argv,
            cwd=folder,
            env=environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )

    @property
    def pid(self):
        return self.process.pid

    @property
    def out(self):
        return self._out.read_bytes().decode(errors="replace")

    @property
    def err(self):
        return self._err.read_text(errors="replace")

    @property
    def code(self):
        """None while it runs."""
        return self.process.poll()

    def __repr__(self):
        return f"exit {self.code}\n{self.out[-4000:]}\n{self.err[-4000:]}"

    def wait(self, code=0):
        """Wait for it to exit with this code, or with any if that is None."""
        wait_until(lambda: self.code is not None, self.__repr__)
        assert code in (None, self.code), repr(self)
        assert "Traceback (most recent call last)" not in self.err, repr(self)
        return self

    def shows(self, text):
        wait_until(lambda: text in self.out, self.__repr__)

    def signal(self, number):
        self.process.send_signal(number)

    def kill(self, *, group=False):
        if self.code is None:
            (os.killpg if group else os.kill)(self.pid, signal.SIGKILL)
        self.process.wait()


class Terminal(Command):
    """Its `out` is all that was written to the terminal, control codes included."""

    # A session leader that opens a terminal comes to be controlled by it.
    ATTACH = 'terminal=$1; shift; exec "$@" <>"$terminal" >&0 2>&0'

    def __init__(self, arguments, folder, environment, record, columns=80, treadle=TREADLE):
        self._out, self._err = record.with_suffix(".out"), record.with_suffix(".err")
        self._out.touch()
        self._err.touch()
        self._keyboard, self._screen = os.openpty()
        fcntl.ioctl(self._screen, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        argv = ["/bin/sh", "-c", self.ATTACH, "sh", os.ttyname(self._screen), *treadle, *arguments]
        self._spawn(argv, folder, {"TERM": "xterm"} | environment, *[subprocess.DEVNULL] * 3)
        self._open = True
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self._out.open("ab", buffering=0) as out, suppress(OSError):
            while self._open:
                running = self.code is None
                if select([self._keyboard], [], [], 0.02)[0]:
                    out.write(os.read(self._keyboard, 1 << 16))
                elif not running:
                    break
        os.close(self._keyboard)
        os.close(self._screen)

    def type(self, keys):
        os.write(self._keyboard, os.fsencode(keys))

    def answer(self, question, keys):
        """Python overlooks a Ctrl-C that comes after it has asked, but before it reads."""
        self.shows(question)
        wait_until(lambda: psutil.Process(self.pid).status() == psutil.STATUS_SLEEPING)
        self.type(keys)

    def close(self):
        """As when its window is closed."""
        self._open = False
        self._reader.join()

    def wait(self, code=0):
        wait_until(lambda: not self._reader.is_alive(), self.__repr__)
        assert "Traceback (most recent call last)" not in self.out, repr(self)
        return super().wait(code)
