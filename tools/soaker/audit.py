"""What must hold after a storm, judged by the agents' own notes, the commands and the remote."""

import json
from collections import Counter

from tests.support.waiting import wait_until
from tools.soaker.work import FIXES, ITEMS, PLAN, REPAIR


def audit(work, storm):
    """Gives how each track came to rest."""
    statuses = come_to_rest(work, storm.tracks)
    no_process_is_left(work.project)
    no_prompt_is_repeated(work)
    no_event_is_lost(work, storm)
    each_fix_is_pushed_once(work)
    each_item_lands_once(work.project)
    return Counter(map(how_it_rests, statuses))


def come_to_rest(work, tracks):
    def inactive():
        work.retype()
        return work.inactive(tracks.all().statuses)

    wait_until(inactive, lambda: work.project.treadle("status").out)
    return json.loads(work.project.treadle("status", "--json").out)


def how_it_rests(status):
    if status["inbox"]:
        return f"asks: {status['inbox'][0]['summary']}"
    return "green" if status["name"] == REPAIR else status["outcome"]


def no_process_is_left(project):
    def left():
        return str([(one.pid, one.cmdline()) for one in project.processes()])

    def all_gone():
        if project.daemon_pid():  # The one that replaces the last victim may still be starting.
            project.treadle("daemon", "stop")  # Which ends no agent.
        return not project.processes()

    wait_until(all_gone, left)
    assert "Traceback" not in project.daemon_output(), project.daemon_output()


def no_prompt_is_repeated(work):
    journal = work.journal()
    turns = Counter((note.track, note.turn) for note in journal if note.what == "begin")
    assert max(turns.values(), default=1) == 1, f"a turn was taken twice: {turns.most_common(1)}"
    latest = {}
    for note in journal:
        if note.what == "begin":
            latest[note.track] = note.pid
        assert latest[note.track] == note.pid, f"two agents worked at once: {note}"
    for words in work.said:
        assert sum(words in prompt for prompt in work.project.prompts()) <= 1, f"{words} came twice"


def no_event_is_lost(work, storm):
    project = work.project
    kept = list(storm.tracks.log.scan())
    assert kept[: len(storm.witnessed)] == storm.witnessed, "an event was lost or changed"
    project.treadle("replay", "--verify")
    queued = json.dumps(project.events("PromptQueued"))
    for words in work.said:
        assert queued.count(words) == 1, f"{words} was queued {queued.count(words)} times"
    # So a host's death cost no turn, and no prompt came again under another number.
    replies = json.dumps(project.events("TurnFinished"))
    for pid in {note.pid for note in work.journal()} - storm.struck:
        times = replies.count(f"The reply of {pid}.")
        assert times == 1, f"the reply of agent {pid}, which was spared, counted {times} times"


def each_fix_is_pushed_once(work):
    actions = work.github.actions
    pushed = [push.sha for push in actions.pushes if push.branch == "fix"]
    history = actions.git.run("rev-list", "--reverse", "main..fix").stdout.decode().split()
    assert pushed == history, f"{pushed} were pushed, and the branch has {history}"
    assert len(pushed) <= 1 + FIXES, "a green branch was repaired"


def each_item_lands_once(project):
    """As one commit that has its file and its tick, after all that it needs."""
    landed = []
    for commit in project.git("rev-list", "--reverse", f"main..treadle/{PLAN}").split():
        stories = json.loads(project.git("show", f"{commit}:prd.json"))["userStories"]
        [item] = {story["id"] for story in stories if story["passes"]}.difference(landed)
        changed = project.git("show", "--name-only", "--format=", commit).split()
        assert [file for file in changed if file.startswith("made-")] == [f"made-{item}"]
        assert set(ITEMS[item]) <= set(landed), f"{item} landed before what it needs"
        landed.append(item)
    if project.status(PLAN)["outcome"] == "complete":
        assert sorted(landed) == sorted(ITEMS)
