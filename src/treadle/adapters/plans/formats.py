"""The formats of plan. A new one is a file with a `read` and a line here."""

from importlib import import_module

from treadle.adapters.plans.documents import decode_json, decode_yaml
from treadle.adapters.plans.items import Contents, check_item_count, reworded
from treadle.errors import TreadleError
from treadle.text.redaction import strip_controls

BY_SUFFIX = {
    ".md": "markdown",
}
"""Formats whose `read` takes text. A file with an unknown suffix is Markdown."""

BY_KEY = {
    "userStories": "prd",
    "tasks": "ralphy",
}
"""Formats whose `read` takes decoded JSON or YAML, by the top-level key that holds the items."""

DECODERS = {".json": decode_json, ".yaml": decode_yaml, ".yml": decode_yaml}


def parse(text: str, suffix: str) -> Contents:
    decode = DECODERS.get(suffix)
    if decode is None:
        return read_as(BY_SUFFIX.get(suffix, "markdown"), strip_controls(text))
    document = decode(text)
    contents = read_as(format_of(document), document)
    return contents._replace(items=tuple(reworded(i, strip_controls) for i in contents.items))


def format_of(document: object) -> str:
    for key, name in BY_KEY.items():
        if isinstance(document, dict) and key in document:
            return name
    keys = " or ".join(f'"{key}"' for key in BY_KEY)
    raise TreadleError(f"the top level has no {keys}. List the items under one of them.")


def read_as(name: str, source: object) -> Contents:
    contents: Contents = import_module(f"treadle.adapters.plans.{name}").read(source)
    check_item_count(len(contents.items))
    return contents
