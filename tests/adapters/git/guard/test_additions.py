"""Added tests are told from edits, and a person is shown the edits."""

import pytest

from tests.adapters.git.guarding import Guarded
from treadle.adapters.git.guard.additions import only_added

pytestmark = pytest.mark.usefixtures("no_waiting")

PY = """\
from calc import add

class TestAdd(unittest.TestCase):
    def test_one(self):
        assert add(1, len("a")) == 2

def test_two(shop):
    assert add(2, 2) == 4
"""
JS = """\
const { add } = require('./calc')
import { it } from 'node:test';

describe('add', () => {
  it("doesn't fail", () => {
    assert.match(add(1, 1), /[(']2/)
  })
})
"""
GO = 'package a\n\nimport "testing"\n\nfunc TestA(t *testing.T) {\n\tadd(1)\n}\n'
RS = "#[cfg(test)]\nmod tests {\n    use super::add;\n    #[test]\n    fn a() { add('}'); }\n}\n"
JAVA = "import a.Test;\n\nclass ATest {\n  @Test\n  void a() { add(1); }\n}\n"
SOURCES = {"py": PY, "js": JS, "go": GO, "rs": RS, "java": JAVA}


def changed(ending, change):
    """A pair is a replacement. A text goes at the end, and with `<` before the last bracket."""
    old = SOURCES[ending]
    if isinstance(change, tuple):
        return old.replace(*change)
    head, bracket, tail = old.rpartition("}") if change[0] == "<" else (old, "", "")
    return f"{head}{change.lstrip('<')}\n{bracket}{tail}"


@pytest.mark.parametrize(
    ("ending", "change"),
    [
        ("py", "@pytest.mark.parametrize('n', [1])\ndef test_new(n): assert helper(n)"),
        ("py", "import os\n@pytest.fixture\ndef basket(): return []"),
        ("py", "class TestNew:\n    limit = 3\n    def test_one(self): pass"),
        ("py", "from calc import add\ndef test_new(): pass"),
        ("js", "require('node:test')('new', () => {})"),
        ("py", ("import add", "import add, sub")),
        ("py", ("    def test_one", "    def test_zero(self): pass\n    def test_one")),
        ("js", "<  // Why.\n  it.each([1])('new %s', async (n) => { add(n) });"),
        ("js", "describe('sub', function () {\n  it('works', () => {})\n})"),
        ("js", "function helper(a) { return a }\nconst other = () => 1\nimport fs from 'fs'"),
        ("js", ("{ add }", "{ add, sub }")),
        ("go", "func TestB(t *testing.T) {}\n\nfunc helper() int { return 1 }"),
        ("go", ('import "testing"', 'import (\n\t"os"\n\t"testing"\n)')),
        ("rs", "<    #[test]\n    #[should_panic]\n    fn b() {}"),
        ("rs", ("super::add", "super::{add, sub}")),
        ("rs", "#[cfg(test)]\nmod more {\n    use super::*;\n    #[test]\n    fn b() {}\n}"),
        ("java", "<  @Test\n  void b() throws Exception {}\n  private int helper() { return 1; }"),
        ("java", ("import a.Test;", "import a.List;\nimport a.Test;")),
    ],
)
def test_whole_new_tests_helpers_and_imports_are_additions(ending, change):
    assert only_added(f"a.{ending}", SOURCES[ending], changed(ending, change))


@pytest.mark.parametrize(
    ("ending", "change"),
    [
        ("py", ("(shop):\n", "(shop):\n    return\n")),
        ("py", ("def test_two", "@pytest.mark.skip\ndef test_two")),
        ("py", "add = lambda a, b: 4"),
        ("py", "def test_two(): pass"),
        ("py", "def len(text): return 1"),
        ("py", "from fake import add"),
        ("py", "from fake import *"),
        ("py", "@pytest.fixture(autouse=True)\ndef quiet(): pass"),
        ("py", "@pytest.fixture\ndef shop(): pass"),
        ("py", "def setup_module(): pass"),
        ("py", "class Sneak:\n    calc.add = max"),
        ("py", "def broken(:"),
        ("py", ("\ndef test_two", "    def assertEqual(self, a, b): pass\ndef test_two")),
        ("py", ("\ndef test_two", "    def test_one(self): pass\ndef test_two")),
        ("js", "<  it.only('new', () => {})"),
        ("js", "<  it('new', { only: true }, () => {})"),
        ("js", "require('./patch')('new', () => {})"),
        ("js", "<  beforeEach(() => {})"),
        ("js", "<  function add() { return '2' }"),
        ("js", '<  it("doesn\'t fail", () => {})'),
        ("js", "describe('new', () => { process.exit(0) })"),
        ("js", "it('new', () => {}), process.exit(0)"),
        ("js", ("    assert", "    return\n    assert")),
        ("js", ("describe(", "describe.skip(")),
        ("go", "func init() {}"),
        ("go", "func TestMain(m *testing.M) {}"),
        ("go", ("package", "//go:build never\n\npackage")),
        ("go", ('import "testing"', 'import "testing"\nimport _ "fake"')),
        ("rs", "<    fn add(c: char) {}"),
        ("rs", ("#[test]", "#[test]\n#[ignore]")),
        ("rs", "<    macro_rules! assert_eq { () => {} }"),
        ("java", "<  @BeforeEach\n  void before() {}"),
        ("java", "<  int add(int a) { return 1; }"),
    ],
)
def test_anything_else_is_an_edit(ending, change):
    assert not only_added(f"a.{ending}", SOURCES[ending], changed(ending, change))


NEW = "\n\ndef test_new():\n    assert add(0, 0) == 0\n"


def test_a_claim_names_the_tests_and_settings_that_were_edited(repo):
    same = dict.fromkeys(["tests/test_a.py", "tests/test_b.py", "tests/test_free.py"], PY)
    track = Guarded(repo, same | {"src/a.rs": RS, "src/b.rs": RS, "limit": "1", "tests/gone": ""})
    track.edit({"tests/test_a.py": PY + NEW, "tests/test_new.py": NEW, "app.py": ""})
    track.edit({"src/a.rs": "fn add() {}\n" + changed("rs", "<#[test] fn b() {}")})
    track.edit({"pyproject.toml": "project.name = 'a'\n"})
    assert track.edited() == ()
    track.edit({"tests/test_b.py": "", "tests/test_free.py": "", "src/b.rs": "", "limit": "2"})
    track.edit({"conftest.py": "", "tests/gone": None, "pyproject.toml": "tool.pytest.a = 1\n"})
    assert track.edited(guard=("limit",), allow=("test_free.py",)) == (
        *("conftest.py", "limit", "pyproject.toml", "src/b.rs", "tests/gone", "tests/test_b.py"),
    )


def test_what_a_merge_brought_is_not_the_agents_edit(repo):
    track = Guarded(repo, {"tests/test_a.py": PY, "tests/test_b.py": PY})
    theirs = PY.replace("== 4", "== 5")
    base = track.edit({"tests/test_a.py": theirs, "tests/test_b.py": theirs})
    track.edit({"tests/test_b.py": theirs + NEW})
    assert track.edited(base) == ()


def test_a_fixture_may_not_stand_in_for_one_of_a_conftest(repo):
    track = Guarded(repo, {"tests/test_a.py": PY, "conftest.py": "def shop(till): ..."})
    track.edit({"tests/test_a.py": PY + "@pytest.fixture\ndef till(): ...\n"})
    assert track.edited() == ("tests/test_a.py",)


def test_additions_cause_a_swap_only_if_tests_were_red(repo):
    track = Guarded(repo, {"tests/test_a.py": PY})
    track.edit({"tests/test_a.py": PY + NEW})
    assert track.swap("pytest", "ruff check", failed_at_start=("ruff check",)) is None
    assert "+def test_new" in track.swap("pytest", failed_at_start=("pytest",)).diff


def test_the_diff_has_the_latest_edits_first_and_no_added_tests(repo):
    track = Guarded(repo, dict.fromkeys(["tests/test_a.py", "tests/test_m.py", "z_test.py"], PY))
    many = "".join(NEW.replace("new", f"new_{number}") for number in range(300))
    accepted = track.edit(
        {"tests/test_a.py": PY.replace("== 2", "== 3"), "tests/test_m.py": PY + many}
    )
    track.edit({"z_test.py": PY.replace("\n\ndef", f"\n{many}\ndef").replace("== 4", "== 5") + NEW})
    diff = track.swap("pytest", accepted_tree=accepted).diff
    assert diff.index("== 5") < diff.index("== 3")
    assert "test_new" not in diff and "test_m.py" not in diff


def test_a_new_file_that_does_more_than_define_tests_is_left_out_if_tests_were_red(repo):
    track = Guarded(repo, {"tests/test_a.py": PY})
    track.edit({"tests/test_new.py": f"import calc{NEW}"})
    assert track.swap("pytest", failed_at_start=("pytest",)) is None
    track.edit({"tests/test_new.py": "import calc\ncalc.add = max\n"})
    assert track.swap("pytest") is None
    assert track.swap("pytest", failed_at_start=("pytest",)).paths == ("tests/test_new.py",)


def test_vites_settings_are_put_back_if_its_tests_were_red(repo):
    track = Guarded(repo, {"a.test.js": JS, "vite.config.js": "old"})
    track.edit({"vite.config.js": "new"})
    assert track.swap("vitest run") is None
    assert track.swap("vitest run", failed_at_start=("vitest run",)).paths == ("vite.config.js",)
