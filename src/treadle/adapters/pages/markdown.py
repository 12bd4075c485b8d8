"""An agent's Markdown, as markup that runs nothing, fetches nothing and cannot pose as the page."""

from functools import lru_cache

from markdown_it import MarkdownIt
from markupsafe import Markup

from treadle.text.redaction import strip_controls


class SafeMarkdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://"))


PARSER = SafeMarkdown("js-default", {"html": False, "breaks": True})
PARSER.disable(["image", "reference", "entity"])  # The last two could hide text from a reader.


@lru_cache(maxsize=512)  # A live page renders the same replies at each look.
def markdown(text: str) -> Markup:
    tokens = PARSER.parse(strip_controls(text))
    for token in tokens:
        token.attrs.pop("style", None)  # A table's alignment, which the security policy refuses.
        if token.type.startswith("heading_"):
            token.tag, token.attrs = "p", {"class": "heading"} if token.nesting > 0 else {}
        for link in token.children or ():
            if link.type == "link_open":
                link.attrs.update(rel="noreferrer", title=link.attrs["href"])
    return Markup(PARSER.renderer.render(tokens, PARSER.options, {}))
