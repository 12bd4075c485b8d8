"""The variables that are Treadle's own, and that an agent gets only if a person names them."""

import re
from collections.abc import Collection, Mapping

from treadle.text.redaction import SECRET_NAME

# Squad keeps the key of each role's GitHub App in SQUAD_<ROLE>_PRIVATE_KEY.
_OURS = re.compile(r"(?:GH|GITHUB|TREADLE|SQUAD)_|(?:\w+_)?APP_PRIVATE_KEY")


def withhold(environment: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if name in passed or not (_OURS.match(name) and SECRET_NAME.search(name))
    }
