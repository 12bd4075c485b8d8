import json

import pytest
from msgspec.structs import replace

from tests.actors.watch.story import TERMS
from treadle.actors.inbox import Action
from treadle.actors.watch.messages import StartWatch
from treadle.adapters.home import Home
from treadle.app.commands.inbox import ListInboxRequest, SettleRequest
from treadle.app.tracks import Tracks
from treadle.app.watches.commands import Watches
from treadle.errors import TreadleError
from treadle.ui.ipc.messages import perform


def start(project, github, *flags, **options):
    project.agent("claim COMPLETE")
    usual = ("--github", github.name, "--agent-command", "agent")
    return project.treadle("watch", "start", *usual, *flags, **options)


def watch_status(project):
    [status] = json.loads(project.treadle("watch", "status", "--json").out)
    return status


def test_a_watch_has_no_plan_to_run_in_parallel(project, github):
    assert "--parallel" in start(project, github, "--parallel", "3", code=None).err
    assert project.treadle("watch", "status", "--json").out.strip() == "[]"


def test_a_watch_is_directed_in_plain_words(project, github):
    start(project, github, "--every", "5m")
    assert "not understood" in project.treadle("watch", "say", "don't stop", code=1).err
    assert watch_status(project)["state"] != "idle"
    project.treadle("watch", "stop")
    assert "scan every 30m" in project.treadle("watch", "say", "Ralph, check every 30 minutes").out
    assert "at most once" in project.treadle("watch", "say", "poll every 5ms", code=1).err
    assert "issues only" in project.treadle("watch", "say", "just", "issues").out
    assert f"{github.name}: idle" in project.treadle("watch", "say", "status").out
    start(project, github, "--label", "bot")
    status = watch_status(project)
    assert (status["every_seconds"], status["label"]) == (1800, "bot")
    assert status["state"] != "idle"


def test_a_strangers_text_is_shown_whole_and_settled_from_anywhere(project, github):
    body = "Typo.\n" * 50 + "<!-- hidden -->a\u200bb\U000e0041\x1b[2K"
    for _ in range(2):
        github.label(github.open_issue("Mend it", body, by="stranger"), "treadle")
    start(project, github)
    project.wait_until(lambda: len(project.inbox()) == 2)
    first, second = (item["id"] for item in project.inbox())
    assert {(item["track"], item["watch"]) for item in project.inbox()} == {
        (None, first.rpartition(".")[0])
    }
    assert "<!-- hidden -->a<U+200B>b<U+E0041><U+001B>[2K" in project.treadle("inbox").out
    assert "Needs you (2)" in project.treadle("watch", "status").out
    assert "no sandbox" in project.treadle("answer", first, "yes", code=1).err
    project.treadle("reject", first)
    assert [item.id for item in perform(Home(project.home), ListInboxRequest(), "a").items] == [
        second
    ]
    assert perform(Home(project.home), SettleRequest(second, Action.REJECT), "b").changed
    assert "already" in project.treadle("reject", second).out
    assert (project.inbox(), project.prompts()) == ([], [])


def test_roles_are_recorded_and_no_secret_is(project, github):
    app = github.install_app()
    roles = '[roles.Docs]\nchecks = ["true"]\nkeywords = "readme, guide"\napp = "docs"\n'
    project.commit({"treadle.toml": roles})
    assert "TREADLE_DOCS_APP_ID" in start(project, github, code=1).err
    offer = {
        "TREADLE_DOCS_APP_ID": str(app.id),
        "TREADLE_DOCS_APP_PRIVATE_KEY": app.key.read_text(),
    }
    hook = ("--notify-webhook", github.environment["GITHUB_API_URL"] + "/hush")
    start(project, github, "--check", "test -d .", *hook, env=offer)
    [started] = project.events("WatchStarted")
    [role] = started["terms"]["roles"]
    assert (role["name"], role["keywords"], role["app"]) == ("docs", ["readme", "guide"], "docs")
    assert [check["name"] for check in role["settings"]["checks"]] == ["test -d .", "true"]
    assert "hush" not in json.dumps(started)
    assert "PRIVATE KEY" not in json.dumps(started)


def test_bad_terms_start_nothing(project, github):
    assert "--time-zone" in start(project, github, "--quiet-hours", "22:00-07:00", code=1).err
    assert "at most once" in start(project, github, "--every", "0.5s", code=1).err
    assert "--daily-tracks" in start(project, github, "--daily-tokens", "9", code=1).err
    for file in ("push = true", '[roles.docs]\nsandbox = "none"'):
        project.write({"treadle.toml": file})
        assert "unknown key" in start(project, github, code=1).err
    assert json.loads(project.treadle("watch", "status", "--json").out) == []


def test_a_daily_cap_on_tokens_binds_the_fallback_agent_too(project, github):
    project.agent("exit 1", name="pi")
    agents = ("--agent", "pi", "--fallback-agent", "command:agent")
    flags = ("--github", github.name, *agents, "--daily-tokens", "9")
    error = project.treadle("watch", "start", *flags, code=1).err
    assert "the fallback agent command cannot honour --daily-tokens" in error


def test_a_base_in_the_settings_file_is_heeded(project, github):
    project.write({"treadle.toml": 'base = "develop"'})
    assert 'has no branch "develop"' in start(project, github, code=1).err


def test_an_agent_cannot_start_a_watch(project, github):
    attempt = f"treadle watch start --github {github.name} --agent-command agent --push"
    project.agent(f'{attempt} 2>"$NOTES/said"; claim COMPLETE')
    project.run()
    assert "only a person may start a watch" in (project.notes / "said").read_text()


def test_among_several_watches_the_folders_is_taken_or_else_one_must_be_named(tmp_path, project):
    with Tracks.open(Home(project.home)) as tracks:
        watches = Watches(tracks)
        for github, folder in (("Acme/Shop", project.root), ("acme/blog", tmp_path / "blog")):
            terms = replace(TERMS, github=github, repository=str(folder))
            watches.command(github.lower(), StartWatch(terms))

        def chosen(github, folder):
            return watches.choose(github, folder, project.environment).name

        assert chosen(None, project.root) == "acme/shop"
        assert chosen("ACME/Blog", project.root) == "acme/blog"
        with pytest.raises(TreadleError, match="Choose one with --github"):
            chosen(None, project.home)
        with pytest.raises(TreadleError, match="no watch on acme/wiki"):
            chosen("acme/wiki", project.root)
