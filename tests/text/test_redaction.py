import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.text.made_up import KEY, KEY_LINES, RANDOM
from treadle.text.redaction import Redactor, strip_controls

redact = Redactor({})


@pytest.mark.parametrize(
    "hidden",
    [
        "\x1b[1;31m",
        "\x1b[?25l",
        "\x1b]0;title\x07",
        "\x1b]52;c;aGk=\x1b\\",
        "\x1bPdata\x1b\\",
        "\x1b(B",
        "\x9b2J",
        "\x00\x08\r\x7f\x9d",
        "\u202e\u2066\u200b\ufeff",
        "\u200d\u200c\ufe0f",
        "\U000e0068\U000e0069",
        "\udc9d",
    ],
    ids=ascii,
)
def test_controls_and_invisible_characters_are_removed(hidden):
    assert strip_controls(f"a{hidden}b\r\n\tc") == "ab\n\tc"


def test_an_unfinished_escape_does_not_swallow_the_output():
    assert strip_controls("\x1b]0;title\nFAILED\x07") == "0;title\nFAILED"


def test_emoji_and_other_scripts_are_untouched():
    scotland = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
    text = f"👩\u200d💻 ❤\ufe0f 1\ufe0f\u20e3 {scotland} می\u200cروم cafe\u0301 日本語 שלום"
    assert strip_controls(text) == text


@settings(derandomize=True, deadline=None)
@given(st.text("\x1b[]0m;\x07\x9b\x9d\r\n\\a\u200d\u200b\ufe0f\u20e3é"))
def test_stripping_cannot_assemble_a_new_control(text):
    assert not set(strip_controls(text)) & set("\x1b\x07\x9b\x9d\r\u200b")


@pytest.mark.parametrize(
    "prefix", ["sk-ant-", "ghp_", "github_pat_", "glpat-", "xoxb-", "npm_", "hvs.", "hf_"]
)
def test_a_token_is_known_by_its_prefix_even_when_colour_splits_it(prefix):
    assert redact(f"got {prefix}{RANDOM[:9]}\x1b[0m{RANDOM[9:]}.") == "got [redacted]."


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("id {}", "AKIA" + RANDOM[:16].upper()),
        ("id {}", "dapi" + "0f" * 16),
        ("cookie {}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
        ("curl -H 'X: Bearer {}'", RANDOM),
        ("postgres://app:{}@db/shop", "p@ss"),
        ("https://{}@example.com/shop.git", RANDOM),
        ("https://example.com/log?sv=1&sig={}&x=1", RANDOM),
        ("AccountName=shop;AccountKey={};Suffix=x", f"/{RANDOM}=="),
        ("DB_PASSWORD={}", "correcthorse"),
        ('{{"password": "{}"}}', "correct-horse"),
        ("password: {}", "hunter22"),
        ("login --token {}", RANDOM),
        ("token = '{}'", RANDOM),
    ],
)
def test_a_secret_is_masked_and_its_surroundings_kept(line, secret):
    masked = line.format("[redacted]")
    assert redact(line.format(secret)) == masked
    assert redact(masked) == masked


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", " ", "\n12:00:01 | "], ids=ascii)
def test_no_line_of_a_private_key_survives(newline):
    masked = redact(newline.join([*KEY, "done"]))
    assert not [line for line in KEY_LINES if line in masked]
    assert masked.endswith("done")


def test_the_lines_of_a_key_are_masked_without_their_label():
    assert redact("\n".join(KEY_LINES[2:4])) == "[redacted]\n[redacted]"


@pytest.mark.parametrize(
    "line",
    [
        "token = parse(text)",
        "assert key == expected_key",
        "token = self.next_token",
        "connect(password=password, api_key=settings.api_key2)",
        "password: SecretStr",
        'secret = os.environ["APP_SECRET"]',
        'sorted(rows, key="created_at")',
        "key = base64.b64decode(text)",
        "API_KEY=${OTHER_VARIABLE}",
        "tests/test_token.py::test_secret::test_case12 PASSED",
        "KeyError: 'customer_id'",
        "Unexpected token src/app2/main1.ts:120:5",
        "bad credentials tests/test_s3v4.py:112",
        "the bearer authentication failed",
        "pip install sk-learn-extras-for-everyone task-1234567890abcdefghijkl",
        "http://localhost:8080/users/@me ssh://git@example.com/shop",
        "0123456789abcdef" * 4,
        "src/main/java/com/example/shop/orders/OrderServiceIntegration/V2",
    ],
)
def test_ordinary_code_and_test_output_are_untouched(line):
    assert redact(line) == line


def test_the_values_of_secret_variables_are_masked_wherever_they_appear():
    environment = {"shop_token": "plain words", "PGPASSWORD": "plain words (more)"}
    redactor = Redactor(environment | {"SIGNING_KEY": f"/{RANDOM}\nsecond line"})
    text = f"xplain wordsx, plain words (more), second line, /{RANDOM}"
    assert redactor(text) == "x[redacted]x, [redacted], [redacted], [redacted]"


def test_settings_paths_and_short_values_are_not_secrets():
    environment = {
        "PWD": "/home/someone/shop",
        "SSH_KEY": "~/.ssh/id_ed25519",
        "TOKEN_FILE": "token.json",
        "GIT_AUTHOR_NAME": "Some Author",
        "GIT_CONFIG_KEY_0": "safe.directory",
        "MAX_TOKENS": "10000000",
        "USE_AUTH": "disabled",
        "API_KEY": "test",
    }
    text = " ".join(environment.values())
    assert Redactor(environment)(text) == text
