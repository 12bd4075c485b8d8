"""Setting a record's key in the text of JSON or YAML, keeping its layout and comments."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from treadle.adapters.plans.decoding import decode_json_lines, decode_yaml
from treadle.adapters.plans.items import LINE_END, Edit

_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]|[^\s,:\[\]{}"]+')
_WORD = re.compile(r"[\w-]+(?: [\w-]+)*")


class Field(NamedTuple):
    row: dict[str, Any]
    """The very object that is in the document."""
    name: str
    value: bool | int | str


class Span(NamedTuple):
    """Where a value is in the text."""

    start: int
    end: int
    parts: "list[Span]"
    """Of a mapping: its keys and values, by turns."""
    is_block: bool = False
    """YAML's indentation ends it, and no bracket or quote."""


def field_edits(
    text: str, decode: Callable[[str], object], document: object, fields: Iterable[Field]
) -> Iterator[Edit]:
    is_yaml = decode is decode_yaml
    tops = yaml_spans(text) if is_yaml else json_spans(text)
    whole = Span(0, len(text), tops) if decode is decode_json_lines else tops[0]
    spans = mapping_spans(document, whole)
    for field in fields:
        edit = changed_value if field.name in field.row else added_key
        yield edit(text, spans[id(field.row)], field, is_yaml=is_yaml)


def json_spans(text: str) -> list[Span]:
    """The text is known to be valid."""
    parts: list[Span] = []
    enclosing: list[tuple[int, list[Span]]] = []
    for token in _JSON_TOKEN.finditer(text):
        if token[0] in "[{":
            enclosing.append((token.start(), parts))
            parts = []
        elif token[0] in "]}":
            inner, (start, parts) = parts, enclosing.pop()
            parts.append(Span(start, token.end(), inner))
        else:
            parts.append(Span(*token.span(), []))
    return parts


def yaml_spans(text: str) -> list[Span]:
    """The text is known to have no alias, and not to be deep. Empty documents are left out."""
    import yaml

    def span_of(node: Any) -> Span:
        start, end = node.start_mark.index, node.end_mark.index
        if node.id == "scalar":
            return Span(start, start + len(text[start:end].rstrip()), [], node.style in ("|", ">"))
        inner = [one for pair in node.value for one in pair] if node.id == "mapping" else node.value
        return Span(start, end, [*map(span_of, inner)], not node.flow_style)

    tops = yaml.compose_all(text, yaml.CSafeLoader)
    return [span_of(top) for top in tops if not isinstance(top, yaml.ScalarNode)]


def mapping_spans(document: object, whole: Span) -> dict[int, Span]:
    spans, unseen = {}, [(document, whole)]
    while unseen:
        value, span = unseen.pop()
        if isinstance(value, dict):
            spans[id(value)] = span
            unseen += zip(value.values(), span.parts[1::2], strict=True)
        elif isinstance(value, list):
            unseen += zip(value, span.parts, strict=True)
    return spans


def changed_value(text: str, row: Span, field: Field, *, is_yaml: bool) -> Edit:
    place = 2 * list(field.row).index(field.name)
    key, old = row.parts[place : place + 2]
    new = spelled(field.value, text[old.start] if old.start < old.end else "", is_yaml=is_yaml)
    if old.start == old.end:  # As in YAML's "done:", or "{done}".
        new = (" " if ":" in text[key.end : old.start] else ": ") + new
    return Edit(old.start, old.end, new)


def added_key(text: str, row: Span, field: Field, *, is_yaml: bool) -> Edit:
    """It is laid out like the record's last key."""
    key, last = row.parts[-2:]
    name, value = (spelled(one, text[key.start], is_yaml=is_yaml) for one in field[1:])
    line_start = max(text.rfind("\n", 0, key.start), text.rfind("\r", 0, key.start)) + 1
    newline = found[0] if (found := LINE_END.search(text, max(line_start - 2, 0))) else "\n"
    lead = text[line_start : key.start]
    if not row.is_block:
        colon = ":" if text[key.end : last.start] == ":" and not is_yaml else ": "
        gap = colon[1:] if lead.strip() else newline + lead
        return Edit(last.end, last.end, f",{gap}{name}{colon}{value}")
    gap = newline + " " * len(lead)
    if last.is_block:  # Where it ends is less plain than where it starts.
        return Edit(key.start, key.start, f"{name}: {value}{gap}")
    end = found.start() if (found := LINE_END.search(text, last.end)) else len(text)
    return Edit(end, end, f"{gap}{name}: {value}")


def spelled(value: bool | int | str, like: str, *, is_yaml: bool) -> str:
    """`like` is the first character of a value whose quotes it should have."""
    if is_yaml and isinstance(value, str) and like != '"' and _WORD.fullmatch(value):
        return f"'{value}'" if like == "'" else value
    return json.dumps(value, ensure_ascii=False)
