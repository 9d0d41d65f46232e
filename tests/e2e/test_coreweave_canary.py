"""A canary on CoreWeave, from its start to its promotion, under the real Pulumi CLI."""

import pytest

from kimi_serving.rehearsal._folder import ClusterFolder
from kimi_serving.rehearsal._workspace import Workspace
from tests.mocks.coreweave import MIB, local_coreweave
from tests.mocks.coreweave_storage import seaweedfs

pytestmark = pytest.mark.long

CHANGE = {"workers": {"args": {"max-num-seqs": 7}}}


def test_a_canary_takes_its_share_and_leaves_the_stable_deployment_alone(tmp_path):
    (tmp_path / "s3").mkdir()
    with seaweedfs(tmp_path / "s3") as port, local_coreweave(port, MIB) as coreweave:
        stack = Workspace(ClusterFolder(tmp_path), "prod")
        stack.env |= coreweave.api.env

        def up(**more):
            stack.configure(coreweave.config | more)
            said = stack.require("up", "--yes", "--skip-preview")
            live = coreweave.api.live("deployment").values()
            return said, {each.spec["name"]: dict(each.spec) for each in live}

        _, before = up()
        said, both = up(canary={"weight": 20, **CHANGE})
        assert "20.0% of the requests" in said
        assert both["prod"] == before["prod"]
        assert both["prod-canary"]["traffic"] == {"weight": 25}
        assert both["prod-canary"]["gatewayIds"] == both["prod"]["gatewayIds"]
        _, promoted = up(**CHANGE)
        assert list(promoted) == ["prod"]
        assert promoted["prod"]["runtime"] == both["prod-canary"]["runtime"]
