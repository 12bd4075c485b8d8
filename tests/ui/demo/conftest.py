import httpx
import pytest


@pytest.fixture
def api(github):
    """A plain client of the fake, at its repository."""
    headers = {"Authorization": f"Bearer {github.token}"}
    with httpx.Client(
        base_url=github.shapes.api, headers=headers, trust_env=False, verify=False
    ) as client:
        yield client
