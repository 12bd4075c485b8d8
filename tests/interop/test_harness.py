import json
import re

import pytest

from treadle.actors.checks import Check, Command, JudgePrompt, Reports
from treadle.errors import TreadleError
from treadle.interop.harness import Harness, load_harness

MANIFEST = {
    "name": "kit",
    "focuses": {"tidy": {"prompt": "Is it tidy?"}},
    "sensors": {
        "unit": {"source": {"command": "pytest"}, "output": {"format": "text"}},
        "scan": {"source": {"files": ["scan.json"]}, "output": {"format": "sarif"}},
        "review": {"source": {"focus": "tidy"}, "role": "convergence-verifier"},
        "hint": {"source": {"focus": {"prompt": "Why?"}}, "role": "stuck-recovery"},
    },
}
CHECKS = (
    Check("unit", Command("pytest")),
    Check("scan", Reports(("scan.json",), format="sarif")),
    Check("review", JudgePrompt("judge", "Is it tidy?"), "final"),
    Check("hint", JudgePrompt("judge", "Why?"), "recovery"),
)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def load(folder, manifest):
    write(folder / ".ynh-plugin/plugin.json", manifest)
    return load_harness(".", folder, {})


def test_a_harness_gives_checks_instructions_and_focuses(tmp_path):
    write(tmp_path / "AGENTS.md", "Be brief.\n")
    harness = load(tmp_path, "\ufeff" + json.dumps(MANIFEST, indent=1).replace("\n", "\r\n"))
    assert (harness.checks, harness.instructions, harness.warnings) == (CHECKS, "Be brief.", ())
    assert harness.focus("tidy") == "Is it tidy?"


def test_an_id_is_found_by_its_pointer_and_else_among_the_installed(tmp_path):
    environment = {"HOME": str(tmp_path)}
    write(tmp_path / ".ynh/harnesses/local--kit/.harness.json", {})
    assert load_harness("local/kit", tmp_path, environment).checks == ()
    write(tmp_path / "source/kit/.harness.json", MANIFEST)
    pointer = {"source": str(tmp_path / "source"), "path": "kit"}
    write(tmp_path / ".ynh/installed/local--kit.json", pointer)
    assert load_harness("local/kit", tmp_path, environment).checks == CHECKS
    with pytest.raises(TreadleError, match=r"not installed in .*elsewhere"):
        load_harness("local/kit", tmp_path, {"YNH_HOME": str(tmp_path / "elsewhere")})


def test_every_ignored_part_is_named(tmp_path):
    (tmp_path / "skills").mkdir()
    manifest = {
        "hooks": {"on_stop": []},
        "mcp_servers": {"db": {}},
        "focuses": {"tidy": {"prompt": "Tidy up.", "profile": "ci"}},
        "sensors": {"unit": {"source": {"command": "make"}, "output": {"path": "out"}}},
    }
    (warning,) = load(tmp_path, manifest).warnings
    assert "hooks, mcp_servers, focuses.tidy.profile, sensors.unit.output.path, skills/" in warning


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ('{\n"sensors": }', "line 2 column 12"),
        ('{"sensors": {"a": {}, "a": {}}}', '"a" is given twice'),
        ({"sensors": []}, '"sensors": it must be a table'),
        ({"sensors": {"a": {}}}, 'sensor "a": "source": it must be a table'),
        ({"sensors": {"a": {"source": {"command": "x", "files": ["y"]}}}}, "has both"),
        ({"sensors": {"a": {"source": {"focus": "gone"}}}}, 'no focus "gone"'),
        ({"focuses": {"a": {}}}, 'focus "a": "prompt"'),
    ],
)
def test_a_faulty_manifest_is_refused_with_its_file_and_place(tmp_path, manifest, message):
    with pytest.raises(TreadleError, match=rf"plugin\.json: .*{re.escape(message)}"):
        load(tmp_path, manifest)


def test_a_focus_that_is_not_there_says_what_is(tmp_path):
    with pytest.raises(TreadleError, match="Choose tidy"):
        load(tmp_path, MANIFEST).focus("tidu")
    with pytest.raises(TreadleError, match="Give --harness"):
        Harness().focus("tidy")
