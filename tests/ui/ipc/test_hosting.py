from collections import Counter

import pytest

GATED = 'echo $TREADLE_TRACK >>"$NOTES/order"; gate $TREADLE_TRACK-$TREADLE_TURN'


def order(project):
    return (project.notes / "order").read_text().split()


def test_two_kills_with_eight_turns_in_flight_send_no_prompt_twice(project, wire):
    project.agent(f'{GATED}; if [ "$TREADLE_TURN" = 1 ]; then claim NEXT; else claim COMPLETE; fi')
    names = [f"t{number}" for number in range(8)]
    project.start_daemon("--max-running", "8")
    for name in names:
        wire.run(name)
    for turn in (1, 2):
        for name in names:
            project.reached(f"{name}-{turn}")
        project.kill_daemon()
        for name in names[:4]:  # These finish with no host, and the rest once adopted.
            project.open(f"{name}-{turn}")
        project.start_daemon("--max-running", "8")
        for name in names[4:]:
            project.open(f"{name}-{turn}")
    project.recorded("TrackEnded", 8)

    assert Counter(order(project)) == dict.fromkeys(names, 2)
    statuses = wire.ask("ListTracks")["tracks"]
    assert [(one["outcome"], one["turns"]) for one in statuses] == [("complete", 2)] * 8


def test_tracks_past_the_limit_go_in_the_order_they_came_even_after_a_kill(project, wire):
    project.agent(f"{GATED}; claim COMPLETE")
    project.start_daemon("--max-running", "1")
    names = ["d", "b", "gone", "c", "a"]
    for count, name in enumerate(names, 1):
        wire.run(name)
        project.recorded("SlotRequested", count)
    project.reached("d-1")
    project.kill_daemon()
    project.start_daemon("--max-running", "1")
    load = wire.ask("Ping")
    assert (load["running"], load["queued"]) == (1, 4)

    wire.ask("RequestHalt", track="gone", halt="stop")
    names.remove("gone")
    for count, name in enumerate(names, 1):
        project.reached(f"{name}-1")
        assert order(project) == names[:count]
        project.open(f"{name}-1")
    project.recorded("TrackEnded", 5)


def test_a_turn_that_is_handed_over_from_the_foreground_takes_up_a_slot(project, wire):
    project.agent(f"{GATED}; claim COMPLETE")
    foreground = project.start_run()
    project.reached("mend-it-1")
    project.treadle("resume", "mend-it", "--detach")
    assert "with the daemon" in foreground.wait().out
    project.wait_until(lambda: wire.ask("Ping")["running"] == 1)
    project.open("mend-it-1")
    project.recorded("TrackEnded")
    assert len(project.prompts()) == 1


@pytest.mark.parametrize(("command", "event"), [("stop", "TrackEnded"), ("pause", "TrackPaused")])
def test_halting_a_detached_track_starts_a_daemon_that_has_died(project, command, event):
    project.agent("gate busy; claim NEXT")
    project.detach()
    project.reached("busy")
    project.kill_daemon()
    assert f"will {command} when" in project.treadle(command, "mend-it").out
    project.open("busy")
    project.recorded(event)
