"""What the real compilers need to work offline in a scratch HOME."""

import os
import shutil
from pathlib import Path

import pytest

from tests.adapters.runners.hooked import program

MAVEN_REPOSITORY = Path("/usr/share/maven-repo")


def environment_for(name):
    program(name)
    if name in ("mvn", "gradle") and not (MAVEN_REPOSITORY / "junit/junit/4.x").exists():
        pytest.skip("no JUnit from Debian")
    quick_java = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    return {
        "GOCACHE": str(Path(__file__).parents[3] / ".cache/go-build"),
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "CARGO_NET_OFFLINE": "true",
        "RUST_TEST_THREADS": "1",
        "MAVEN_OPTS": f"{quick_java} -Dmaven.repo.local={MAVEN_REPOSITORY}",
    }


def equip(project, *names):
    project.environment |= environment_for(names[0])
    for name in names:
        (project.bin / name).symlink_to(shutil.which(name))


def java_test(name, statement):
    imports = "import org.junit.Test; import static org.junit.Assert.*;"
    method = f"@Test public void it() throws Exception {{ {statement}; }}"
    return {f"src/test/java/{name}Test.java": f"{imports} public class {name}Test {{ {method} }}"}
