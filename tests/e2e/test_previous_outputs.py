"""The last update's outputs reach the checks, under the real Pulumi CLI."""

import subprocess

import pytest

from kimi_serving.rehearsal._folder import ClusterFolder
from kimi_serving.rehearsal._toolchain.packages import program_version, pulumi_program
from kimi_serving.rehearsal._workspace import PROGRAM, Workspace
from tests.support import DEV

DEPLOYED_ELSEWHERE = "import pulumi\npulumi.export('clusterId', 'elsewhere')\n"
WITHOUT_THE_CALL = """
import pulumi
invoke = pulumi.runtime.invoke
pulumi.runtime.invoke = lambda token, *rest: invoke(token.replace("StackOutputs", "Gone"), *rest)
"""

# Pulumi empties this file for a moment whenever it saves the state.
WHILE_SAVING = """
import pathlib, pulumi
invoke, left = pulumi.runtime.invoke, iter(range(1, {times} + 1))
attributes = pathlib.Path({attributes!r})

def while_saving(token, *arguments):
    saved = attributes.read_bytes()
    if token.endswith({call!r}) and (number := next(left, 0)):
        attributes.write_bytes(b"")
        print("read", number, "while saving")
    try:
        return invoke(token, *arguments)
    finally:
        attributes.write_bytes(saved)

pulumi.runtime.invoke = while_saving
"""
FAILING = """
import pulumi
invoke = pulumi.runtime.invoke

def failing(token, *arguments):
    if token.endswith({call!r}):
        raise Exception("[503] Service Unavailable")
    return invoke(token, *arguments)

pulumi.runtime.invoke = failing
"""
CALLS = ["readStackOutputs", "readStackResourceOutputs"]


@pytest.fixture(scope="module")
def moved(cluster):
    stack = Workspace(cluster.folder, "moved", DEPLOYED_ELSEWHERE)
    stack.configure({**DEV, "namespace": "moved"})
    stack.require("up", "--yes", "--skip-preview")
    return stack


@pytest.mark.parametrize("prelude", ["", WITHOUT_THE_CALL], ids=["call", "stack-reference"])
def test_an_update_on_another_cluster_is_refused(cluster, moved, prelude):
    stack = Workspace(cluster.folder, moved.stack, prelude + PROGRAM)
    refused = stack.pulumi("up", "--yes", "--skip-preview")
    assert refused.returncode != 0
    assert "was deployed to (elsewhere)" in refused.stdout
    assert stack.outputs() == {"clusterId": "elsewhere"}


def _failed_preview(cluster, moved, call, times):
    (attributes,) = cluster.folder.part("pulumi", "state").glob(".pulumi/stacks/*/moved.json.attrs")
    prelude = WHILE_SAVING.format(attributes=str(attributes), call=call, times=times)
    done = Workspace(cluster.folder, moved.stack, prelude + PROGRAM).pulumi("preview")
    assert done.returncode != 0
    return done.stdout


@pytest.mark.parametrize("call", CALLS)
def test_a_read_that_meets_a_save_is_tried_again(cluster, moved, call):
    printed = _failed_preview(cluster, moved, call, times=2)

    assert "read 2 while saving" in printed
    assert "was deployed to (elsewhere)" in printed
    assert "previous-update" not in printed


@pytest.mark.parametrize("call", CALLS)
def test_state_that_stays_unreadable_is_not_taken_for_an_empty_one(cluster, moved, call):
    printed = _failed_preview(cluster, moved, call, times=100)

    assert "Could not read the stack's state" in printed
    assert "failed to load checkpoint: EOF" in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize("call", CALLS)
def test_any_other_error_of_the_backend_stops_the_update_too(cluster, moved, call):
    done = Workspace(cluster.folder, moved.stack, FAILING.format(call=call) + PROGRAM).pulumi(
        "preview"
    )

    assert done.returncode != 0
    assert "Could not read the stack's state: [503]" in done.stdout


def test_a_backend_with_the_legacy_layout_is_told_to_upgrade(tmp_path):
    stack = Workspace(ClusterFolder(tmp_path / "cluster"), "old", program="")
    (tmp_path / "legacy").mkdir()
    stack.env["PULUMI_BACKEND_URL"] = f"file://{tmp_path / 'legacy'}"
    stack.env["PULUMI_DIY_BACKEND_LEGACY_LAYOUT"] = "1"
    stack.require("stack", "init")
    stack.require("up", "--yes")
    (stack.path / "__main__.py").write_text(PROGRAM)
    stack.configure({**DEV, "cluster": {"offline": True}})
    said = stack.pulumi("preview").stdout
    if "Checks: passed" in said and program_version(pulumi_program()) >= (3, 281):
        pytest.skip("this CLI reads the state in either layout")
    assert "Run `pulumi state upgrade`" in said
    upgrade = [stack.command()[0], "state", "upgrade", "--yes", "--non-interactive"]
    subprocess.run(upgrade, cwd=stack.path, env=stack.env, check=True)
    assert "Checks: passed" in stack.require("preview")
