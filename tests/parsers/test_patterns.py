import re
from pathlib import Path

import treadle

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)[*+?]\+|\{_[A-Z_]+\}[*+?]\+")


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, such as Debian 12's, matches those wrongly. `(?>(?:...)*)` is sound."""
    sources = Path(treadle.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if POSSESSIVE_GROUP.search(path.read_text())] == []
