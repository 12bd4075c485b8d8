import os
import re

import pytest

from treadle.errors import TreadleError
from treadle.service.settings.config import read_file
from treadle.service.settings.initialising import contents, initialise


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


def test_the_settings_that_are_commented_out_load_too(tmp_path):
    path = tmp_path / "treadle.toml"
    path.write_text(re.sub(r"(?m)^# (?=\w+ = )", "", contents([])))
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
