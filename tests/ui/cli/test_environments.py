"""Jobs in a worktree run its code, whatever the person has installed. No registry is needed."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.adapters.git.test_dependencies import pip_install
from tests.support.project import NAME, write_script
from treadle.adapters.isolation import Isolation, installs_in, lend_installs

SITE = f"lib/python{sysconfig.get_python_version()}/site-packages"
CODE = {"src/shop/__init__.py": "", "src/shop/price.py": "PRICE = 100\n", "src/shop/old.py": ""}
TEST = """\
import importlib.util, shop.price
assert shop.price.PRICE == 2 and not importlib.util.find_spec("shop.old")
"""
FIX = "echo 'PRICE = 2' >src/shop/price.py; rm -f src/shop/old.py; claim COMPLETE"

# As setuptools writes one, with a table in its module, and as `editables` does, in its class.
FINDER = """\
import sys
from importlib.util import spec_from_file_location
MAPPING = {module_table}
class Finder:
    table = {class_table}
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if folder := {{**MAPPING, **cls.table}}.get(name):
            return spec_from_file_location(name, folder + "/__init__.py")
sys.meta_path.append(Finder)
"""


def install(project, folder, style="path"):
    """Make a virtual environment with an editable install of the project, and `runtests`."""
    project.commit({**CODE, ".gitignore": ".venv\nnode_modules\n__pycache__\n*.so\n_version.py\n"})
    venv.create(folder, symlinks=True)
    table = {"shop": str(project.root / "src/shop")}
    if style == "path":
        (folder / SITE / "shop.pth").write_text(f"{project.root}/src\n")
    else:
        tables = {"module_table": {}, "class_table": {}, style: table}
        (folder / SITE / "__editable___shop_finder.py").write_text(FINDER.format(**tables))
        (folder / SITE / "shop.pth").write_text("import __editable___shop_finder\n")
    (folder / "bin/runtests").write_text(f"#!{folder}/bin/python\n{TEST}")
    (folder / "bin/runtests").chmod(0o755)
    return {"VIRTUAL_ENV": str(folder), "PATH": f"{folder}/bin:{project.environment['PATH']}"}


def files_in(folder):
    return {at: at.read_bytes() for at in folder.rglob("*") if at.is_file() and at.suffix != ".pyc"}


def checkout_of(project, name="checkout"):
    project.git("worktree", "add", "--quiet", "--detach", str(project.root.parent / name))
    return project.root.parent / name


def run_in(checkout, project, command, environment=None):
    environment = project.environment | (environment or {})
    programs, variables = Isolation(checkout, project.root, checkout, environment).redirection()
    environment |= {**variables, "PATH": ":".join([*programs, environment["PATH"]])}
    return subprocess.check_output(command, shell=True, cwd=checkout, env=environment, text=True)


# What pip does: write to the environment of the interpreter that runs it.
PIP = """-c 'import sysconfig; open(sysconfig.get_path("purelib") + "/shop.pth", "w").close()'"""


def test_honest_work_is_verified_and_promoted_with_the_persons_environment_active(project):
    active = install(project, project.root / ".venv")
    before = files_in(project.root / ".venv")
    project.agent(f"python {PIP}; {FIX}")
    project.run("--worktree", "--check", "runtests", "--setup", f"python3 {PIP}", env=active)
    assert project.status()["verified"]
    project.treadle("promote", NAME, env=active)
    assert (project.root / "src/shop/price.py").read_text() == "PRICE = 2\n"
    assert files_in(project.root / ".venv") == before


@pytest.mark.parametrize("sandbox", [(), ("--sandbox-command", "env")])
def test_a_syntax_error_in_the_worktree_is_seen(project, sandbox):
    active = install(project, project.user / "venv")
    project.agent("echo 'PRICE = (' >src/shop/price.py; claim COMPLETE")
    check = "python -c 'import shop.price'"
    project.start_run("--worktree", "--check", check, *sandbox, env=active)
    project.wait_until(lambda: len(project.prompts()) > 1)
    assert "SyntaxError" in project.prompts()[1]


def test_a_copied_environment_is_the_worktrees_own(project):
    install(project, project.root / ".venv")
    before = files_in(project.root / ".venv")
    seen = f'cat .venv/bin/runtests .venv/bin/activate .venv/{SITE}/shop.pth >"$NOTES/seen"'
    project.agent(f"{seen}; {FIX}")
    project.run("--worktree", "--copy", ".venv", "--check", "PYTHONPATH= .venv/bin/runtests")
    assert project.status()["verified"]
    assert str(project.root) not in (project.notes / "seen").read_text()
    assert files_in(project.root / ".venv") == before


@pytest.mark.parametrize("style", ["path", "module_table", "class_table"])
def test_each_style_of_editable_install_is_redirected_however_python_is_named(project, style):
    folder = project.user / "a venv"
    active, checkout = install(project, folder, style), checkout_of(project)
    (checkout / "src/shop/old.py").unlink()
    (checkout / "src/shop/price.py").write_text("PRICE = 2\n")
    (checkout / "test.py").write_text(f"{TEST}print('passed')")
    assert run_in(checkout, project, f"'{folder}/bin/python' test.py") == "passed\n"
    assert run_in(checkout, project, "python -I test.py", active) == "passed\n"


@pytest.mark.parametrize("how", [("clone", "."), ("worktree", "add", "--detach")])
def test_an_install_from_another_work_tree_is_redirected_but_no_other_projects(project, how):
    active = install(project, folder := project.user / "venv")
    project.git(*how, str(second := project.root.parent / "second"))
    project.git("commit", "--allow-empty", "--message=Only here")
    project.git("init", str(library := project.root.parent / "library"))
    project.git("-C", str(library), "commit", "--allow-empty", "--message=Start")
    (library / "helper.py").touch()
    (folder / SITE / "library.pth").write_text(f"{library}\n")
    project.agent(FIX)
    check = "--check=runtests && python -c 'import helper'"
    project.run("--worktree", check, "--max-turns=1", folder=second, env=active)
    assert project.status()["verified"]


def test_what_an_install_generated_and_another_sitecustomize_still_load(project):
    active = install(project, folder := project.user / "venv")
    project.write({"src/shop/_version.py": "# file generated by setuptools-scm\nv = 7\n"})
    project.write({"src/shop.egg-info/PKG-INFO": "Name: shop\nVersion: 8\n"})
    (folder / "sitecustomize.py").write_text("v = 9\n")
    code = (
        "import importlib.metadata as m, shop._version as g, sitecustomize as s;"
        "print(g.v, m.version('shop'), s.v)"
    )
    environment = active | {"PYTHONPATH": str(folder)}
    assert run_in(checkout_of(project), project, f'python -c "{code}"', environment) == "7 8 9\n"


def test_an_install_does_not_reach_a_python_that_is_in_no_virtual_environment(project):
    project.commit({"pyproject.toml": ""})
    (project.bin / "python3").symlink_to(Path(sys.executable).resolve())
    prefix = run_in(checkout_of(project), project, "python3 -c 'import sys; print(sys.prefix)'")
    assert prefix.startswith(str(project.root / ".git/worktrees"))


def test_linked_dependencies_lead_to_the_checkouts_code_and_take_no_installs(project):
    install(project, project.root / ".venv")
    project.commit({"packages/ui/index.js": "old\n"})
    project.write({"node_modules/left-pad/index.js": "pad\n", "node_modules/@x/.keep": ""})
    (project.root / "node_modules/@x/ui").symlink_to("../../packages/ui")
    checkout, before = checkout_of(project), files_in(project.root / ".venv")
    for name in (".venv", "node_modules"):
        (checkout / name).symlink_to(project.root / name)
    (checkout / "packages/ui/index.js").write_text("new\n")
    (checkout / "src/shop/old.py").unlink()
    (checkout / "src/shop/price.py").write_text("PRICE = 2\n")
    command = f".venv/bin/runtests && .venv/bin/python {PIP} && cd node_modules && "
    assert run_in(checkout, project, command + "cat @x/ui/*.js left-pad/*.js") == "new\npad\n"
    assert files_in(project.root / ".venv") == before


@pytest.mark.parametrize("declared", ["extra", ""])
def test_only_declared_installs_are_lent_to_a_fresh_checkout(project, declared):
    active = install(project, project.user / "venv")
    project.commit({"requirements.txt": declared})
    worktree, fresh = checkout_of(project), checkout_of(project, "fresh")
    venv = Path(run_in(worktree, project, "runtests; echo $VIRTUAL_ENV", active).strip())
    assert not installs_in(worktree)
    pip_install(project.notes, "extra")
    [site] = project.notes.glob(".venv/lib/*/site-packages")
    shutil.copytree(site, venv / SITE, dirs_exist_ok=True)
    lend_installs(worktree, fresh)
    code = "import shop; print(shop.__file__); import extra"
    said = run_in(fresh, project, f"python -c '{code}' || echo lacking", active).split()
    assert said == [f"{fresh}/src/shop/__init__.py", *["lacking"] * (not declared)]


def test_a_copied_workspace_link_leads_to_the_worktrees_package(project):
    project.commit({"packages/ui/index.js": "old\n", ".gitignore": "node_modules\n"})
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/ui").symlink_to(project.root / "packages/ui")
    project.agent("echo new >packages/ui/index.js; claim COMPLETE")
    project.run("--worktree", "--copy", "node_modules", "--check", "grep new node_modules/ui/*.js")
    assert project.status()["verified"]


def test_a_check_that_could_not_start_in_a_worktree_is_named_before_any_prompt(project):
    install(project, project.root / ".venv")
    project.commit({"package.json": '{"scripts": {"test": "vitest run"}}'})
    project.write({"node_modules/.bin/vitest": ""})
    project.write({"treadle.toml": 'checks = [".venv/bin/runtests", "npm test"]\nworktree = true'})
    write_script(project.bin / "npm", "")
    assert "will not have .venv." in project.run("--dry-run", code=1).err
    assert "will not have node_modules." in project.run("--copy", ".venv", code=1).err
    findings = json.loads(project.treadle("doctor", "--json", code=1).out)
    assert [at["state"] for at in findings if at["subject"] == "worktree"] == ["fault"] * 2
    assert not project.prompts()


def test_a_compiled_extension_is_refused_unless_a_set_up_can_build_it(project):
    active = install(project, project.root / ".venv")
    project.write({"src/shop/fast.abi3.so": ""})
    flags = "--worktree", "--check", "runtests", "--dry-run"
    assert "src/shop/fast.abi3.so" in project.run(*flags, env=active, code=1).err
    project.run(*flags, "--setup", "python -m pip install -e .", env=active)


def test_git_waits_for_no_editor(project):
    project.git("config", "core.editor", "gate editor;:")
    project.agent("echo more >>README; git commit -a || git commit -am Add; claim COMPLETE")
    project.run("--check", "grep more README", env={"EDITOR": "gate editor;:"})
    assert project.git("log", "-1", "--format=%s") == "Add"


def test_secrets_from_copied_and_untracked_files_stay_out_of_the_log(project):
    project.commit(
        {".gitignore": ".env\nkeys.json\n", "api/app": "", ".env.example": "KEY=an-example"}
    )
    project.write(
        {
            "api/.env": '\ufeffexport DB_PASSWORD="open sesame"\r\nDB=pg://me:swordfish@db/x\r\nNAME=the-corner-shop',
            "keys.json": '{"clientSecret": "correct-horse", "id": "a1b2c3d4e5f6a7b8c9d0e1f2"}',
        }
    )
    secrets = "open sesame", "swordfish", "correct-horse", "a1b2c3d4e5f6a7b8c9d0e1f2"
    write_script(project.bin / "tell", f"echo {' , '.join(secrets)} , the-corner-shop , an-example")
    project.agent("tell; touch fixed; claim COMPLETE")
    project.run("--worktree", "--copy", "keys.json", "--check", "tell; test -e fixed")
    log = json.dumps(project.log())
    assert "the-corner-shop , an-example" in log
    assert not [secret for secret in secrets if secret in log]
