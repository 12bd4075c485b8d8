"""Outside text, made safe to store and show: no control codes and no secrets.

Every pattern here runs in linear time. Its repeats are bounded, possessive or both, and an
unbounded one that can fail never starts again inside the text it has just read.
"""

import re
from collections.abc import Mapping

MASK = "[redacted]"
MIN_SECRET = 8  # A shorter value turns up in ordinary text by chance.

_ESCAPE = re.compile(
    r"""\x1b (?: \[ [0-?]*+ [ -/]*+ [@-~]                          # colours, cursor moves
               | [\]PX^_] [^\x07\x1b\x9c\n]*+ (?:\x07|\x9c|\x1b\\)  # titles, links, clipboard
               | [ -/]*+ [0-~] )""",
    re.VERBOSE,
)
_CONTROLS = bytes([*range(0x09), *range(0x0B, 0x20), 0x7F])
_EIGHT_BIT_ESCAPE = re.compile(r"\x9b[0-?]*+[ -/]*+[@-~]|\x9d[^\x07\x9c\x9d\n]*+[\x07\x9c]")
_INVISIBLE = re.compile(
    r"[\x80-\x9f\xad\u034f\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164"
    r"\ufeff\uffa0\ufff9-\ufffb]+"
)
# Tags spell out the flags of regions. Anywhere else they are hidden text.
_TAGS = re.compile(
    r"(\U0001f3f4[\U000e0061-\U000e007a]{3,6}\U000e007f)|[\U000e0000-\U000e007f]",
)
# Emoji, Persian and Indic scripts need joiners and selectors. ASCII needs one only in a keycap.
_JOINER = r"[\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]"
_IDLE_JOINERS = re.compile(rf"{_JOINER}(?<![^\x00-\x7f].)(?>{_JOINER}*)(?!\u20e3)")


def is_visible(character: str) -> bool:
    return character in "\n\t" or (character.isprintable() and bool(strip_controls(character)))


def reveal(text: str) -> str:
    """Spell out, as <U+200B>, each character that a reader would not see. Lines and tabs stay."""
    characters = text.replace("\r\n", "\n")
    return "".join(one if is_visible(one) else f"<U+{ord(one):04X}>" for one in characters)


def strip_controls(text: str) -> str:
    """Remove what would steer a terminal or hide from a reader. Newlines and tabs stay."""
    text = _ESCAPE.sub("", text)
    if "\x9b" in text or "\x9d" in text:
        text = _EIGHT_BIT_ESCAPE.sub("", text)
    text = text.encode(errors="ignore").translate(None, _CONTROLS).decode()  # Drops surrogates too.
    if text.isascii():
        return text
    return _IDLE_JOINERS.sub("", _TAGS.sub(r"\1", _INVISIBLE.sub("", text)))


_TOKEN = re.compile(
    r"""(?= [Adeghnprswxy] )  # How each of those below begins. It is quicker to ask this first.
        (?: (?<![A-Za-z0-9]) | (?<=\\[nt]) )
        (?: [sr]k[-_] (?=[\w-]{0,60}[0-9A-Z]) [\w-]{20,}+   # Anthropic, OpenAI, Stripe
          | ghs_ [0-9]{1,20}+ _ [\w.-]{20,}+                # A GitHub App's, in its long form
          | (?:gh[pousr]|npm|hf)_ [A-Za-z0-9]{20,}+         # GitHub, npm, Hugging Face
          | (?:github_pat_|glpat-|hv[sb]\.|pypi-Ag|AIza|ya29\.|whsec_) [\w-]{20,}+
          | (?:xox[a-z]|xapp)- [\w-]{10,}+                  # Slack
          | (?:AKIA|ASIA) [A-Z0-9]{16} \b                   # AWS
          | dapi [0-9a-f]{32}                               # Databricks
          | (?<![_-]) eyJ [\w-]{8,}+ \. [\w-]{8,}+ \. [\w-]*+  # JSON web tokens
        )""",
    re.VERBOSE | re.ASCII,
)
_BREAKS = r"(?>(?:\s|\\[nr])*)"
_BASE64 = "[A-Za-z0-9+/=]"
_KEY_LABEL = "[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_KEY_END = re.compile(
    rf"(?<!{_BASE64}){_BASE64}{{4,}}+(?=(?:\n[^\n]{{0,40}}|(?:\\r)?\\n| )-----END {_KEY_LABEL})"
)
_KEY_BODY = re.compile(rf"-----BEGIN {_KEY_LABEL}{_BREAKS}({_BASE64}{{16,}}+)")
# A key's lines are 64 wide, or 70 from OpenSSH. A cut may have parted them from their label.
_KEY_LINE = re.compile(rf"(?<!\S)[+-]?{_BASE64}{{64}}(?:{_BASE64}{{6}})?$", re.MULTILINE)
# In each of these, group 1 is the label that gives the secret away, and is kept.
_LABELLED = [
    re.compile(pattern)
    for pattern in [
        rf"(-----BEGIN {_KEY_LABEL}{_BREAKS})(?>(?:{_BREAKS}{_BASE64}{{16,}}+)+)",
        r"(://[^\s/:@]{0,256}+:)[^\s/]{1,256}(?=@)",
        r"(://)[\w-]{20,256}+(?=@)",
        r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]++",
        r"(?i)(authorization[\"']?[:=] ?[\"']?(?:basic|bearer|token) )[\w.~+/=-]{8,}+",
        r"(?i)(bearer )(?=[\w.~+/-]{0,40}[0-9])[\w.~+/=-]{8,}+",
        r"(?i)([?&;](?:sig|signature|x-amz-signature)=)[\w%+/=-]{16,}+",
    ]
]
# Each name below holds one of these, which are far quicker to look for.
_ASSIGNED_WORDS = ("pass", "secret", "credent", "key", "token")
_ASSIGNMENT = re.compile(
    r"""(?P<name> pass(?:word|wd|phrase) | secret | credentials?
                | (?:api|access|account|auth|private|secret)[_-]?(?:key|token)
                | (?P<vague> key | token ) )
        (?P<sign> \\?["']? [ \t]{0,8} (?::=|=>|[:=]) [ \t]{0,8} | [ ](?=[^\s"']{0,40}[0-9]) )
        (?P<quote> \\?["'] )?
        (?P<value> (?(quote) [^\s"'\\]{8,}+ | (?![:=]) [^\s"'\\`,;&()\[\]{}<>]{8,}+ ) )
        (?P<call> [(\[] )?""",
    re.VERBOSE | re.IGNORECASE,
)
_RANDOM = re.compile(r"[0-9][A-Za-z]++[0-9]|[A-Za-z][0-9]{3}(?<!sha256)(?<!sha512)")
_REFERENCE = re.compile(r"[$%{<*\[]|~?/|\.\.?/|\w{1,10}://")  # Says where a secret is kept.

SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|CREDENTIALS?"
    r"|(?<![^_])(?:KEY|PASS|PWD|PAT|AUTH|DSN|COOKIE|WEBHOOK))(?![^_])"
)
_SETTING_NAME = re.compile(
    r"^GIT_CONFIG_KEY|_(?:FILE|PATH|DIR|NAME|USER|TYPE|MODE|METHOD|PROVIDER|BACKEND|HOST)$"
)
_SWITCHES = {"disabled", "required", "optional", "undefined"}


class Redactor:
    """Strips controls, then masks an environment's secrets and whatever is shaped like one."""

    def __init__(self, *environments: Mapping[str, str]) -> None:
        secrets = {
            part
            for environment in environments
            for name, value in environment.items()
            if _holds_secret(name.upper(), value)
            # An excerpt may keep only some lines of a value.
            for part in map(str.strip, strip_controls(value).split("\n"))
            if len(part) >= MIN_SECRET
        }
        # Longest first, since one secret may hold another.
        self.secrets = sorted(secrets, key=lambda secret: (-len(secret), secret))

    def __call__(self, text: str) -> str:
        text = strip_controls(text)
        for secret in self.secrets:
            text = text.replace(secret, MASK)
        return mask_shapes(text)


def keys_in(text: str) -> set[str]:
    """The tokens and private keys that can be told by their look alone."""
    found = set(_TOKEN.findall(text))
    return found | set(_KEY_BODY.findall(text)) if "PRIVATE KEY" in text else found


def mask_shapes(text: str) -> str:
    """Mask the secrets that can be told by their look or by the words before them."""
    if "PRIVATE KEY" in text:
        text = _KEY_END.sub(MASK, text)
    for pattern in _LABELLED:
        text = pattern.sub(rf"\1{MASK}", text)
    text = _KEY_LINE.sub(lambda line: MASK if _is_base64(line[0]) else line[0], text)
    text = _TOKEN.sub(MASK, text)
    folded = text.casefold()
    if any(word in folded for word in _ASSIGNED_WORDS):
        text = _ASSIGNMENT.sub(_mask_assignment, text)
    return text


def _mask_assignment(match: re.Match[str]) -> str:
    """Mask `password = "…"` and its kin, unless the value is code or an ordinary word."""
    name, sign, value = match["name"], match["sign"], match["value"]
    if match["call"] or _is_reference(value):
        return match[0]
    random = bool(_RANDOM.search(value)) or _is_base64(value)
    if sign == " ":  # Most often prose, with a file's name after it.
        secret = random and not re.search("[.:]", value)
    elif random or match["vague"]:
        secret = random
    else:
        literal = match["quote"] or (name.isupper() and sign == "=")
        secret = bool(literal or (re.search("[0-9]", value) and not re.search("[_.]", value)))
    return f"{name}{sign}{match['quote'] or ''}{MASK}" if secret else match[0]


def _holds_secret(name: str, value: str) -> bool:
    if not SECRET_NAME.search(name) or _SETTING_NAME.search(name):
        return False
    is_path = value.startswith(("/", "~/", "./", "../")) and not _is_base64(value.split()[0])
    return not is_path and value.lower() not in _SWITCHES


def _is_reference(value: str) -> bool:
    return bool(_REFERENCE.match(value)) and not _is_base64(value)


def _is_base64(word: str) -> bool:
    """Two in five characters of random base64 are capitals; names and paths have far fewer."""
    sample = word[:100]
    if not re.fullmatch(rf"-?{_BASE64}{{24,}}", sample) or sample.isupper():
        return False
    return sum(map(str.isupper, sample)) > len(sample) / 5
