"""Whatever a parser of outside text is given, it gives a result or a clear error.

For a long run, with new input each time: PARSER_EXAMPLES=2000 pytest tests/parsers
"""

import os

import pytest
from hypothesis import HealthCheck, given, settings

from tests.parsers.damage import damaged, with_each_value_replaced
from tests.parsers.table import PARSERS

LONG_RUN = int(os.environ.get("PARSER_EXAMPLES", 0))

pytestmark = [
    pytest.mark.parametrize("parser", PARSERS.values(), ids=PARSERS),
    pytest.mark.filterwarnings("ignore::FutureWarning"),  # `re`, on a damaged pattern.
]


def read_or_refuse(parser, text, folder):
    try:
        parser.read(text, folder)
    except parser.refusal as refusal:
        assert str(refusal).strip()


def test_the_samples_are_read(parser, tmp_path):
    for sample in parser.samples:
        assert parser.read(sample, tmp_path)


@pytest.mark.skipif(not LONG_RUN, reason="only in a long run")
def test_an_awkward_value_in_any_field_gives_a_result_or_a_clear_error(parser, tmp_path):
    for sample in parser.samples:
        for text in with_each_value_replaced(sample):
            read_or_refuse(parser, text, tmp_path)


def test_damaged_text_gives_a_result_or_a_clear_error(parser, tmp_path):
    @settings(
        max_examples=LONG_RUN or 25,
        derandomize=not LONG_RUN,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(damaged(parser.samples))
    def check(text):
        read_or_refuse(parser, text, tmp_path)

    check()
