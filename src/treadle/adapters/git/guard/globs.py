"""The globs of `--protect`, `--guard` and `--allow-test-changes`."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from treadle.adapters.git.git import Git
from treadle.errors import TreadleError

MAX_WILDCARDS = 8  # Each can multiply the time of a match by the length of the path.
MAX_COMPILED = 1_024

_NOT_LITERAL = re.compile(r"\[[!^]?\]?[^\]]*\]?|[!*?/\s]")


class Globs:
    """Lines of a .gitignore in `folder`, asked about paths that are relative to the root.

    The last line that matches decides. `../` leads out of the folder, and `:/` to the root.
    """

    def __init__(
        self, lines: Iterable[str], folder: str = "", *, ignore_case: bool = False
    ) -> None:
        self.lines = [_from_root(line, folder) for line in lines if line.strip()]
        self.ignore_case = ignore_case
        self._fold = str.casefold if ignore_case else str
        self._rules = [(self._fold(_longest_literal(line)), line) for line in reversed(self.lines)]

    def __contains__(self, path: object) -> bool:
        """Few lines get past their literal, so few of the `conventions` are ever compiled."""
        folded = self._fold(str(path))
        for literal, line in self._rules:
            if literal in folded and _compile(line, self.ignore_case).search(str(path)):
                return not line.startswith("!")
        return False


def users_globs(git: Git, lines: Sequence[str], folder: str) -> Globs:
    """As in a .gitignore, letter case counts only where it does to the file system."""
    globs = Globs(lines, folder, ignore_case=bool(lines) and git.ignores_case)
    for line in globs.lines:  # A malformed one is refused even while no file is asked about.
        _compile(line, globs.ignore_case)
    return globs


def _from_root(line: str, folder: str) -> str:
    sign = "!" if line.startswith("!") else ""
    glob = re.sub(r"(?<!\\)\*{3,}", "**", line.removeprefix("!").strip())
    if len(re.findall(r"\*+", glob)) > MAX_WILDCARDS:
        raise TreadleError(f"the glob {line} has over {MAX_WILDCARDS} wildcards. Simplify it.")
    if glob.startswith(":/"):
        glob, folder = glob[1:], ""
    elif "/" not in glob.rstrip("/") and glob.rstrip("/") not in (".", ".."):
        glob = f"**/{glob}"
    literal = re.sub(r"[\\*?\[]", r"\\\g<0>", folder)
    path = posixpath.normpath(posixpath.join(literal, glob.lstrip("/")))
    if path.split("/")[0] == "..":
        raise TreadleError(f"the glob {line} leads out of the repository. Name files within it.")
    return f"{sign}/**" if path == "." else f"{sign}/{path}{'/' * glob.endswith('/')}"


def _longest_literal(line: str) -> str:
    """What any path that matches must contain."""
    if "\\" in line or "[:" in line:
        return ""
    return max(_NOT_LITERAL.split(line), key=len)


@lru_cache(MAX_COMPILED)
def _compile(line: str, ignore_case: bool) -> re.Pattern[str]:
    from pathspec import GitIgnoreSpec

    try:
        (pattern,) = GitIgnoreSpec.from_lines([line]).patterns
    except (ValueError, re.error):
        pattern = None
    if not isinstance(rule := getattr(pattern, "regex", None), re.Pattern):
        raise TreadleError(f"the glob {line} is malformed. Write it as in a .gitignore file.")
    return re.compile(rule.pattern, re.IGNORECASE) if ignore_case else rule
