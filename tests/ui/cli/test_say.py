"""`say`, `queue` and `withdraw`, with real hosts."""

import json
import os
import signal

from tests.support.project import NAME

WORDS = "Mind the docs."


def hearings(project):
    return [prompt.count(WORDS) for prompt in project.prompts()]


def test_words_said_across_crashes_are_in_one_prompt_and_withdrawn_ones_in_none(project):
    project.agent('gate "$TREADLE_TURN"; [ "$TREADLE_TURN" = 2 ] || claim COMPLETE')
    project.open("3")
    host = project.start_run()
    project.reached("1")
    project.treadle("say", NAME, "Wrong.\nQuite wrong.")
    host.kill()
    assert "treadle resume" in project.treadle("say", NAME, WORDS).out
    assert "p2 (person)\n    │ Wrong.\n    │ Quite wrong.\np3" in project.treadle("queue", NAME).out
    project.treadle("withdraw", NAME, "p2")
    assert f"Queued p3: {WORDS}" in project.treadle("status", NAME).out
    host = project.start_run()
    project.open("1")
    project.reached("2")
    host.kill()
    assert "not waiting" in project.treadle("withdraw", NAME, "p3", code=1).err
    project.open("2")
    project.run()
    assert hearings(project) == [0, 1, 0]
    assert "Wrong." not in "".join(project.prompts())


def test_a_repeated_say_wakes_a_detached_track_once_though_the_daemon_dies(project):
    project.run("--detach")
    project.recorded("TrackEnded")
    say = ("say", NAME, WORDS, "--id", "docs")
    rivals = [project.start(*say) for _ in range(2)]
    assert sum("Queued" in rival.wait().out for rival in rivals) == 1
    project.recorded("TrackEnded", 2)
    os.kill(json.loads(project.treadle("daemon", "status", "--json").out)["pid"], signal.SIGKILL)
    assert "had that already" in project.treadle(*say).out
    project.treadle("say", NAME, "And the tests.")
    project.recorded("TrackEnded", 3)
    assert hearings(project) == [0, 1, 0]


def test_an_empty_text_or_key_is_refused(project):
    assert "not empty" in project.treadle("say", NAME, " ", code=1).err
    assert "not empty" in project.treadle("say", NAME, WORDS, "--id", "", code=1).err


def test_wakes_on_prompt_a_foreground_track_in_the_daemon_until_it_is_at_a_limit(project):
    project.run("--max-turns", "2")
    assert "is with the daemon" in project.treadle("say", NAME, WORDS).out
    project.recorded("TrackEnded", 2)
    assert hearings(project) == [0, 1]
    advice = f"is at a limit. Next: treadle resume {NAME} --max-turns 4"
    assert advice in project.treadle("say", NAME, "And the tests.").out
    assert len(project.events("TrackEnded")) == 2
