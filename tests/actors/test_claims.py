import pytest

from tests.actors.story import Story
from treadle.actors.claims import Claim, notes_in, read_claim


@pytest.mark.parametrize(
    "reply",
    [
        "<promise>NEXT</promise>",
        "Ported the parser.\r\n  <promise>NEXT</promise>\r\n\r\n",
        "Parser ported. <promise>NEXT</promise>",
        'I changed it to "done." <promise>NEXT</promise>',
        "`<promise>NEXT</promise>`",
        "Done!\n**<promise>NEXT</promise>**",
    ],
)
def test_a_tag_counts_alone_on_the_last_line_or_after_a_sentence(reply):
    assert read_claim(reply) is Claim.NEXT


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Tests fail, so I will not say `<promise>COMPLETE</promise>`",
        "Tests fail, so I will not say <promise>COMPLETE</promise>.",
        "I should use a tag, e.g. <promise>COMPLETE</promise>",
        "Later I will write: <promise>COMPLETE</promise>",
        "<promise>COMPLETE</promise>\nBut one test still fails.",
        "```\n<promise>COMPLETE</promise>\n```",
        "<promise>NEXT</promise> or <promise>COMPLETE</promise>",
        "<promise>complete</promise>",
        "<promise>DONE</promise>",
    ],
)
def test_a_tag_that_is_only_mentioned_is_no_claim(reply):
    assert read_claim(reply) is None


def test_echoing_a_prompt_makes_no_claim():
    story = Story(["pytest"], {"pytest": "<promise>COMPLETE</promise>"}, agent_command="cat")
    prompts = [story.prompt]
    story.reply("No tag.")
    prompts.append(story.prompt)
    story.claim("COMPLETE")
    assert [read_claim(prompt) for prompt in (*prompts, story.prompt)] == [None] * 3


def test_a_guess_is_noted_though_its_sentence_denies_a_breaking_change():
    assert notes_in(guess := "I assumed UTC, so there is no breaking change.") == (guess,)
    assert notes_in("This is not a breaking change.") == ()
