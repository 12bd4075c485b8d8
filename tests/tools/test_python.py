"""The Python that `tools/run`, the action and the README's install line pick."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.project import write_script

ROOT = Path(__file__).parents[2]


def pick(folder, minors):
    for program in ("dirname", "readlink"):
        (folder / program).symlink_to(shutil.which(program))
    for name, minor in minors.items():
        pretend = f"import sys; sys.version_info = (3, {minor}, 0)"
        write_script(folder / name, f'exec {shlex.quote(sys.executable)} -Sc "{pretend}; $2"')
    command = [ROOT / "tools/python"]
    return subprocess.run(command, env={"PATH": str(folder)}, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("minors", "chosen"),
    [
        ({"python3": 15, "python3.15": 15, "python3.12": 12}, "python3.12"),
        ({"python3": 9, "python3.15": 15, "python3.14": 14}, "python3.14"),
        ({"python3": 11, "python3.14": 14}, "python3"),
    ],
)
def test_one_with_wheels_is_preferred(tmp_path, minors, chosen):
    picked = pick(tmp_path, minors)
    assert (picked.stdout, picked.stderr) == (f"{tmp_path / chosen}\n", "")


@pytest.mark.parametrize(("minor", "code"), [(15, 0), (9, 1)])
def test_without_one_it_says_what_to_install(tmp_path, minor, code):
    picked = pick(tmp_path, {"python3": minor})
    assert picked.returncode == code
    assert "nstall Python 3.14" in picked.stderr


def test_the_readme_installs_with_it():
    assert 'pipx install --python "$(tools/python)" .' in (ROOT / "README.md").read_text()
