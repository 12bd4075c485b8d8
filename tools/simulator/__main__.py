import time
import traceback
from collections import Counter
from contextlib import nullcontext
from itertools import count

import click

from tools.simulator.bugs import BUGS, hunt
from tools.simulator.clock import EPOCH
from tools.simulator.run import BY_NAME, Run, scenarios_of


@click.command(epilog="Example: tools/simulate --crashes 100000")
@click.option("--seed", type=click.IntRange(0), default=0, help="The first seed.")
@click.option(
    "--crashes",
    type=click.IntRange(0),
    default=0,
    help="Run seed after seed until so many hosts were killed. Without it, one seed is run.",
)
@click.option(
    "--scenario", type=click.Choice(list(BY_NAME)), help="Run this one, whatever the seed."
)
@click.option("--trace", is_flag=True, help="Print each run's log.")
@click.option("--bug", type=click.Choice(list(BUGS)), metavar="NAME", help="Plant this bug first.")
@click.option("--bugs", is_flag=True, help="Plant each bug in turn, and fail if one is missed.")
def simulate(seed, crashes, scenario, trace, bug, bugs):
    """Run the production runtime and actors through seeded faults, and check the guarantees."""
    if not __debug__:
        raise click.UsageError("the audits are assertions. Unset PYTHONOPTIMIZE.")
    with BUGS[bug].planted() if bug else nullcontext():
        passed = hunt_all(seed) if bugs else search(seed, crashes, scenario, trace)
    raise SystemExit(not passed)


def search(first, crashes, name, trace):
    happened, events = Counter(), 0
    for seed in count(first):
        for scenario in [BY_NAME[name]] if name else scenarios_of(seed):
            run = Run(seed, scenario)
            happened, events = happened + run.happened, events + run.log.head()
            for record in run.log.scan() if trace else ():
                about = f"{record.time - EPOCH:9.3f} {record.stream} {record.cause}"
                click.echo(f"{about} {record.data.decode()}")
            if run.failure:
                traceback.print_exception(run.failure)
                click.echo(
                    f"Seed {seed} ({run.scenario.__name__}) FAILED. Its log is {run.digest}."
                )
                return False
        if happened["crash"] >= crashes:
            break
    for what, times in sorted(happened.items()):
        click.echo(f"{times:9,} {what}")
    click.echo(
        f"Seeds {first} to {seed} passed: {happened['crash']:,} crashes, {events:,} events, "
        f"{time.process_time():.0f} s of CPU. The last log is {run.digest}."
    )
    return True


def hunt_all(first):
    caught = 0
    for name, bug in BUGS.items():
        run = hunt(bug, first)
        caught += bool(run)
        click.echo(f"{name}: " + (f"seed {run.seed}: {run.failure!s:.100}" if run else "MISSED"))
    click.echo(f"Caught {caught} of {len(BUGS)}.")
    return caught == len(BUGS)


simulate(prog_name="tools/simulate")
