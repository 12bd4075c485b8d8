import json
import os
from hashlib import sha256

import pytest

from tests.adapters.plans.samples import bundle_files, bundle_item, manifest
from treadle.actors.plans import BundleState, BundleTerms
from treadle.adapters.plans.bundle import FILES, ITEMS, PROGRESS, is_bundle_prompt, load_bundle
from treadle.errors import TreadleError


def load(folder, files=(), **terms):
    folder.write(bundle_files(**terms) | dict(files))
    folder.plan = load_bundle(folder.path)


def test_only_a_task_that_is_wholly_the_prompts_path_is_a_bundle():
    assert all(map(is_bundle_prompt, ["@.ralph/prompt.md", "@./.ralph/prompt.md"]))
    assert is_bundle_prompt("@.ralph\\prompt.md")
    others = [".ralph/prompt.md", "@/a/.ralph/prompt.md", "@.ralph/prompt.md now", "@TODO.md"]
    assert not any(map(is_bundle_prompt, others))


def test_a_bundle_brings_its_terms_and_gates(folder):
    gates = [{"name": "test", "command": command, "extra": 1} for command in ("a", "b")]
    load(folder, {"spec": ""}, verification_gates=gates, require_commit=True, source_docs=["spec"])
    assert folder.plan.bundle == BundleTerms(require_commit=True, source_docs=("spec",))
    assert [(gate.name, gate.command) for gate in folder.plan.gates] == [
        ("test", "a"),
        ("test (2)", "b"),
    ]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"version": 2}, "version: 2 is unknown"),
        ({"version": True}, "version: expected"),
        ({"items": []}, "items: expected `array` of length >= 1"),
        ({"items": [bundle_item("")]}, "items[0].description: expected text"),
        ({"items": [bundle_item("a", steps=[])]}, "items[0].steps: expected"),
        ({"items": [bundle_item("a", passes=0)]}, "items[0].passes: expected"),
        ({"items": [bundle_item("a", regression_notes=None)]}, "items[0].regression_notes"),
        ({"runtime_contract": {"git_root": None}}, "runtime_contract.git_root is retired"),
        ({"runtime_contract": {"commit_policy": "any"}}, 'Use "require_commit"'),
        ({"runtime_contract": {"verification_gates": [{"name": "a"}]}}, "field `command`"),
        ({"runtime_contract": {"source_docs": ["gone"]}}, "'gone' is missing"),
        ({"runtime_contract": {"source_docs": [".ralph"]}}, "not a readable, regular file"),
    ],
)
def test_a_malformed_manifest_is_refused(folder, change, fault):
    with pytest.raises(TreadleError, match=f"^{ITEMS}: ") as refusal:
        load(folder, {ITEMS: json.dumps(json.loads(manifest()) | change)})
    assert fault in str(refusal.value)


@pytest.mark.parametrize("name", FILES)
def test_each_file_must_stay_a_regular_file(folder, name):
    load(folder)
    path = folder.path / name
    path.rename(folder.path / "moved")
    assert f"{name} is missing" in folder.read().error
    path.symlink_to(folder.path / "moved")
    assert f"{name} is a symbolic link" in folder.read().error
    path.unlink()
    os.mkfifo(path)
    assert "regular file" in folder.read().error
    assert folder.read().bundle_state is not None


def test_the_bundles_folder_may_not_lead_outside(folder):
    load(folder)
    (folder.path / ".ralph").rename(folder.path.parent / "elsewhere")
    (folder.path / ".ralph").symlink_to("../elsewhere")
    assert "leads outside" in folder.read().error


def test_a_source_document_must_be_inside_both_as_written_and_once_resolved(folder):
    folder.write({"spec": "", "../outside": ""})
    (folder.path / "link").symlink_to("spec")
    (folder.path / "../back").symlink_to("work/spec")
    with pytest.raises(TreadleError, match="is outside"):
        load(folder, source_docs=["../back"])
    load(folder, source_docs=["link"])
    (folder.path / "link").unlink()
    (folder.path / "link").symlink_to("../outside")
    assert "leads outside" in folder.read().error


def test_the_trail_follows_the_recorded_terms(folder):
    load(folder, {"spec": "rules", PROGRESS: "one two"}, source_docs=["spec"])
    reading = folder.read(manifest(), head="abc", progress_size=3)
    whole, spec, prefix = (sha256(text).hexdigest() for text in (b"one two", b"rules", b"one"))
    assert reading.bundle_state == BundleState("abc", 7, whole, (("spec", spec),))
    assert reading.progress_prefix == prefix
    assert folder.read().progress_prefix == sha256(b"").hexdigest()
