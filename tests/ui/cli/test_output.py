"""Agents and checks that print too much, print oddly or never exit."""

import time

import psutil
import pytest

from tests.support.project import NAME

MB = 1 << 20


def test_a_300_kb_prompt_arrives_whole(project):
    task = "Mend it\n" + "\n".join(f"Step {number}: é" for number in range(25_000))
    project.write({"task.md": task})
    project.run(task="@task.md")
    assert len(task) > 300_000 and task in project.prompts()[0]


def test_a_claim_after_a_20_mb_line_counts(project):
    project.agent(f"head -c {20 * MB} /dev/zero | tr '\\0' x; echo; claim COMPLETE")
    assert len(project.run().out) < 5_000


LONG = [pytest.mark.heavy, pytest.mark.long, pytest.mark.timeout(900)]


@pytest.mark.parametrize("size", [48 * MB, pytest.param(1024 * MB, marks=LONG)])
def test_memory_stays_flat_however_much_an_agent_and_a_check_print(project, size):
    flood = f"yes {'word ' * 40} | head -c {size}; echo"
    project.agent(f"gate before; {flood}; touch loud; claim COMPLETE")
    checks = (f"if [ -e loud ]; then {flood}; fi", "if [ -e loud ]; then gate after; fi")
    host = project.start_run("--check", checks[0], "--check", checks[1])
    project.reached("before")
    memory = psutil.Process(host.pid).memory_info
    before = peak = memory().rss
    project.open("before")
    while not (project.notes / "after.reached").exists():
        assert host.code is None, host
        peak = max(peak, memory().rss)
        time.sleep(0.01)
    project.open("after")
    host.wait()
    assert peak - before < 20 * MB
    assert (project.home / "log.db").stat().st_size < MB


def test_in_the_c_locale_no_character_is_broken_even_across_two_reads(project):
    project.agent(r"""
        printf 'stray \235 byte\nsmile \360\237'; gate half; printf '\230\200\n'; claim COMPLETE
    """)
    host = project.start_run(task="Mend it 🙂", env={"LC_ALL": "C"})
    host.shows("stray \ufffd byte")
    project.open("half")
    assert "smile 😀" in host.wait().out
    assert "Mend it 🙂" in project.prompts()[0]


def test_a_result_counts_though_its_agent_never_exits(project):
    project.agent("claim COMPLETE; exec sleep 600")
    project.run()
    assert project.status()["turns"] == 1
    assert not project.processes()


def test_a_reader_that_leaves_early_causes_no_traceback(project):
    closed = "until [ -e $NOTES/closed ]; do sleep 0.05; done"
    writer = f"{closed}; treadle log {NAME} --json 2>$NOTES/errors; echo $? >$NOTES/code"
    project.agent(f"({writer}) | (exec <&-; touch $NOTES/closed); claim COMPLETE")
    project.run()
    assert (project.notes / "errors").read_text() == ""
    assert (project.notes / "code").read_text() == "141\n"


def test_a_noisy_set_up_agent_and_check_fill_little_disk_and_get_their_true_results(project):
    flood = f"echo first; yes {'word ' * 200} | head -c {60 * MB}; echo"
    project.agent(f'{flood}; [ "$TREADLE_TURN" = 1 ] || touch fixed; claim COMPLETE')
    check = f"{flood}; test -e fixed || (echo 'FAILED: the last line'; exit 1)"
    project.run("--worktree", "--setup", flood, "--check", check)
    assert project.status()["verified"]
    assert "\nFAILED: the last line" in project.prompts()[1].replace("    ", "")
    for job in project.home.glob("spool/*/*/facts"):
        assert sum(part.stat().st_size for part in job.parent.glob("stdout*")) <= 24 * MB
