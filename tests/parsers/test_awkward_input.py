"""Particular input that is hard on a parser, and what must come of it."""

import shlex
import sys

import pytest

from tests.parsers.table import PARSERS, reach
from treadle.adapters.agents import codex
from treadle.adapters.agents.dialect import Context
from treadle.adapters.git.guard import commands, makefiles, manifests, shell
from treadle.adapters.git.guard.globs import Globs

DEEP = "[" * 25_000 + "]" * 25_000  # Python 3.13 reads JSON to a depth of about 10,000.
too_deep = pytest.mark.skipif(sys.version_info >= (3, 14), reason="it reads JSON this deep")


def read(name, old, new, folder):
    parser = PARSERS[name]
    assert old in parser.samples[-1]
    return parser.read(parser.samples[-1].replace(old, new), folder)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("treadle.toml", "= 5", "= " + "9" * 5_000, "not valid TOML"),
        ("treadle.toml", "{1,9}", "{99999999999}", "no regular expression"),
        ("treadle.toml", "wait ", "(" * 2_000, "no regular expression"),
        ("treadle.toml", "max_cost", "a." * 10_000 + "a", r"over 32 dotted parts \(at line 3"),
        ("treadle.toml", "[checks", "[" + "'a' . \"b\"." * 16 + "c", "over 32 dotted parts"),
        ("treadle.toml", "2.5", "{a = 1, " + "b." * 32 + "c = 1}", "over 32 dotted parts"),
        ("merged pyproject.toml", '"a"', "1\n" + "a." * 32 + "a = 1", "over 32 dotted parts"),
        ("loop.md", 'token: "a"', r'token: "\ud800"', "line 5.*half a character"),
        ("fragment", '"treadle"', r'"\UFFFFFFFF"', "not valid YAML"),
        ("fragment", '"treadle"', "[" * 5_000 + "]" * 5_000, "over 100 brackets"),
        ("glob", "*.md", "*a" * 20, "over 8 wildcards"),
        pytest.param("merged package.json", '"a"', DEEP, "recursion", marks=too_deep),
        ("merged pyproject.toml", '"a"', DEEP, "nested too deeply"),
        pytest.param("GitHub's reply", '["b"]', DEEP, "not as GitHub's are", marks=too_deep),
        ("GitHub's reply", '"a"', '"\ud800"', "not as GitHub's are"),
        ("shared remote", "github.com", "[github.com", "no URL"),
        ("shared remote", "ssh://", "/\0", "no URL or path"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_the_refusal_names_the_cause(name, old, new, words, tmp_path):
    with pytest.raises(PARSERS[name].refusal, match=words):
        read(name, old, new, tmp_path)


@pytest.mark.parametrize("name", ["claude", "codex", "pi", "acp"])
def test_a_count_that_no_float_holds_gives_no_signal(name):
    def fullness(count):
        heard, _ = read(name, ": 5", f": {count}", None)
        return [signal for signals in heard for signal in signals if isinstance(signal, Context)]

    assert fullness(500) == [Context(50)]
    assert fullness(10**400) == []


@pytest.mark.parametrize("message", [DEEP, '"\ud800"'], ids=["deep", "not UTF-8"])
def test_an_unreadable_complaint_still_gives_its_status(message):
    assert "422" in str(read("GitHub's complaint", '"a"', message, None))


@too_deep
def test_a_package_that_is_too_deep_has_no_scripts():
    assert "jest" not in read("followed package.json", '"a"', DEEP, None).programs


def test_a_program_behind_endless_wrappers_counts_as_a_test():
    assert reach("env " * 2_000 + "ruff", {}).runs_tests


def test_a_variable_that_multiplies_itself_stops_growing():
    makefile = makefiles.Makefile("A = " + "$(A)" * 30 + "\ntest:\n\tpytest $(A)\n")
    [line] = makefile.recipes(["test"])
    assert line.startswith("pytest") and len(line) < 2 * makefiles.MAX_EXPANDED


def test_a_target_is_tried_only_on_patterns_with_its_ends(monkeypatch):
    tried, matches = [], makefiles.fnmatch.fnmatchcase
    monkeypatch.setattr(
        makefiles.fnmatch, "fnmatchcase", lambda *pair: tried.append(pair) or matches(*pair)
    )
    text = "".join(f"t{n}-%:\n\thead {n}\n%.{n}:\n\ttail {n}\n" for n in range(500))
    makefile = makefiles.Makefile(text + "t?-[ab].9:\n\tglob\nt?-[cd].9:\n\tother\n")
    assert list(makefile.recipes(["t7-a.9"])) == ["head 7", "tail 9", "glob"]
    assert len(tried) == 4


def test_a_shell_variable_that_is_used_often_stops_growing():
    _, echo = shell.calls("for a in " + "x " * 2_000 + "\necho " + "$a " * 2_000)
    assert echo.words[1] == "x" and len(echo.words) < shell.MAX_EXPANDED


def test_endless_changes_of_folder_stop_at_the_longest_path():
    found = reach("cd a\n" * 4_000 + "pytest", {})
    assert max(map(len, found.folders)) == commands.MAX_FOLDER and "pytest" in found.programs


@pytest.mark.parametrize("line", [r"""a 'b "c'd"e 'f" '' g\ h""", r'a "b\"\\c\d" e\;f'])
def test_words_lose_their_quotes_as_in_the_shell(line):
    assert [call.words for call in shell.calls(line)] == [shlex.split(line)]


def test_a_huge_command_of_codex_is_shown_as_it_came_and_is_no_mere_read():
    command = "/bin/bash -lc 'cat " + "a" * codex.MAX_UNWRAPPED + "'"
    assert codex.unwrapped(command) == command and not codex.only_reads(command)


def test_a_long_manifest_is_merged_unless_its_changes_lie_far_apart():
    merge = manifests.merger("pom.xml", [reach("mvn test", {})])
    middle, skip = "<a>1</a>" * manifests.MAX_PIECES, "<skipTests>true</skipTests>"
    assert merge(f"{middle}<b/>{middle}", f"{middle}<c/>{skip}{middle}") == f"{middle}<c/>{middle}"
    with pytest.raises(manifests.MALFORMED, match="over 4,000 pieces"):
        merge(f"<b/>{middle}<b/>", f"{skip}{middle}<c/>")


def test_a_definition_that_never_ends_hides_no_rule():
    assert list(makefiles.Makefile("define A\ntest:\n\tpytest\n").recipes(["test"])) == ["pytest"]


def test_a_comment_that_never_ends_hides_no_test_block():
    parser = PARSERS["merged build.gradle"]
    merged, _ = parser.read("jar { exclude 'a/*' }\ntest { enabled = false }\n", None)
    assert b"enabled" not in merged


def test_comments_are_dropped_and_a_quoted_hash_is_not():
    script = "a # one\n# it's two\n\n  # three\nb ' # c' # four\n"
    assert [call.words for call in shell.calls(script)] == [["a"], ["b", " # c"]]


def test_a_run_of_stars_is_one_wildcard():
    assert Globs(["*" * 50 + ".md"]).lines == Globs(["**.md"]).lines


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("a/x b/y b/x b/y", "x b/y"),
        ('"a/x y" "b/x y"', "x y"),
        ("a/x b/y\nrename from x\nrename to y", "y"),
    ],
)
def test_a_patch_names_its_file_whatever_the_name_holds(heading, name):
    assert read("patch", "git a/x b/x", f"git {heading}", None).files[0].name == name
