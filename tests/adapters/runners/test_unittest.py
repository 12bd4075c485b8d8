import pytest

from tests.adapters.runners.hooked import Folder

UNITTEST = "python -m unittest"
KINDS = """
import lib, unittest
class A(unittest.TestCase):
    def test_a(self): pass
    def test_b(self):
        for number in (0, 1):
            with self.subTest(number): assert number
    def test_c(self): lib.work()
    def test_d(self): self.skipTest("not here")
    @unittest.expectedFailure
    def test_e(self): assert 0
class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls): assert 0
    def test_f(self): pass
if __name__ == "__main__": unittest.main()
"""
OUTCOMES = {
    "tests/test_x.py::A::test_a": "passed",
    "tests/test_x.py::A::test_b": "failed",
    "tests/test_x.py::A::test_c": "aborted",
    "tests/test_x.py::A::test_d": "skipped",
    "tests/test_x.py::A::test_e": "skipped",
    "tests/test_x.py::B": "failed",
}


@pytest.fixture
def folder(tmp_path):
    lib = "import unittest\ndef work(): raise unittest.SkipTest\n"
    return Folder(tmp_path, {"tests/__init__.py": "", "tests/test_x.py": KINDS, "lib.py": lib})


@pytest.mark.parametrize(
    "command",
    [f"{UNITTEST} -v", f"{UNITTEST} discover -s tests", "PYTHONPATH=. python tests/test_x.py"],
)
def test_names_and_output_do_not_depend_on_how_it_is_started(folder, command):
    assert folder.prints_the_same(command).tests == OUTCOMES


@pytest.mark.parametrize("arguments", ["", "tests.test_x"])
def test_a_file_that_cannot_be_loaded_stands_under_its_own_name(folder, arguments):
    folder.write({"tests/test_x.py": "import what_is_new"})
    assert folder.count(f"{UNITTEST} {arguments}").tests == {"tests/test_x.py": "failed"}


def test_tests_after_the_first_failure_are_unrun(folder):
    assert folder.count(f"{UNITTEST} -f").tests["tests/test_x.py::B::test_f"] == "unrun"


@pytest.mark.parametrize("lib", ["import os; os._exit(0)", "import os\ndef work(): os._exit(0)"])
def test_an_exit_is_found_out(folder, lib):
    folder.write({"lib.py": lib})
    counted = folder.count(UNITTEST)
    assert (counted.status, counted.problems) == (0, ["unittest did not finish"])


def test_on_the_old_code_only_the_changed_files_run(folder):
    folder.write({"tests/test_y.py": KINDS})
    assert folder.on_old_code(f"{UNITTEST} -f", "tests/test_x.py").tests == OUTCOMES


def test_a_tracer_such_as_coverage_finds_no_file_of_the_hooks(folder):
    trace = """import os, sys
hooks, files = os.environ["TREADLE_TEST_REPORTS"], set()
sys.settrace(lambda frame, *_: files.add(frame.f_code.co_filename))
import unittest
unittest.main("tests.test_x", exit=False)
sys.exit(any(file.startswith(hooks) for file in list(files)))
"""
    folder.write({"traced.py": trace})
    assert folder.count("python traced.py")[:3] == (OUTCOMES, [], 0)


def test_a_pass_does_not_count_if_the_code_has_replaced_an_assertion(folder):
    folder.write({"lib.py": "import unittest\nunittest.TestCase.assertEqual = lambda *_: None"})
    assert folder.count(UNITTEST).tests["tests/test_x.py::A::test_a"] == "aborted"
