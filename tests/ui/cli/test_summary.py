"""`summary`, and the same view at the end of a run, in a notification and in a job."""

import json
import re

import pytest

from tests.support.project import NAME
from tests.ui.cli.test_parallel import plan

NIGHT = r"""
i=$TREADLE_PLAN_ITEM
case $i$TREADLE_TURN in
    c*) echo "Which database?"; claim BLOCKED; exit ;;
    b*) [ -e "$NOTES/tried" ] && rm -f broken || touch broken "$NOTES/tried" ;;
esac
seq 5 >"made-$i"
sed -i "/\"id\": \"$i\"/,/passes/s/false/true/" prd.json
echo "SUMMARY: Wrote the file of $i"; echo
[ $i = a ] && echo "It is short. I guessed the signature of load(). There is no breaking change."
[ $i = b ] && echo "NOTE: this is a breaking change"
claim NEXT
"""
RUN = "run", "--plan=prd.json", "--name=night", "--agent-command=agent", "--check=! ls broken"


@pytest.mark.parametrize("how", [(), ("--parallel=1",)], ids=["in turn", "in parallel"])
def test_it_tells_what_needs_you_then_what_was_flagged_then_each_item(project, how):
    project.commit(plan(a="", b="", c="", d="c"))
    project.agent(NIGHT)
    run = project.treadle(*RUN, *how, code=40)

    shown = project.treadle("summary", "night").out
    order = "Needs you", "Which database?", "[a] Note: I guessed the signature of load().\n"
    order += "[b] Note: this is a breaking change", "Make a", "1 check passes · Wrote the file of a"
    places = [shown.index(words) for words in (*order, "1 rejected", "Make d")]
    assert places == sorted(places)
    assert "no breaking change" not in shown
    assert run.out.endswith(shown)
    assert project.treadle("summary").out == shown

    rows = json.loads(project.treadle("summary", "night", "--json").out)["rows"]
    results = [(row["id"], row["result"], row["lines"]) for row in rows]
    assert results == [
        ("a", "done", 7),
        ("b", "done", 7),
        ("c", "blocked", None),
        ("d", "to_do", None),
    ]
    assert rows[0]["seconds"] > 0


def test_a_reviews_doubt_is_flagged_in_a_notification_and_a_job_too(project):
    project.agent("touch made; echo 'Add the file'; claim COMPLETE")
    project.agent("echo 'The name is odd.'; echo PASS", name="reviewer")
    job = project.notes / "job.md"
    flags = "--check=true", "--reviewer=command:reviewer", '--notify-command=cat >"$NOTES/sent"'
    ci = "ci", "Mend it", "--agent-command=agent", f"--out={project.notes / 'out'}"
    project.treadle(*ci, *flags, env={"GITHUB_STEP_SUMMARY": str(job)})
    sent = json.loads((project.notes / "sent").read_text())["evidence"]
    for text in (sent, job.read_text(), project.treadle("summary", NAME).out):
        assert "[#1] Review: The name is odd." in text
        assert "✓ #1  Add the file  done" in text


def test_with_no_name_it_covers_this_repositorys_recent_tracks(project):
    project.run()
    other = project.notes / "other"
    project.git("clone", "--quiet", ".", str(other))
    project.run("--name=far", folder=other)

    def names(*flags, **options):
        found = json.loads(project.treadle("summary", "--json", *flags, **options).out)
        return [one["status"]["name"] for one in found]

    assert (names(), names(folder=other), names(folder="..")) == ([NAME], ["far"], [NAME, "far"])
    project.wait_until(lambda: not names("--since=1s"))
    assert "--since" in project.treadle("summary", NAME, "--since=1h", code=2).err


def test_of_many_tracks_those_that_need_you_and_the_latest_are_shown(project):
    project.run("--name=asks", "--agent-command=claim BLOCKED", code=40)
    for number in range(11):
        project.run(f"--name=t{number}", "--worktree")
    out = project.treadle("summary").out
    assert re.findall(r"^(\w+): ", out, re.MULTILINE) == ["asks", *(f"t{n}" for n in range(2, 11))]
    assert "2 more tracks" in out and "t0: " in project.treadle("summary", "--all").out


def test_a_long_plan_is_folded_around_what_went_wrong(project):
    project.commit(
        {"PLAN.md": "".join(f"- [ ] T{n} Do part {n} {'of it ' * 20}\n" for n in range(200))}
    )
    project.agent("""i=$TREADLE_PLAN_ITEM; [ $i = T7 ] && { claim BLOCKED; exit; }
        touch $i; sed -i "s/\\[ ] $i /[x] $i /" PLAN.md; claim NEXT""")
    project.treadle(
        "run", "--plan=PLAN.md", "--agent-command=agent", "--max-iterations=30", code=10
    )
    lines = project.treadle("summary").out.splitlines()
    assert len(lines) < 40
    assert max(map(len, lines)) <= 80
    assert any("T7" in line and "blocked" in line for line in lines)
    assert any("180 more (10 done, 170 to do)" in line for line in lines)
    assert project.treadle("summary", "--all").out.count("Do part") == 200
