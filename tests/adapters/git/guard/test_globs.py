import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from treadle.adapters.git.git import Git
from treadle.adapters.git.guard.globs import Globs, users_globs
from treadle.errors import TreadleError

PIECES = ["a", "b", "ab", "*", "?", "/", "**/", "[ab]", "[!a]", "[]a]", "[a-c]", "\\*", "!", " "]


def joined(pieces):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=5).map("".join)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(joined(PIECES), st.lists(joined("abc/*]! "), min_size=8, max_size=8))
def test_a_glob_matches_what_pathspec_says_though_most_paths_never_reach_it(glob, paths):
    globs = Globs([f"a{glob}b"])
    spec = GitIgnoreSpec.from_lines(globs.lines)
    for path in (f"a{path}b" for path in paths):
        assert (path in globs) == spec.match_file(path)


def test_letter_case_is_ignored_only_on_request():
    assert "sub/PYTEST.INI" in Globs(["PyTest.ini"], ignore_case=True)
    assert "sub/PYTEST.INI" not in Globs(["PyTest.ini"])


def test_a_malformed_glob_is_refused_before_any_file_is_asked_about(repo):
    with pytest.raises(TreadleError, match="malformed"):
        users_globs(Git(repo.root, repo.environment), ["tests/[z-a]"], "")
