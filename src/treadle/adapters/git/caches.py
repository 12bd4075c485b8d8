"""What tools write for their own use. Untracked, it is never work, ignored or not."""

import re
from pathlib import Path

CACHE_EXCLUSIONS = (
    "--exclude-standard",
    *(f"--exclude={rule}" for rule in ("**/__pycache__/*.pyc", "node_modules/", ".DS_Store")),
)
"""For `git ls-files`."""

_MARKERS = ("/CACHEDIR.TAG", "/pyvenv.cfg")

_CACHE = re.compile(
    r"""(?:^|/) (?: __pycache__/[^/]+\.pyc | \.DS_Store | \.coverage | \.eslintcache | \.hypothesis
                  | [^/]+\.tsbuildinfo | node_modules/\.(?:cache|vite|vite-temp|vitest) ) $""",
    re.VERBOSE,
)


_BUILD_OUTPUT = re.compile(
    r"""(?:^|/) (?: dist | build | _build | out | target | coverage | htmlcov | test-results
                  | [^/]+\.egg-info | \.(?:next|nuxt|output|svelte-kit|turbo|tox|nox|gradle|venv)
                  | venv | node_modules ) /""",
    re.VERBOSE,
)


def is_build_output(path: str) -> bool:
    """Whether it is in a usual folder for builds and installs. A person may write there too."""
    return bool(_BUILD_OUTPUT.search(path))


def without_caches(files: list[str]) -> list[str]:
    """Leave out each folder that is marked as a cache or a virtual environment."""
    marked = tuple(f"{file.rpartition('/')[0]}/" for file in files if file.endswith(_MARKERS))
    return [file for file in files if not file.startswith(marked)] if marked else files


def is_cache(path: str) -> bool:
    """Whether its tool would make it again, and no result depends on its being there."""
    return bool(_CACHE.search(path))


def is_cache_folder(folder: Path) -> bool:
    """By the Cache Directory Tagging Specification. uv tags its environments too."""
    return (folder / "CACHEDIR.TAG").exists() and not (folder / "pyvenv.cfg").exists()
