"""Running the real program, reading its output, and recording what was seen as lines of JSON."""

import json
import os
import select
import signal
import subprocess
import tempfile

POLL_SECONDS = 0.05
HERE = os.path.dirname(os.path.abspath(__file__))


def settings():
    with open(os.path.join(HERE, "settings.json")) as file:
        return json.load(file)


def write(descriptor, text):
    data = text.encode(errors="surrogateescape")
    while data:
        data = data[os.write(descriptor, data) :]


def output_of(argv):
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True).stdout


class Relay:
    def __init__(self, program):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        folder = os.environ.pop("TREADLE_TEST_REPORTS")
        # The folder's name is new each time, and a changed PATH can spoil a build's cache.
        places = os.environ["PATH"].split(":")
        os.environ["PATH"] = ":".join(place for place in places if not place.startswith(folder))
        self._path = os.path.join(folder, program)
        self._report = self.status = None

    def record(self, **fact):
        write(self._report, json.dumps(fact) + "\n")

    def lines(self, argv, stderr=None):
        """Until the program exits, though something that it started may keep the pipe open."""
        self._report, _ = tempfile.mkstemp(".jsonl", self._path + "-")
        child = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=stderr, close_fds=False)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP):
            signal.signal(number, lambda number, _: child.send_signal(number))
        pipe, rest = child.stdout.fileno(), bytearray()
        while True:
            exited = child.poll() is not None
            if select.select([pipe], [], [], 0 if exited else POLL_SECONDS)[0]:
                if not (data := os.read(pipe, 1 << 20)):
                    break
                rest += data
                if b"\n" in data:
                    *whole, rest = rest.split(b"\n")
                    yield from (line.decode(errors="surrogateescape") + "\n" for line in whole)
            if exited:
                break
        if rest:
            yield rest.decode(errors="surrogateescape")
        self.status = child.wait()

    def exit(self):
        if self.status >= 0:
            self.record(kind="end")
        raise SystemExit(self.status if self.status >= 0 else 128 - self.status)
