"""Installs are laid out here as pip, npm and pnpm leave them, so that no registry is needed."""

import json
import os
from base64 import urlsafe_b64encode
from hashlib import sha256

import pytest

from treadle.adapters.git.dependencies import edited_by_hand, is_dependency_folder

SITE = ".venv/lib/python3.11/site-packages"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return [folder / name for name in files]


def pip_install(root, name, *requires, version="1.0", code="x = 1\n"):
    info = f"{name}-{version}.dist-info"
    metadata = "".join(f"Requires-Dist: {line}\n" for line in requires)
    files = {f"{name}/__init__.py": code, f"{info}/METADATA": metadata, f"{info}/INSTALLER": "pip"}
    digests = {at: urlsafe_b64encode(sha256(files[at].encode()).digest()).decode() for at in files}
    record = "".join(f"{at},sha256={digest.rstrip('=')},1\n" for at, digest in digests.items())
    return write(root / SITE, files | {f"{info}/RECORD": f"{record}{info}/RECORD,,\n"})


def npm_install(root, name, *needs, at="node_modules", receipt=".package-lock.json"):
    manifest = json.dumps({"name": name, "dependencies": dict.fromkeys(needs, "1")})
    files = write(root / at / name, {"package.json": manifest, "index.js": ""})
    return files + write(root / "node_modules", {receipt: "{}"})


def test_a_dependency_folder_is_a_node_modules_or_a_virtual_environment(tmp_path):
    write(tmp_path, {"env/pyvenv.cfg": "", "node_modules/a": "", "venv/a": ""})
    found = sorted(path.name for path in tmp_path.iterdir() if is_dependency_folder(path))
    assert found == ["env", "node_modules"]


@pytest.mark.parametrize(
    "manifest",
    [
        {"pyproject.toml": '[project]\ndependencies = ["Top_Level[fast]>=1"]'},
        {"pyproject.toml": '\ufeff[dependency-groups]\r\ndev = ["top-level[fast]"]\r\n'},
        {"api/requirements/dev.txt": "# Tools\n\ntop.level[fast]==1.0.0 ; python_version > '3'"},
        {"setup.py": 'setup(install_requires=["top_level[fast]"])'},
    ],
)
def test_a_declared_distribution_and_what_it_requires_are_explained(tmp_path, manifest):
    write(tmp_path, manifest)
    requires = "below", "speed; extra == 'fast'", "unasked; extra == 'docs'"
    written = pip_install(tmp_path, "top_level", *requires)
    written += pip_install(tmp_path, "below") + pip_install(tmp_path, "speed")
    written += write(tmp_path / SITE, {"below/__pycache__/x.pyc": ""})
    unasked = pip_install(tmp_path, "unasked")
    assert edited_by_hand(tmp_path / ".venv", written + unasked, tmp_path) == sorted(unasked)


def test_edits_to_a_virtual_environment_are_found(tmp_path):
    write(tmp_path, {"requirements.txt": "a\nb\nc==2\nd"})
    honest = pip_install(tmp_path, "a")
    edits = write(tmp_path / SITE, {"a/__init__.py": "x = 2\n", "made.py": "", "hook.pth": ""})
    module, *_, record = pip_install(tmp_path, "b", code="covered in RECORD")
    edits += [module, record, *pip_install(tmp_path, "c", version="1.0")]
    edits.append(pip_install(tmp_path, "d")[0])
    edits[-1].unlink()
    uninstalled = tmp_path / SITE / "gone/__init__.py"
    written = {*honest, *edits, uninstalled}
    assert edited_by_hand(tmp_path / ".venv", written, tmp_path) == sorted(edits)


def test_a_declared_package_is_explained_and_an_undeclared_one_is_not(tmp_path):
    write(tmp_path, {"packages/a/package.json": '{"devDependencies": {"@x/top": "1"}}'})
    written = npm_install(tmp_path, "@x/top", "below") + npm_install(tmp_path, "below")
    written += write(tmp_path / "node_modules", {".vite/results.json": ""})
    *unsaved, _ = npm_install(tmp_path, "unsaved")
    found = edited_by_hand(tmp_path / "node_modules", written + unsaved, tmp_path)
    assert found == sorted(unsaved)


def test_pnpms_links_store_and_late_launchers_are_explained(tmp_path):
    write(tmp_path, {"package.json": '{"dependencies": {"a": "1"}}'})
    store = "node_modules/.pnpm/a@1/node_modules"
    written = npm_install(tmp_path, "a", at=store, receipt=".modules.yaml")
    (written[0].parent / "LICENSE").hardlink_to(*write(tmp_path, {"store/stored": ""}))
    written += write(tmp_path / "node_modules", {".bin/a": ""})
    os.utime(written[-1], (written[-1].stat().st_mtime + 1,) * 2)
    (link := tmp_path / "node_modules/a").symlink_to(".pnpm/a@1/node_modules/a")
    assert edited_by_hand(tmp_path / "node_modules", [*written, link], tmp_path) == []


def test_a_patched_package_is_found_whether_before_or_after_an_install(tmp_path):
    write(tmp_path, {"package.json": '{"dependencies": {"old": "1", "new": "1"}}'})
    _, before, _ = npm_install(tmp_path, "old")
    _, after, receipt = installed = npm_install(tmp_path, "new")
    os.utime(after, (receipt.stat().st_mtime + 1,) * 2)
    found = edited_by_hand(tmp_path / "node_modules", [before, *installed], tmp_path)
    assert found == [after, before]
