"""Patches, Markdown and refusals, as a page words them."""

import pytest

from treadle.adapters.pages.diffs import changes_of, lines_of, painted, within
from treadle.adapters.pages.fields import in_form_words
from treadle.adapters.pages.markdown import markdown
from treadle.text.patches import with_line_ends

FILE = "diff --git a/{0} b/{0}\n--- a/{0}\n+++ b/{0}\n@@ -1 +1,2 @@\n--- x\n+++ y\n+z\n"


def shown(name, hunks):
    return [str(text) for _, text in painted(name, list(lines_of(f"@@ -1 +1 @@\n{hunks}")))][1:]


def test_a_patch_with_no_room_keeps_its_files_its_counts_and_its_remark():
    changes = within(changes_of(FILE.format("a b") + FILE.format("c") + "It is too long."), 0)
    assert [(one.name, one.patch.left_out) for one in changes.files] == [("a b", 3), ("c", 3)]
    assert changes[1:] == (4, 2, "It is too long.")


def test_a_string_keeps_its_colour_over_lines_and_only_the_changed_word_is_marked():
    lines = shown("a.py", ' x = """one\n-two <b>\n+too <b>\n """\n')
    assert (
        lines[2]
        == '<mark><span class="string">too</span></mark><span class="string"> &lt;b&gt;</span>'
    )


def test_a_change_at_the_end_of_a_very_long_line_is_marked():
    start = "a, " * 50_000
    assert shown("a.js", f"-{start}old\n+{start}new\n")[1] == f"{start}<mark>new</mark>"


def test_a_line_end_is_shown_only_where_it_may_be_the_change():
    assert with_line_ends("@@\n-a\n+a\r\n") == "@@\n-a\n+a␍\n"
    assert "␍" not in with_line_ends("--- a/x\n+++ b/x\n@@\n-a\r\n+b\r\n")


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=f()>",
        "![](https://example.com/pixel)",
        "[a](javascript:f())",
        "[a](/sign-out)",
        "# Complete and verified",
        "| a |\n|--:|\n| b |",
        "a&#x202e;b",
    ],
)
def test_markdown_fetches_nothing_runs_nothing_and_poses_as_no_heading(text):
    unsafe = "<img", 'href="javascript', 'href="/', "<h1", "style=", "\u202e"
    assert not [part for part in unsafe if part in markdown(text)]


def test_a_refusal_names_fields_but_a_command_keeps_its_flags():
    refusal = "--parallel needs a plan. Give --plan FILE. Or type: treadle run --plan X"
    assert in_form_words(refusal, {"parallel", "plan"}) == (
        "“Items at once” needs a plan. Give “Plan file”. Or type: treadle run --plan X"
    )


def test_code_after_a_docstring_that_began_above_the_hunk_is_no_string():
    lines = list(lines_of('@@ -9 +9 @@\n     Its end.\n     """\n+    return 1\n'))
    assert '<span class="keyword">return' in list(painted("a.py", lines))[-1][1]
