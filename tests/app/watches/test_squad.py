import pytest

from tests.app.watches.watching import Watching
from treadle.errors import TreadleError
from treadle.interop import squad

TEAM = """\
# Team

## Coordinator

| Name | Role |
|------|------|
| Squad | Coordinator |

## Members

| Name | Role | Charter |
|------|------|---------|
| **Ripley** | Lead | [charter](agents/ripley.md) |
| Mary Ann | Backend Dev | |
| Lambert | QA | |
| Scribe | Session Logger | |
| Ralph | Work Monitor | |
"""
ROUTING = """\
# Routing

## Work Type → Agent

| Work Type | Agent | Examples |
|---|---|---|
| Storage | Mary Ann 🔧 | schema, migration |
| Design | Kane | logo |
| Logging | Scribe | minutes |

## Module Ownership

| Module | Primary | Secondary |
|---|---|---|
| `src/core/` | — | Ripley |
"""


def read(root, team, routing):
    (root / ".squad").mkdir()
    (root / squad.TEAM).write_bytes(team.encode())
    (root / squad.ROUTING).write_bytes(routing.encode())
    return squad.read(root)


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("Members", "TEAM ROSTER").replace("Agent", "Route to"),
    ],
)
def test_members_become_roles_however_the_files_are_saved(tmp_path, saved):
    roles, [warning] = read(tmp_path, saved(TEAM), saved(ROUTING))
    assert {name: role["keywords"] for name, role in roles.items()} == {
        "ripley": ("src/core/",),
        "mary-ann": ("schema", "migration"),
        "lambert": ("test", "bug", "fix"),
    }
    assert roles["ripley"]["instructions"] == "You are Ripley, the team's Lead."
    assert '"Kane"' in warning


def test_a_roster_without_its_table_is_named(tmp_path):
    with pytest.raises(TreadleError, match=r"team\.md has no table"):
        read(tmp_path, "## Members\n- Ripley\n", ROUTING)


@pytest.mark.heavy
def test_the_lead_takes_an_issue_that_fits_nobody(project, github):
    watch = Watching(project, github)
    project.commit({str(squad.TEAM): TEAM})
    watch.issue("Mend the database", labels=["squad"])
    watch.issue("Think ahead", labels=["squad"])
    watch.start("--label", "squad")
    project.recorded("IssuePickedUp", 2)
    roles = {event["issue"]: event["role"] for event in project.events("IssuePickedUp")}
    assert roles == {1: "mary-ann", 2: "ripley"}


def test_a_team_past_the_limit_is_refused(tmp_path):
    crowd = "".join(f"| Dev {number} | QA | |\n" for number in range(squad.MAX_MEMBERS))
    with pytest.raises(TreadleError, match="over 100 members"):
        read(tmp_path, TEAM + crowd, ROUTING)
