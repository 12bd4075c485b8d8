"""Passes the hooks on to the commands of tox, which gives them an environment of its own making."""

import os
import subprocess

from _treadle_record import FOLDER, HERE, VARIABLE


def hook(_):
    start = subprocess.Popen.__init__

    def start_hooked(self, *arguments, **options):
        given = options.get("env")
        if given is not None and os.environ.get(VARIABLE) == FOLDER:
            places = [place for place in given.get("PYTHONPATH", "").split(os.pathsep) if place]
            path = os.pathsep.join(places if HERE in places else [HERE, *places])
            options["env"] = {**given, VARIABLE: FOLDER, "PYTHONPATH": path}
        start(self, *arguments, **options)

    subprocess.Popen.__init__ = start_hooked
