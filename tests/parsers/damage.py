"""Ways to spoil a valid sample."""

import re

from hypothesis import strategies as st

TOKEN = re.compile(r"(?s)\w+|.")
VALUE = re.compile(r'(?<![\w\\])"(?:\\.|[^"\\\n])*"(?!:)|\b(?:\d[\d.]*|true|false)\b')

DEPTHS = (300, 900, 2_000)  # Some parsers build a value that is then too deep to print.
NESTS = [("[", "]"), ('{"a":', "}"), ("{a=", "}"), ("<a>", "</a>"), ("(", ")"), ("env ", "")]
ALIASES = "".join(f"&a{n + 1} [{f'*a{n}, ' * 9}], " for n in range(12))
VALUES = [
    *(opening * depth + "1" + closing * depth for opening, closing in NESTS for depth in DEPTHS),
    *("0", "-1", "9" * 20, "9" * 400, "9" * 5_000, "0x" + "f" * 5_000, "1e999", "NaN", "²", "٣"),
    *("null", "true", "[]", "{}", '""', '" "', f'"{"a" * 5_000}"'),
    *(r'"\ud800"', r'"\udc80"', r'"\u0000"', r'"\UFFFFFFFF"', "&#0;", "&#xD800;"),
    *("&a [*a]", "*a", f"[&a0 a, {ALIASES}]", "{<<: {a: b}}", "!!binary a", "{[a]: b}"),
]
MARKS = [*"\0\ud800\udc80\ufeff\x1b\x85\u2028İ\r\n\t \"'`\\/[]{}()<>$*#%:=,.-|@~", r"\ud800"]


@st.composite
def damaged(draw, samples):
    text = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 3))):
        pattern, replacements = draw(
            st.sampled_from(
                [
                    (VALUE, st.sampled_from(VALUES)),
                    (TOKEN, st.sampled_from(VALUES)),
                    (TOKEN, st.sampled_from(MARKS)),
                    (TOKEN, st.text(max_size=3)),
                    (TOKEN, st.sampled_from(TOKEN.findall(text) or [""])),
                ]
            )
        )
        start, end = draw(st.sampled_from([m.span() for m in pattern.finditer(text)] or [(0, 0)]))
        rest = draw(st.sampled_from([text[end:], text[end:], text[start:], text[end:], ""]))
        text = text[:start] + draw(replacements) + rest
    return text


def with_each_value_replaced(sample):
    """Chance seldom puts the one awkward value in the one field that minds it."""
    for found in VALUE.finditer(sample):
        yield from (sample[: found.start()] + value + sample[found.end() :] for value in VALUES)
