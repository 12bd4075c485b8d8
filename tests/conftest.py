import gc
import os
import signal

import pytest

gc.set_threshold(80_000)  # As in `treadle`. With Python's 700, a tenth of the time goes on it.
pytest.register_assert_rewrite("tests.support")

from tests.support.browser import Browser, launched  # noqa: E402
from tests.support.github import github  # noqa: E402, F401
from tests.support.machines import other  # noqa: E402, F401
from tests.support.postgres import database, postgres  # noqa: E402, F401
from tests.support.project import Project, link_programs  # noqa: E402
from tests.support.web import web  # noqa: E402, F401


def pytest_xdist_auto_num_workers():
    """A test spends half of its time waiting for the disk or for another process."""
    return 2 * os.cpu_count()


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would search all the tests and modules again.


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return link_programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def project(tmp_path, programs):
    project = Project(tmp_path.resolve(), programs)
    yield project
    project.end_processes()


os.environ.pop("TREADLE_LOG", None)  # No test may reach a developer's own database.
os.environ["GIT_CONFIG_NOSYSTEM"] = "1"  # Nor depend on the machine's settings, such as for LFS.

# A shell's background job ignores SIGINT, and so would every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module")
def chromium():
    with launched() as chromium:
        yield chromium


@pytest.fixture
def browser(chromium):
    browser = Browser(chromium)
    yield browser
    browser.close()
