"""The manual, held against the code."""

import re
import subprocess

import click
import pytest

from tools import generate
from treadle.adapters.github import credentials
from treadle.ui.cli.main import treadle

ROOT = generate.ROOT
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def command_lines(page):
    """What follows `treadle` in each example and each span of code."""
    examples = "\n".join(FENCE.findall(page.read_text())).replace("\\\n", "")
    yield from re.findall(r"^(?:\$ )?(?:treadle|tools/run) ([^#\n]+)", examples, re.MULTILINE)
    yield from re.findall(r"`treadle\s([^`]+)`", prose(page))


def unknown_words(line):
    words = re.sub(r"""'[^']*'|"[^"]*\"""", "TEXT", line).split()
    command = treadle
    while isinstance(command, click.Group) and words and words[0][0].isalpha():
        name = words.pop(0)
        if (command := command.get_command(click.Context(command), name)) is None:
            return [name]
    known = {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)}
    return [word for word in words if re.match(r"--?\w", word) and word not in {*known, "--help"}]


def variables(text):
    return set(re.findall(r"\bTREADLE_[A-Z_]*[A-Z]\b", text))


def test_generated_files_have_not_drifted():
    stale = [path for path, text in generate.files().items() if (ROOT / path).read_text() != text]
    assert not stale, "run: python -m tools.generate"


def test_the_settings_page_names_exactly_the_variables_in_the_code():
    source = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    used = variables(source) | {credentials.ID, credentials.KEY, credentials.KEY_FILE}
    assert variables((DOCS / "reference/settings.md").read_text()) == used, "edit tools/settings.md"


def test_every_command_ends_its_help_with_an_example():
    for context in generate.commands(treadle, click.Context(treadle, info_name="treadle")):
        assert context.command_path in context.command.help.partition("Example")[2]


@each_page
def test_command_lines_name_real_commands_and_flags(page):
    assert [line for line in command_lines(page) if unknown_words(line)] == []


@pytest.mark.parametrize(
    ("line", "unknown"),
    [("rnu", ["rnu"]), ("watch begin", ["begin"]), ('stop "--x" --now --push', ["--push"])],
)
def test_a_command_or_flag_that_does_not_exist_is_noticed(line, unknown):
    assert unknown_words(line) == unknown


@each_page
def test_links_and_their_anchors_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_index_lists_every_page():
    index = (DOCS / "README.md").read_text()
    paths = {str(page.relative_to(DOCS)) for page in DOCS.rglob("*.md")} - {"README.md"}
    assert {path for path in paths if f"({path})" not in index} == set()


def test_the_readme_lists_every_guide():
    readme = (ROOT / "README.md").read_text()
    guides = {str(page.relative_to(ROOT)) for page in DOCS.glob("guides/*.md")}
    assert {path for path in guides if f"({path})" not in readme} == set()


def test_the_tutorial_runs_and_prints_what_it_shows(project, tmp_path):
    page = (DOCS / "tutorial.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    [shown] = re.findall(r"```console\n(.*?)```", page, re.DOTALL)

    done = subprocess.run(
        ["sh", "-ec", f"{script}sh check.sh"],
        cwd=tmp_path,
        env=project.environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    printed = iter(done.stdout.splitlines())
    assert [line for line in shown.splitlines() if line not in printed] == []


def test_each_guarantee_names_tests_that_exist():
    _, *guarantees = re.split(r"\n## \d\. ", (DOCS / "reference/guarantees.md").read_text())
    assert guarantees
    for guarantee in guarantees:
        named = re.findall(r"`(tests/[^`]+)`", guarantee)
        assert named, guarantee.partition("\n")[0]
        assert [path for path in named if not (ROOT / path).is_file()] == []
