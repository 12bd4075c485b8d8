import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from treadle.text.usage_limits import read_limit

NEW_YORK = ZoneInfo("America/New_York")
NOON = "2026-09-15T12:00-04:00"
HIT = "You've hit your usage limit."


def at(moment):
    return datetime.fromisoformat(moment).timestamp()


def reset(text, said=NOON, patterns=()):
    return read_limit(text, at(said), patterns, NEW_YORK).reset


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("You've hit your limit · resets 5pm (Europe/Paris)", "2026-09-16T17:00+02:00"),
        ("Your limit will reset at 7pm (Europe/Paris).", "2026-09-15T19:00+02:00"),
        ("You're out of extra usage · resets Oct 20", "2026-10-20T00:00-04:00"),
        ("Claude AI usage limit reached|1790000000", "2026-09-21T14:13:20Z"),
        (f"{HIT} Upgrade, or try again at 3:14 PM.", "2026-09-15T15:14-04:00"),
        (f"{HIT}\r\nTry again at Sep 17th, 2026 4:37 PM.", "2026-09-17T16:37-04:00"),
        (f"{HIT} Try again in 2 hours 5 minutes.", "2026-09-15T14:05-04:00"),
        (f"{HIT} Try again in 1 day, 1h and 30s", "2026-09-16T13:00:30-04:00"),
        ("You\u2019ve hit your usage limit ... try again at 7:01 PM", "2026-09-15T19:01-04:00"),
        (f"{HIT} Try again at Mar 17th, 2030 5:46 PM", "2030-03-17T17:46-04:00"),
        ("5-hour limit reached ∙ resets 12am", "2026-09-16T00:00-04:00"),
        ("YOU'VE HIT YOUR LIMIT, RESETS 12:30PM (ASIA/TOKYO)", "2026-09-16T12:30+09:00"),
        ("Weekly limit reached · resets Sep 18 at 9am (UTC)", "2026-09-18T09:00Z"),
        (f"{HIT} Resets 18:30 (Nowhere/Known)", "2026-09-15T18:30-04:00"),
        (f"{HIT} Resets at 11:10 PM GMT+5:30.", "2026-09-15T23:10+05:30"),
        (f"{HIT} Resets 18:30 (utc\u22120300)", "2026-09-15T18:30-03:00"),
        (f"{HIT} Resets at 4:10\u202fPM PDT.", "2026-09-15T16:10-07:00"),
        (f"{HIT} Resets at 18:30 GMT.", "2026-09-15T18:30Z"),
        (f"Built at 3pm. The cache resets at 4pm.\n{HIT} Resets 5pm", "2026-09-15T17:00-04:00"),
    ],
)
def test_a_reset_is_read_in_the_stated_zone_or_else_the_local_one(text, expected):
    assert reset(text) == at(expected)


@pytest.mark.parametrize(
    ("said", "words", "expected"),
    [
        ("2026-12-31T23:00-05:00", "Jan 2, 3pm", "2027-01-02T15:00-05:00"),
        ("2027-12-31T23:00-05:00", "Feb 29", "2028-02-29T00:00-05:00"),
        ("2026-03-07T22:00-05:00", "9am", "2026-03-08T09:00-04:00"),
        ("2026-11-01T01:10-04:00", "1:30am", "2026-11-01T01:30-04:00"),
        ("2026-11-01T01:10-05:00", "1:30am", "2026-11-01T01:30-05:00"),
        ("2026-10-20T10:00-04:00", "Oct 20", "2026-10-21T00:00-04:00"),
    ],
)
def test_the_calendar_is_followed_over_new_year_and_changes_of_the_clock(said, words, expected):
    assert reset(f"{HIT} Resets {words}", said) == at(expected)


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ("2026-09-15T17:00:20-04:00", "5pm"),
        ("2026-09-16T00:01-04:00", "11:59pm"),
        ("2027-01-01T01:00-05:00", "Dec 31, 11pm"),
        (NOON, "Sep 1st, 2026 4:37 PM"),
    ],
)
def test_a_reset_that_has_just_passed_is_not_put_off_to_the_next_day_or_year(said, words):
    assert reset(f"{HIT} Resets {words}", said) < at(said)


def test_with_no_zone_given_the_machines_is_used(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        limit = read_limit(f"{HIT} Resets 5pm", at(NOON))
    time.tzset()
    assert limit.reset == at("2026-09-16T17:00+09:00")


@pytest.mark.parametrize(
    "text",
    [
        "You've hit your org's monthly usage limit",
        "Your workspace is out of credits.",
        f"{HIT} Try again later.",
        f"{HIT} Resets 25:99, or resets Feb 30, or try again in 999999999 days",
    ],
)
def test_a_limit_may_have_no_reset(text):
    assert read_limit(f"Working\n{text}\nBye", at(NOON)) == (text, None)


@pytest.mark.parametrize(
    "text",
    [
        "API Error: 529",
        "503 Service Unavailable. Try again in 5 seconds.",
        'API Error: 429 {"type":"rate_limit_error","message":"Try again at 3:14 PM"}',
        "Rate limit reached for requests. Please try again in 20s.",
        "You've hit your rate limit.",
        "You've hit your rate limit. Please wait for your limit to reset.",
        "You have exhausted your capacity on this model.",
        "Rate limit exceeded. Try again later.",
        "write: Disk quota exceeded",
        "FAILED tests/test_billing.py",
    ],
)
def test_a_brief_error_is_no_usage_limit(text):
    assert read_limit(text, at(NOON)) is None


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("no quota", "No quota until 6:15pm", "2026-09-15T18:15-04:00"),
        ("no quota", "Back at 2026-09-15T20:00:00Z\nno quota", "2026-09-15T20:00Z"),
        (r"no quota for (?P<reset>\w+)", "11:00 no quota for 90m", "2026-09-15T13:30-04:00"),
        (r"until=(?P<reset>\d+)", "until=1790000000000", "2026-09-21T14:13:20Z"),
    ],
)
def test_a_users_pattern_takes_its_reset_from_its_group_or_the_text(pattern, text, expected):
    assert read_limit(text, at(NOON)) is None
    assert reset(text, patterns=[pattern]) == at(expected)


HOUR, MINUTE, ASKS = 3600, 60, None
# By whose message it is: the words that tell it, with sample values, and the seconds to wait.
MESSAGES = {
    "claude": {
        "You've hit your session limit · resets 3pm (America/New_York)": 3 * HOUR,
        "Credit balance is too low": ASKS,
        "You're out of usage credits.": ASKS,
        "You've hit your monthly spend limit.": ASKS,
        "You've hit your channel's monthly spend limit.": ASKS,
        "Your usage allocation has been disabled by your admin": ASKS,
        "Your seat type doesn't include usage credits": ASKS,
    },
    "codex": {
        "You\u2019ve hit your usage limit for small. Try again at 1:30 PM.": 90 * MINUTE,
        "Quota exceeded. Check your plan and billing details.": ASKS,
        "You hit your spend cap set in your workspace.": ASKS,
        "Your workspace is out of credits.": ASKS,
        "To use Codex with your ChatGPT plan, upgrade to Plus": ASKS,
    },
    "pi": {
        "You have hit your ChatGPT usage limit (plus plan). Try again in ~142 min.": 142 * MINUTE,
        "You've reached your ChatGPT workspace's usage limit.": ASKS,
        "Monthly Google AI Ultra allowance reached": ASKS,
        '429 {"code": "subscription_sharing_usage_limit_exceeded"}': ASKS,
        '429 {"type": "FreeUsageLimitError"}': ASKS,
        '429 {"code": "insufficient_quota"}': ASKS,
        "402 This team is out of budget": ASKS,
    },
    "opencode": {
        "weekly usage limit reached. It will reset in 2 days 3 hours.": 51 * HOUR,
        "Usage limit reached. It will reset in less than a minute.": MINUTE,
        "Free usage exceeded, subscribe to Go": ASKS,
    },
    "copilot": {
        "You've hit your session rate limit. Please wait for your limit to reset in 1 hour.": HOUR,
        "You've hit your rate limit. Please wait for your limit to reset in under a minute.": 60,
        "You've reached your weekly rate limit.": ASKS,
        "You've run out of your included AI credits for the month.": ASKS,
        "You've run out of your AI credits.": ASKS,
        "You've reached the spending limit for this session.": ASKS,
        "You've reached your additional usage limit for your plan.": ASKS,
        "Configure which license to use": ASKS,
    },
    "gemini": {
        "You have exhausted your capacity. Your quota will reset after 3h12m5s.": 11525,
        "Usage limit reached for small.\nAccess resets at 4:10 PM GMT-3.": 3 * HOUR + 10 * MINUTE,
        "Please check your plan and billing details.\nPlease retry in 34.5s.": 34.5,
        "Please check your plan and billing details.\nPlease retry in 500ms.": 0.5,
        "Please check your plan and billing details.\nSuggested retry after 60s.": MINUTE,
        "You have exhausted your daily quota on this model.": ASKS,
        "Your project has exceeded its monthly spending cap.": ASKS,
    },
    "a provider": {
        "You have no credits remaining.": ASKS,
        "402 Insufficient Balance": ASKS,
    },
}


@pytest.mark.parametrize(("agent", "text"), [(a, text) for a in MESSAGES for text in MESSAGES[a]])
def test_each_agents_message_is_a_wait_or_a_question(agent, text):
    stated = reset(text)
    assert (stated and stated - at(NOON)) == MESSAGES[agent][text]


@pytest.mark.parametrize(
    "text",
    [
        "E   ValueError: Insufficient balance",
        "FAILED tests/test_plans.py::test_usage_limit_exceeded",
        "I added a check for insufficient credits.",
        '+    return "This campaign is out of budget"',
        "  ✕ warns when the card has reached its spending limit (4 ms)",
        'bank.py:402: raise Declined("insufficient_balance")',
    ],
)
def test_a_projects_own_words_about_money_are_no_limit(text):
    assert read_limit(f"{text}\nError: connection reset", at(NOON), printed=True) is None


@pytest.mark.parametrize("text", [text for said in MESSAGES.values() for text in said])
def test_each_agents_message_is_known_among_a_commands_output(text):
    assert read_limit(f"Working\n{text}", at(NOON), printed=True)
    assert read_limit("Working\nError: Insufficient Balance", at(NOON), printed=True)
