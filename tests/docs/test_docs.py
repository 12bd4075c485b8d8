import re

import click
import pytest

from tools import generate
from treadle.cli.main import treadle

PAGES = [generate.ROOT / "README.md", *sorted((generate.ROOT / "docs").glob("*.md"))]


def test_generated_files_have_not_drifted():
    stale = [
        path
        for path, text in generate.files().items()
        if (generate.ROOT / path).read_text() != text
    ]
    assert not stale, "run: python -m tools.generate"


def test_every_command_ends_its_help_with_an_example():
    for context in generate.commands(treadle, click.Context(treadle, info_name="treadle")):
        assert context.command_path in context.command.help.partition("Example")[2]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
