import pytest

from treadle.actors.ci import RepairPolicy
from treadle.adapters.github import checks, client, evidence
from treadle.adapters.github.repositories import connect


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    for module in (checks, client, evidence):
        monkeypatch.setattr(module, "RETRY_SECONDS", (0, 0))


@pytest.fixture
async def repository(github):
    return await connect(github.environment, github.name)


@pytest.fixture
def policy(github):
    return RepairPolicy(github.name, "origin", "main", 1, until=0, push=False, poll_interval=0.02)


@pytest.fixture
def app(github):
    app = github.install_app()
    named = {"TREADLE_APP_ID": str(app.id), "TREADLE_APP_PRIVATE_KEY_FILE": str(app.key)}
    github.project.environment |= named
    return app
