import sys

import psutil
import trio

from treadle.engine.jobs import spool

# A sleeper in a session of its own, whose parent has gone. It prints its pid.
ESCAPE = f"""'{sys.executable}' -c '
import os, time
if not os.fork():
    os.setsid()
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(60)'
"""


def python(code):
    return [sys.executable, "-c", code]


async def until(condition):
    with trio.fail_after(30):
        while True:
            if value := condition():
                return value
            await trio.sleep(0.005)


async def printed_pids(job, count=1):
    await until(lambda: job.stdout.read_bytes().count(b"\n") >= count)
    return [int(word) for word in job.stdout.read_text().split()]


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def keeper_of(job):
    return psutil.Process(spool.JobFacts((job.folder / spool.FACTS).read_bytes()).keeper)


async def lose_keeper(job):
    keeper_of(job).kill()
    await job.gone()
