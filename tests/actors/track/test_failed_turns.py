from tests.actors.story import TASK, Story, tag
from treadle.actors.turns import Ending, PromptDelivery
from treadle.engine.actor import Timer


def test_failures_climb_the_ladder_and_end_with_the_real_cause():
    story = Story(retry_delay=2.0)
    steps = []
    while True:
        story.end_turn(Ending.FAILED, "API Error: 529")
        if story.status.outcome:
            break
        steps.append((story.sleep(), story.session))
    retries = [2, 4, 6, 8, 10]
    assert steps == [*((s, 1) for s in retries), (10, 2), *((s, 2) for s in retries)]
    assert (story.status.outcome, story.status.reason) == ("agent_error", "API Error: 529")
    assert story.status.seconds == 70


def test_a_good_turn_resets_the_ladder():
    story = Story(retry_delay=1.0)
    for _ in range(4):
        story.end_turn(Ending.FAILED)
        story.sleep()
    story.reply("No tag.")
    story.end_turn(Ending.FAILED)
    assert story.sleep() == 1


def test_after_a_provider_error_no_timer_ends_long_work_and_its_claim_is_accepted():
    story = Story(["pytest"])
    story.end_turn(Ending.FAILED, "API Error: 529")
    story.sleep()
    for text in ("Reading.", "Editing.", "Testing.", tag("NEXT")):
        assert not any(isinstance(effect, Timer) for effect in story.pending)
        assert story.turn.controls.seconds > 3600
        story.now += 200
        story.reply(text, seconds=200)
    assert (story.status.iteration, story.status.errors, story.status.outcome) == (2, 1, None)


def test_a_fatal_failure_is_not_tried_again():
    story = Story()
    story.end_turn(Ending.FATAL, "Invalid API key")
    assert (story.status.outcome, story.status.turns) == ("agent_error", 1)


def test_an_agent_that_never_reads_its_prompt_gets_a_few_tries():
    story = Story()
    for _ in range(2):
        story.end_turn(Ending.FAILED, "bad flag", PromptDelivery.UNSENT)
        story.sleep()
        assert TASK in story.prompt
    story.end_turn(Ending.FAILED, "bad flag", PromptDelivery.UNSENT)
    assert (story.status.outcome, story.status.reason) == ("agent_error", "bad flag")


def test_a_prompt_that_the_agent_took_back_is_sent_again_with_every_retry():
    story = Story()
    for _ in range(5):
        story.end_turn(Ending.FAILED, "503", PromptDelivery.UNSENT, withdrawn=True)
        story.sleep()
        assert TASK in story.prompt


def test_a_killed_agent_is_told_to_go_on_and_the_baseline_stands():
    story = Story(["pytest"])
    story.failing["pytest"] = "broken before the kill"
    story.end_turn(Ending.KILLED)
    assert (story.session, TASK in story.prompt) == (1, False)
    story.claim("NEXT")
    assert "broken before the kill" in story.prompt
    assert story.status.iteration == 1


def test_an_agent_without_memory_is_told_again_what_its_broken_turn_was_told():
    story = Story(["pytest"], agent="command", agent_command="agent")
    story.failing["pytest"] = "1 failed: test_totals"
    story.claim("COMPLETE")
    for _ in range(2):
        story.end_turn(Ending.FAILED)
        story.sleep()
        assert story.prompt.count("test_totals") == 1
