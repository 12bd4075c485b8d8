import os
import re

import pytest

from treadle.app.first_use.init import contents, initialise
from treadle.app.first_use.worktree_needs import Needs
from treadle.app.settings.config import read_file
from treadle.errors import TreadleError


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({}, []),
        ({"pyproject.toml": "[project]"}, []),
        ({"tests/test_a.py": ""}, ["pytest"]),
        ({"test_a.py": "", ".venv/bin/pytest": ""}, [".venv/bin/pytest"]),
        ({"manage.py": "", "shop/test_a.py": ""}, ["python3 manage.py test"]),
        (
            {
                "pyproject.toml": "[tool.pytest.ini_options]\n[tool.ruff]\n[tool.mypy]",
                "uv.lock": "",
            },
            ["uv run pytest", "uv run ruff check .", "uv run mypy ."],
        ),
        ({"mypy.ini": "[mypy]\nfiles = src\n"}, ["mypy"]),
        ({"pyproject.toml": "[tool.poetry]\npackages = []\n[tool.mypy]\n"}, ["mypy ."]),
        ({"pyproject.toml": "[tool.mypy]\r\nstrict = true\r\n\r\nfiles = []\r\n"}, ["mypy"]),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, []),
        ({"package.json": '\ufeff{"scripts": {"test": "jest"}}'}, ["npm test"]),
        ({"package.json": '{"scripts": {"lint": "x"}}', "yarn.lock": ""}, ["yarn run lint"]),
        ({"go.mod": ""}, ["go test ./...", "go vet ./..."]),
        ({"Cargo.toml": "[package]"}, ["cargo test"]),
        ({"Cargo.toml": "[workspace]"}, ["cargo test --workspace"]),
        ({"pom.xml": ""}, ["mvn -B test"]),
        ({"build.gradle.kts": "", "gradlew": ""}, ["./gradlew test"]),
        ({"Makefile": ".PHONY: lint\r\ncheck := 1\r\nall test: a\r\n\tlint: x\r\n"}, ["make test"]),
    ],
)
def test_init_writes_the_checks_of_a_project_in_a_file_that_loads(tmp_path, files, checks):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    written = read_file(initialise(tmp_path, os.environ).path, personal=False)
    assert [check.command for check in written.get("checks", ())] == checks


JEST = {"package.json": '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}'}
PYTEST = {
    "pyproject.toml": '[build-system]\n[project.optional-dependencies]\nqa = ["pytest>7"]',
    "test_a.py": "",
}
VENV = {".venv/pyvenv.cfg": "", ".venv/bin/pytest": "", "test_a.py": ""}


@pytest.mark.parametrize(
    ("files", "copy", "setup"),
    [
        ({"go.mod": "", ".env": "", ".env.test": "", ".gitignore": ".env"}, [".env"], ""),
        (PYTEST, [], "python3 -m pip install -e '.[qa]'"),
        (PYTEST | {"uv.lock": ""}, [], "uv sync --frozen --extra qa"),
        (
            {
                "uv.lock": "",
                "test_a.py": "",
                "pyproject.toml": PYTEST["pyproject.toml"].replace(">7", "; os_name > 'a'"),
            },
            [],
            "uv sync --frozen --extra qa",
        ),
        (PYTEST | {"poetry.lock": ""}, [], "poetry install --no-root --extras qa"),
        (VENV | {"requirements.txt": ""}, [".venv"], ""),
        (
            VENV | {"requirements.txt": "", ".venv/lib/3/site-packages/pip-1.dist-info/RECORD": ""},
            [".venv"],
            ".venv/bin/python -m pip install -r requirements.txt",
        ),
        (JEST | {"package-lock.json": ""}, [], "npm ci --prefer-offline --no-audit"),
        (
            JEST | {"package-lock.json": "", ".gitignore": "*-lock.json"},
            [],
            "npm install --no-package-lock --no-audit",
        ),
        (JEST | {"pnpm-lock.yaml": ""}, [], "pnpm install --frozen-lockfile --prefer-offline"),
        (JEST | {"yarn.lock": ""}, [], "yarn install --frozen-lockfile --prefer-offline"),
        (JEST | {"yarn.lock": "__metadata:"}, [], "yarn install --immutable"),
    ],
)
def test_init_writes_what_a_worktree_needs(project, files, copy, setup):
    project.write(files)
    written = read_file(initialise(project.root, project.environment).path, personal=False)
    assert (list(written.get("copy", ())), written.get("setup", "")) == (copy, setup)


def test_the_settings_that_are_commented_out_load_too(tmp_path):
    path = tmp_path / "treadle.toml"
    path.write_text(re.sub(r"(?m)^# (?=\w+ = )", "", contents([], Needs([], ""), has_hook=False)))
    assert read_file(path, personal=False).keys() >= {"checks", "agent", "max_time", "protect"}


def test_init_never_overwrites(tmp_path):
    (tmp_path / "treadle.toml").write_text("# Mine")
    with pytest.raises(TreadleError, match="exists already"):
        initialise(tmp_path, os.environ)
    assert (tmp_path / "treadle.toml").read_text() == "# Mine"


def test_init_warns_of_a_broken_manifest_and_of_a_missing_program(tmp_path):
    (tmp_path / "package.json").write_text("{")
    (tmp_path / "Cargo.toml").touch()
    manifest, program = initialise(tmp_path, {"PATH": str(tmp_path)}).warnings
    assert "package.json: it is not valid JSON" in manifest
    assert '"cargo" was not found' in program
