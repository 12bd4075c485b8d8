import pytest
from msgspec.structs import replace

from treadle.actors.fleet import FLEET, Fleet, StartFleet
from treadle.actors.settings import Assignment, Settings
from treadle.actors.track.messages import RequestHalt, Say, Start
from treadle.actors.track.values import Halt
from treadle.actors.watch import state as s
from treadle.actors.watch.events import IssueListing, IssueText
from treadle.actors.watch.pending import step_of
from treadle.adapters.home import Home
from treadle.app.hosting.messenger import NO_HOOKS, SenderHooks
from treadle.app.hosting.runtime import open_runtime
from treadle.app.tracks import Tracks
from treadle.engine.actor import Tell
from treadle.engine.host import Replaced
from treadle.engine.log.store import Fence
from treadle.errors import Refusal

A, B = (Start(Assignment(name, f"{name}-id", "Fix it", f"/{name}"), Settings()) for name in "ab")
STOP = RequestHalt(Halt.STOP_NOW)


@pytest.fixture
def tracks(tmp_path):
    with Tracks.open(Home(tmp_path / "home")) as tracks:
        yield tracks


def message_ids(tracks, name):
    return list(dict.fromkeys(record.cause for record in tracks.log.read(f"track/{name}")))


async def deliver(tracks, *tells, hooks=NO_HOOKS, fence=None):
    async with open_runtime(tracks) as runtime:
        try:
            return await runtime.messenger("track/parent", hooks).deliver(tells, fence)
        except (Refusal, Replaced) as error:
            return error


async def test_a_track_is_started_and_commanded_once_however_often_it_is_told(tracks):
    tells = Tell("start", "track/a", A), Tell("say", "track/a", Say("More", "someone"))
    for _ in range(2):
        assert set(await deliver(tracks, *tells)) == {"track/a"}
    assert message_ids(tracks, "a") == ["command/start", "command/say"]
    assert len(tracks.get("a").user_prompts) == 1


async def test_a_refusal_keeps_the_later_messages_back(tracks):
    tracks.command("a", A, "theirs")
    refusal = await deliver(tracks, Tell("start", "track/a", A), Tell("stop", "track/a", STOP))
    assert str(refusal) == "the name a belongs to another track."
    assert message_ids(tracks, "a") == ["command/theirs"]


async def test_a_withheld_command_is_not_reported_as_accepted(tracks):
    class Withholding(SenderHooks):
        async def before_command(self, sender, tell):
            return None

    tracks.command("a", A, "theirs")
    assert await deliver(tracks, Tell("stop", "track/a", STOP), hooks=Withholding()) == []
    assert message_ids(tracks, "a") == ["command/theirs"]


async def test_a_host_that_was_replaced_commands_nothing(tracks):
    tracks.command("a", A, "start")
    stale = Fence("owner/track/parent", 1)
    assert isinstance(await deliver(tracks, Tell("stop", "track/a", STOP), fence=stale), Replaced)
    assert message_ids(tracks, "a") == ["command/start"]


async def test_a_fleet_finds_the_rival_that_a_release_started_just_before_it_died(tracks):
    tracks.replica_of(FLEET, "f").submit(StartFleet("f", (A, B)), "command/fleet", 0)
    tracks.command("a", A, "start-a-id")
    async with open_runtime(tracks) as runtime:
        await runtime.own("fleet/f", None, replacing=None, until=lambda one: not FLEET.pending(one))
    fleet = tracks.replica_of(FLEET, "f").state
    assert (fleet.started, fleet.waits) == (("a", "b"), 0)
    assert message_ids(tracks, "a") + message_ids(tracks, "b") == [
        "command/start-a-id",
        "command/start-b-id",
    ]


def test_the_keys_that_releases_have_stored_in_tracks_stay_the_same():
    [stop] = FLEET.pending(Fleet("f", (A, B), started=("a", "b"), winner="a"))
    assert stop.tells == (Tell("won-by-a", "track/b", STOP),)
    watch = replace(s.UNSTARTED, terms=replace(s.UNSTARTED.terms, github="Acme/Shop"))
    text = IssueText("Totals", "They are wrong.", "ann", True, "ann", True, ())
    about = {"work": s.IssueWork(text, False, None, "a", "treadle/a"), "pr": None, "step": 7}
    steps = (
        step_of(watch, s.Issue(IssueListing(3, "Totals", ()), phase))
        for phase in (s.Launching(**about), s.Stopping(**about, result="closed"))
    )
    keys = [tell.key for step in steps for tell in step.tells]
    assert keys == ["watch/acme/shop", "issue-3/7/0", "issue-3/7/1"]
