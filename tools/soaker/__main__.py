import random
import shutil
import signal
import tempfile
import threading
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

import click

from tests.support.github.fake import FakeGitHub
from tests.support.project import Project, link_programs
from tools.soaker.audit import audit
from tools.soaker.storm import Storm
from tools.soaker.work import Work
from treadle.adapters.home import Home
from treadle.app.tracks import Tracks

ROUND_KILLS = 60  # Work that is not at rest by then is left in peace, and must come to rest.


@click.command(epilog="Example: tools/soak --kills 100")
@click.option("--kills", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--jobs", type=click.IntRange(1), default=2, help="Rounds at once.  [default: 2]")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the choices, not the timing.")
def soak(kills, jobs, seed):
    """Kill real hosts and agents at random, and check the guarantees from outside."""
    if not __debug__:
        raise click.UsageError("the audits are assertions. Unset PYTHONOPTIMIZE.")
    began, total = time.monotonic(), defaultdict(Counter)
    for tally in rounds(kills, jobs, random.Random(seed)):
        for heading, counts in tally.items():
            total[heading] += counts
        [verdict] = tally["rounds"]
        click.echo(f"Round {total['rounds'].total()} {verdict}, at {total['kills'].total()} kills.")
    for heading in ("kills", "tracks", "seen", "rounds"):
        counts = ", ".join(f"{times:,} {what}" for what, times in total[heading].most_common())
        click.echo(f"{heading}: {counts}")
    click.echo(
        f"{total['kills'].total():,} kills, after {len(total['after'])} types of event, "
        f"in {time.monotonic() - began:.0f} s."
    )
    raise SystemExit(total["rounds"]["FAILED"] > 0 or total["kills"].total() < kills)


def rounds(kills, jobs, chance):
    """The tally of each. Ctrl-C calms the storms, so that each round still ends its processes."""
    calm, quotas = threading.Event(), {}
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: calm.set())
    with tempfile.TemporaryDirectory() as programs, ThreadPoolExecutor(jobs) as pool:
        link_programs(Path(programs))
        while quotas or (kills and not calm.is_set()):
            while kills and len(quotas) < jobs and not calm.is_set():
                quota = min(ROUND_KILLS, kills)
                kills -= quota
                quotas[pool.submit(play, programs, chance.random(), quota, calm)] = quota
            for done in wait(quotas, return_when=FIRST_COMPLETED).done:
                tally = done.result()
                kills += quotas.pop(done) - tally["kills"].total()
                if not tally["kills"]:  # The work cannot even begin.
                    calm.set()
                yield tally


def play(programs, seed, quota, calm):
    scratch = Path(tempfile.mkdtemp(prefix="soak-")).resolve()
    project, tally = Project(scratch, programs), defaultdict(Counter)
    try:
        with (
            FakeGitHub(project, scratch / "shop.git").open() as github,
            Tracks.open(Home(project.home)) as tracks,
        ):
            github.connect()
            work = Work(project, github)
            storm = Storm(work, tracks, random.Random(seed), quota)
            tally |= {"kills": storm.kills, "after": storm.after}
            storm.rage(calm)
            tally["tracks"] = audit(work, storm)
            tally["seen"].update(prompts=len(project.prompts()), events=tracks.log.head())
    except AssertionError:
        click.echo(f"{traceback.format_exc()}Its files are kept in {scratch}.")
        return tally | {"rounds": Counter(["FAILED"])}
    finally:
        project.end_processes()
    shutil.rmtree(scratch)
    return tally | {"rounds": Counter(["passed"])}


soak(prog_name="tools/soak")
