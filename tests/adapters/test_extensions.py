import os

import pytest

from treadle.adapters import extensions
from treadle.adapters.extensions import (
    MARKER,
    MAX_CHARACTERS,
    MAX_LINES,
    Folder,
    find_fragments,
    read_fragment,
)
from treadle.errors import TreadleError


def fragment(body="Be brief.", front="inject_into: [session_start, correction]"):
    return f"---\n{front}\n---\n{body}\n"


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        fragment(),
        "\ufeff" + fragment().replace("\n", "\r\n"),
        "<!-- tool:auto-installed -->\n\n" + fragment(),
        "\n\n" + fragment().replace("---", "---  ") + "\n\n",
        fragment(front="Inject-Into:\n  - Session Start\n  - CORRECTION\nversion: 1.0"),
    ],
)
def test_a_fragment_reads_the_same_however_it_was_saved(tmp_path, text):
    read = read_fragment(save(tmp_path / "brief.md", text))
    assert (read.name, read.text) == ("brief", "Be brief.")
    assert read.points == ("session_start", "correction")


def test_a_rule_in_the_text_does_not_end_it(tmp_path):
    assert read_fragment(save(tmp_path / "a.md", fragment("A\n---\nB"))).text == "A\n---\nB"


@pytest.mark.parametrize("points", ["", "inject_into: [after-mcp-detection]"])
def test_a_squad_fragment_is_added_at_the_start_of_a_session(tmp_path, points):
    path = save(tmp_path / "a.md", fragment(front=f"name: a\nextends: squad\n{points}"))
    assert read_fragment(path, squad=True).points == ("session_start",)


def test_squads_folders_hold_only_what_extends_squad(tmp_path):
    with pytest.raises(TreadleError, match="extends: squad"):
        read_fragment(save(tmp_path / "a.md", fragment()), squad=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# Title\n" + fragment(), "above any title"),
        ("---\ninject_into: repair\nBe brief.", "does not begin with front matter"),
        (fragment(front="inject_to: repair"), 'no "inject_into"'),
        (fragment(front="inject_into: [repairs]"), 'no point "repairs"'),
        (fragment(front="inject_into: {a: b}"), '"inject_into": it must be text'),
        (fragment(front="extends: vim"), 'extends "vim"'),
        ("\n" + fragment(front="a: b\nc: d: e"), "not valid YAML, at line 4"),
        (fragment(front="- repair"), "table of names"),
        (fragment(" "), "no text"),
        (fragment("line\n" * (MAX_LINES + 1)), "over 200 lines"),
        (fragment("x" * MAX_CHARACTERS), "over 40,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_fragment_is_refused_with_its_path_and_the_cause(tmp_path, text, cause):
    with pytest.raises(TreadleError, match=f"bad.md: .*{cause}"):
        read_fragment(save(tmp_path / "bad.md", text))


def test_a_later_folder_replaces_by_name_and_a_skipped_file_replaces_nothing(tmp_path):
    user, project = tmp_path / "user", tmp_path / "project"
    for name in ("b", "c"):
        save(user / f"{name}.md", fragment(f"user {name}"))
    save(project / "a.md", fragment("project a"))
    save(project / "B.MD", fragment("project b"))
    save(project / "c.md", "No front matter.")
    save(project / "d.md.new", fragment("offered"))
    os.mkfifo(project / "pipe.md")

    folders = [
        Folder(tmp_path / "absent", "user"),
        Folder(user, "user"),
        Folder(project, "project"),
    ]
    found = find_fragments(folders)

    assert [one.text for one in found.fragments] == ["project a", "project b", "user c"]
    assert [one.fragment.text for one in found.replaced] == ["user b"]
    assert [one.path.name for one in found.skipped] == ["c.md", "pipe.md"]


def install(source, folder):
    return extensions.install(source, folder, source.parent / "backups")


def test_an_update_keeps_the_edits_of_a_user_who_left_the_marker(project):
    project.write({"rules.md": fragment("one")})
    project.treadle("extensions", "install", "rules.md", "--project")
    with (project.root / ".treadle/extensions/rules.md").open("a") as file:
        file.write("My own words.\n")
    said = project.treadle("extensions", "install", "rules.md", "--project").out
    [backup] = project.home.glob("replaced-extensions/*")
    assert str(backup) in said and backup.read_text().endswith("My own words.\n")


def test_an_installed_file_is_updated_until_its_user_removes_the_marker(tmp_path):
    source, folder = tmp_path / "rules.md", tmp_path / "extensions"
    target = folder / "rules.md"

    assert install(save(source, fragment("one")), folder).result == "installed"
    assert install(source, folder).result == "unchanged"
    assert install(save(source, fragment("two")), folder).result == "updated"
    assert target.read_text() == f"{MARKER}\n\n{fragment('two')}"

    save(target, fragment("mine"))
    done = install(save(source, fragment("three")), folder)
    assert (done.result, read_fragment(target).text) == ("kept", "mine")
    assert (done.offer.name, read_fragment(done.offer).text) == ("rules.md.new", "three")


def test_a_link_that_a_user_made_is_kept(tmp_path):
    mine = save(tmp_path / "dotfiles/rules.md", f"{MARKER}\n{fragment('mine')}")
    (tmp_path / "rules.md").symlink_to(mine)
    assert install(save(tmp_path / "new/rules.md", fragment()), tmp_path).result == "kept"
    assert read_fragment(tmp_path / "rules.md").text == "mine"


def test_a_bad_fragment_is_not_installed(tmp_path):
    with pytest.raises(TreadleError, match="front matter"):
        install(save(tmp_path / "a.md", "Text."), tmp_path / "extensions")
    assert not (tmp_path / "extensions").exists()
