import time

from tests.engine.jobs.helpers import until
from treadle.engine.jobs.keeper import grant_lease, lease_remaining, read_clocks


async def test_a_job_is_killed_when_its_lease_lapses_even_if_it_ignores_term(start, tmp_path):
    grant_lease(path := tmp_path / "lease", read_clocks(), 60)
    job = await start("trap '' TERM; echo up; sleep 60", lease=path)
    await until(lambda: job.stdout.read_bytes())
    grant_lease(path, read_clocks(), 0)
    assert (await job.wait()).cause == "lapsed"


async def test_a_job_does_not_start_without_its_lease(start, tmp_path):
    job = await start("touch ran", lease=tmp_path / "none")
    assert (await job.wait()).cause == "lapsed"
    assert not job.started()
    assert not (tmp_path / "ran").exists()


def test_a_reboot_does_not_revive_a_lease(tmp_path):
    grant_lease(path := tmp_path / "lease", (1e9, time.time() - 61), 60)
    assert not lease_remaining(path)
