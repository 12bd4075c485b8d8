"""What tests, their settings and the programs that checks use are usually called."""

import re

from treadle.adapters.git.guard.globs import Globs


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TESTS = Globs(
    _words("""
        test/ tests/ spec/ e2e/ cypress/ testdata/ test_data/ fixtures/ snapshots/ golden/
        __tests__/ __mocks__/ __fixtures__/ __snapshots__/ *.snap *.golden *.feature
        test_*.py *_test.py *_tests.py test.py tests.py
        *.test.* *.spec.[jt]s *.spec.[jt]sx *.spec.[cm][jt]s *[-_]test.[jt]s *[-_]test.[cm][jt]s
        test-*.[jt]s test-*.[cm][jt]s test.[jt]s test.[cm][jt]s
        *_test.go tests.rs *_test.rs *_tests.rs
        *Test.java *Tests.java *IT.java **/src/it/ **/src/*Test/ **/src/testFixtures/
        test_*.c *_test.c test.c test_*.cc *_test.cc test_*.cpp *_test.cpp
        test_*.sh *_test.sh *.bats
    """)
)

TEST_SOURCES = Globs(
    _words("""
        test_*.py *_test.py *_tests.py test.py tests.py *_test.go *Test.java *Tests.java *IT.java
        **/tests/*.rs tests.rs *_test.rs *_tests.rs
        *.test.*[jt]s *.test.[jt]sx *.spec.*[jt]s *.spec.[jt]sx *[-_]test.*[jt]s test-*.*[jt]s
        test.*[jt]s **/test/*.[jt]s **/test/*.[cm][jt]s **/__tests__/*.[jt]s **/__tests__/*.[jt]sx
    """)
)
"""Those of `TESTS` that a runner collects, as against their helpers and data."""

TEST_SUPPORT = Globs(
    _words("""
        testing/ testutil/ testutils/ test[-_]utils/ test[-_]helpers/ test[-_]support/ mocks/
        testutil.* testutils.* test[-_]utils.* test[-_]helper.* test[-_]helpers.* testUtils.*
        *.fixture.* *.fixtures.* *.mock.* mock_*.go *_mock.go fixtures.*
        vite.config.* babel.config.* .babelrc*
    """)
)
"""New tests may need these. Some projects ship them, so they are not guarded."""

GENERATED = Globs(
    (
        *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "npm-shrinkwrap.json"),
        *("go.sum", "pylock*.toml", "*.min.js", "*.min.css", "*.map", "*.pb.go", "*_pb2.py"),
        *("*.generated.*", "*_generated.*", "generated/", "dist/", "vendor/", "node_modules/"),
    )
)
"""By name alone, since the agent could write any attribute or header that marked a file."""

DEPENDENCY_FILES = Globs(
    _words("""
        pyproject.toml setup.cfg requirements*.txt Pipfile Pipfile.lock uv.lock poetry.lock pdm.lock
        package.json package-lock.json pnpm-lock.yaml yarn.lock go.mod go.sum Cargo.toml Cargo.lock
        pom.xml build.gradle build.gradle.kts libs.versions.toml gradle.lockfile
    """)
)

RUNNER_SETTINGS = Globs(
    _words("""
        conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml .coveragerc noxfile.py
        sitecustomize.py usercustomize.py sitecustomize/ *.pth **/*-info/entry_points.txt
        jest.config.* jest.setup.* vitest.config.* vitest.setup.* vitest.workspace.* setupTests.*
        .mocharc* ava.config.* karma.conf.* playwright.config.* cypress.config.* .nycrc* .c8rc*
        .taprc .npmrc node.config.json
        **/.cargo/config **/.cargo/config.toml nextest.toml
        **/.mvn/*.config junit-platform.properties testng.xml
    """),
    ignore_case=True,  # A runner that opens pytest.ini on macOS also gets PYTEST.INI.
)

MIXED_FILES = _words("""
    package.json pyproject.toml setup.cfg tox.ini Cargo.toml pom.xml
    build.gradle build.gradle.kts settings.gradle settings.gradle.kts
""")
"""They may hold a runner's settings among much else."""

RUNNER_MODULES = Globs(
    f"{name}{ending}"
    for name in ("pytest", "_pytest", "pluggy", "unittest", "doctest", "coverage", "nose2", "tox")
    for ending in (".py", ".pyc", "/__init__.py", "/__main__.py")
)
"""In a folder where Python starts, these are imported in place of the real runner."""

RUNNERS = _words("pytest py.test unittest nose2 jest vitest mocha ava tap playwright bats")
"""The files that these are given are tests, whatever they are called."""

PLAIN_RUNNERS = _words("pytest py.test unittest nose2 mocha ava tap bats")
"""These neither compile nor lint, so no comment silences them."""

LINTERS = {
    program: Globs(settings.split(), ignore_case=True)
    for programs, settings in {
        "ruff": "ruff.toml .ruff.toml .ignore",
        "flake8": ".flake8",
        "pylint": "pylintrc .pylintrc",
        "mypy": "mypy.ini .mypy.ini",
        "pyright": "pyrightconfig.json",
        "isort": ".isort.cfg",
        "eslint": ".eslintrc* eslint.config.* .eslintignore",
        "prettier": ".prettierrc* prettier.config.* .prettierignore",
        "biome": "biome.json biome.jsonc",
        "stylelint": ".stylelintrc* stylelint.config.*",
        "tsc": "tsconfig*.json",
        "golangci-lint": ".golangci.*",
        "staticcheck": "staticcheck.conf",
        "clippy": "clippy.toml .clippy.toml",
        "rustfmt fmt": "rustfmt.toml .rustfmt.toml",
        "checkstyle": "checkstyle*.xml",
        "shellcheck": ".shellcheckrc",
        "markdownlint": ".markdownlint*",
        "yamllint": ".yamllint*",
        "pre-commit": ".pre-commit-config.yaml",
        "lefthook": "lefthook.yml .lefthook.yml",
        "lint-staged": ".lintstagedrc* lint-staged.config.*",
        "black gofmt vet py_compile compileall": "",
    }.items()
    for program in programs.split()
}
"""Each with the files that configure it."""

TASK_FILES = {
    "just": Globs(["[Jj]ustfile", ".justfile"]),
    "task": Globs(["[Tt]askfile.y*ml"]),
}

READERS = _words("""
    : [ [[ test true false echo printf exit return set export local cd pwd sleep read shift trap
    cat head tail grep egrep rg diff cmp wc sort uniq cut tr sed awk jq tee ls stat git
    mkdir touch rm cp mv dirname basename fi done esac case for }
""")
"""Programs that run no test. Any that is neither here nor a linter may."""

COMPARERS = _words("grep egrep rg diff cmp jq awk sort wc")
"""What is piped to these is being judged."""

CHECKING = re.compile(r"test|check|verif|valid|lint|assert|smoke|e2e|(?<![a-z])(ci|spec)\b", re.I)
"""In the name of a script, a target or a variable."""

PRODUCT = re.compile(r"(^|/)((src|lib|cmd)/|(_*main_*|app|cli|index|server)(\.\w+)?$)")
"""In the path of a program that is more likely the work than a test of it."""
