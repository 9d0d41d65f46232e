"""The last update's outputs reach the checks, under the real Pulumi CLI."""

import pytest

from kimi_serving.rehearsal._workspace import PROGRAM, Workspace
from tests.support import DEV

DEPLOYED_ELSEWHERE = "import pulumi\npulumi.export('clusterId', 'elsewhere')\n"
WITHOUT_THE_CALL = (
    "from kimi_serving.stacks._deploy import state\nstate._READ_OUTPUTS = 'pulumi:pulumi:gone'\n"
)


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
