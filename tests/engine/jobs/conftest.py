import itertools
import os

import pytest
import trio

from treadle.engine.jobs.job import Job
from treadle.engine.jobs.launcher import open_launcher
from treadle.engine.jobs.spec import Spec


@pytest.fixture
async def launcher():
    async with open_launcher() as launcher:
        yield launcher


@pytest.fixture
def new_job(tmp_path):
    """Makes jobs that are ended with the test, whatever became of it."""
    jobs, numbers = [], itertools.count()

    def new_job():
        jobs.append(Job(tmp_path / "spool" / str(next(numbers))))
        return jobs[-1]

    yield new_job
    for job in jobs:
        trio.run(job.end)


@pytest.fixture
def start(launcher, new_job, tmp_path):
    """Launches a shell script, or an argv, in the test's folder."""

    async def start(script, job=None, **changes):
        job = job or new_job()
        argv = ["sh", "-c", script] if isinstance(script, str) else script
        defaults = {"cwd": tmp_path, "env": os.environ, "seconds": 60, "stdin": b""}
        await launcher.launch(job, Spec(argv, **defaults | changes))
        return job

    return start
