from hypothesis import given
from hypothesis import strategies as st

from treadle.text.excerpts import clip
from treadle.text.sections import clip_sections, first_lines

SHORT, LONG = "These fail:\ntest_total", "The agent says:\n" + "so\n" * 99 + "there"


def test_what_a_short_section_does_not_need_goes_to_a_long_one():
    assert first_lines(f"{LONG}\n\n{SHORT}", 5, ": see more") == [
        *("The agent says:", "so", "so", "… and 98 more lines: see more", ""),
        *SHORT.splitlines(),
    ]


@given(st.lists(st.sampled_from([SHORT, LONG, ""]), max_size=20), st.integers(20, 500))
def test_the_limit_holds_however_many_sections_there_are(sections, limit):
    assert len(clip_sections("\n\n".join(sections), limit)) <= limit


def test_other_text_is_clipped_as_usual():
    text = "One paragraph.\n\nAnother:\n" * 50
    assert clip_sections(text, 100) == clip(text, 100)
