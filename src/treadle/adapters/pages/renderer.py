"""The templates, set up so that whatever text is put in them stays text."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from treadle.actors.track.wording import CHANGES_TITLE, ENDS_TRACK, REVIEW_WORDS
from treadle.adapters.pages.diffs import lines_of, painted
from treadle.adapters.pages.fields import label_of
from treadle.adapters.pages.markdown import markdown
from treadle.adapters.pages.schedule import KEY
from treadle.engine.actor import Instant
from treadle.text.durations import format_duration
from treadle.text.redaction import strip_controls
from treadle.text.shorten import clip, counted, headline, sections_of
from treadle.views.status import awaiting_host, moment
from treadle.views.summary_text import RESULTS, SOURCES, figures

LOADER = PackageLoader("treadle.adapters.pages")


def render(template: str, **context: object) -> str:
    return environment().get_template(template).render(context)


def stylesheet() -> str:
    return asset("treadle.css")


def asset(name: str) -> str:
    return LOADER.get_source(environment(), name)[0]


@cache
def environment() -> Environment:
    templates = Environment(
        loader=LOADER,
        autoescape=True,
        undefined=StrictUndefined,
        finalize=visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        clip=clip, headline=headline, duration=format_duration, when=when, number="{:,}".format
    )
    templates.filters.update(counted=counted, awaiting_host=awaiting_host)
    templates.filters.update(sections=sections_of, review_words=REVIEW_WORDS.get)
    templates.filters.update(markdown=markdown, lines=lambda hunks: list(lines_of(hunks)))
    templates.globals.update(label_of=label_of, painted=painted, results=RESULTS, sources=SOURCES)
    templates.globals.update(
        figures=figures, stage_key=KEY, changes_title=CHANGES_TITLE, ends_track=ENDS_TRACK
    )
    return templates


def visible(value: object) -> object:
    """Escaping leaves the characters that hide or reorder what a reader sees."""
    is_plain = isinstance(value, str) and not isinstance(value, Markup)
    return strip_controls(str(value)) if is_plain else value


def when(instant: Instant, shape: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    """Always in UTC, since a page is read on other machines. A file may give any number."""
    try:
        return moment(instant).strftime(shape)
    except (OverflowError, OSError, ValueError):
        return "an unknown time"
