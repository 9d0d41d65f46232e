"""EFS and FSx under Pulumi's mocks. None of this has run on AWS."""

import json
import re
import subprocess
import sys

import pulumi
import pytest

from kimi_serving.components import ModelCache
from kimi_serving.components._cache.live import claim_problems
from tests.mocks import aws as mock
from tests.support import INFERA_PD, ROOT, plan_of, problems_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pulumi_aws")

EFS = {"type": "efs", "eksCluster": "gpu"}
FSX = {"type": "fsx", "eksCluster": "gpu", "subnetIds": ["subnet-aaaa0001"]}
NODES = ["sg-11111111", "sg-22222222"]


@pytest.fixture
def aws():
    return mock.MockAws()


def up(aws, cache, **more):
    args = plan_of(INFERA_PD, cache={**cache, **more}).weights.cache
    aws.up(lambda: ModelCache("cache", args, aws))


def rules(aws):
    keys = ("securityGroupId", "referencedSecurityGroupId", "fromPort", "toPort")
    return {tuple(rule.inputs[key] for key in keys) for rule in aws.of(mock.INGRESS)}


def test_efs_is_elastic_with_one_mount_target_in_each_zone(aws):
    up(aws, EFS)
    (system,), (group,), (point,), (volume,) = map(
        aws.of, (mock.EFS, mock.GROUP, mock.POINT, mock.VOLUME)
    )
    assert (system.inputs["throughputMode"], system.inputs["encrypted"]) == ("elastic", True)
    targets = aws.of(mock.TARGET)
    assert sorted(mock.ZONES[target.inputs["subnetId"]] for target in targets) == ["a", "b"]
    assert all(volume.depends_on(part) for part in [*targets, *aws.of(mock.INGRESS)])
    assert rules(aws) == {(group.id, mock.CLUSTER_GROUP, 2049, 2049)}
    assert point.inputs["posixUser"] == {"uid": 1000, "gid": 1000}
    assert point.inputs["rootDirectory"]["creationInfo"]["ownerUid"] == 1000
    handle = f"{system.id}::{point.id}"
    assert volume.inputs["spec"]["csi"] == {"driver": "efs.csi.aws.com", "volumeHandle": handle}


def test_the_nodes_own_subnets_and_groups_replace_the_control_plane_s(aws):
    up(aws, EFS, subnetIds=["subnet-aaaa0002"], nodeSecurityGroupIds=NODES, throughput=512)
    assert [target.inputs["subnetId"] for target in aws.of(mock.TARGET)] == ["subnet-aaaa0002"]
    assert sorted(source for _, source, *_ in rules(aws)) == NODES
    system = aws.of(mock.EFS)[0].inputs
    assert (system["throughputMode"], system["provisionedThroughputInMibps"]) == (
        "provisioned",
        512,
    )


def test_lustre_is_persistent_and_created_after_its_rules(aws):
    up(aws, FSX)
    (system,), (group,), (egress,), (volume,) = map(
        aws.of, (mock.LUSTRE, mock.GROUP, mock.EGRESS, mock.VOLUME)
    )
    assert (
        system.inputs.items()
        >= {
            "deploymentType": "PERSISTENT_2",
            "fileSystemTypeVersion": "2.15",
            "storageCapacity": 4800,
            "perUnitStorageThroughput": 250,
            "subnetIds": "subnet-aaaa0001",
        }.items()
    )
    pairs = [(group.id, group.id), (group.id, mock.CLUSTER_GROUP), (mock.CLUSTER_GROUP, group.id)]
    assert rules(aws) == {(*pair, *ports) for pair in pairs for ports in [(988, 988), (1018, 1023)]}
    assert (egress.inputs["securityGroupId"], egress.inputs["ipProtocol"]) == (group.id, "-1")
    assert all(system.depends_on(rule) for rule in [egress, *aws.of(mock.INGRESS)])
    assert "securityGroupIds" in system.request.ignoreChanges
    spec = volume.inputs["spec"]
    assert spec["mountOptions"] == ["flock"]
    assert spec["csi"] == {
        "driver": "fsx.csi.aws.com",
        "volumeHandle": system.id,
        "volumeAttributes": {"dnsname": f"{system.id}.fsx.example", "mountname": "abcd1234"},
    }


@pytest.mark.parametrize(("cache", "user"), [(EFS, 1000), (FSX, 0)])
def test_the_writer_can_write_without_fs_group(cache, user):
    jobs = [item for item in plan_of(INFERA_PD, cache=cache).documents() if item["kind"] == "Job"]
    pod = jobs[0]["spec"]["template"]["spec"]
    assert pod["containers"][0]["securityContext"]["runAsUser"] == user
    assert "securityContext" not in pod


@pytest.mark.parametrize("cache", [EFS, FSX], ids=["efs", "fsx"])
def test_destroy_keeps_everything_and_the_next_up_takes_it_up(aws, cache):
    up(aws, cache)
    (volume,), (claim,) = aws.of(mock.VOLUME), aws.of(mock.CLAIM)
    assert claim.inputs["spec"]["storageClassName"] == ""
    assert claim.inputs["spec"]["volumeName"] == volume.inputs["metadata"]["name"]
    assert volume.inputs["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    first = {name: item for name, item in aws.declared.items() if item.request.custom}
    assert all(item.request.retainOnDelete and not item.request.importId for item in first.values())
    things = set(aws.things)
    for cluster in (aws.objects, {}):  # Then on a cluster that was built again.
        aws.objects = cluster
        up(aws, cache)
        assert (
            set(aws.things)
            == things
            == {item.request.importId for item in aws.declared.values()} - {""}
        )
        assert all(aws.declared[name].inputs == item.inputs for name, item in first.items())


def test_a_zone_keeps_its_mount_target_when_its_subnets_change(aws):
    up(aws, EFS)
    things = dict(aws.things)
    up(aws, EFS, subnetIds=["subnet-aaaa0000", "subnet-bbbb0001"])
    assert aws.things == things


def test_lustre_grows_in_place_and_a_default_size_never_shrinks_it(aws):
    up(aws, FSX)
    (before,), (claim,) = aws.of(mock.LUSTRE), aws.of(mock.CLAIM)
    up(aws, FSX, size="9600Gi", nodeSecurityGroupIds=NODES)
    up(aws, FSX)
    (after,) = aws.of(mock.LUSTRE)
    assert (after.id, after.inputs["storageCapacity"]) == (before.id, 9600)
    assert aws.of(mock.CLAIM)[0].inputs["spec"] == claim.inputs["spec"]


@pytest.mark.parametrize(
    ("cache", "change", "says"),
    [
        (FSX, {"size": "2400Gi"}, "cache.size.*4800Gi or more"),
        (FSX, {"subnetIds": ["subnet-bbbb0001"]}, "cache.subnetIds.*subnet-aaaa0001"),
        (FSX, {"type": "efs"}, "bound to other storage"),
        (EFS, {"eksCluster": "other"}, "bound to other storage"),
        (EFS, {"fileSystemId": "fs-0123abcd"}, "bound to other storage"),
        (EFS, {"type": "claim", "eksCluster": None}, "volume of its own"),
    ],
)
def test_a_change_that_would_replace_the_file_system_is_refused(aws, cache, change, says):
    up(aws, cache)
    things = dict(aws.things)
    with pytest.raises(pulumi.RunError, match=says):
        up(aws, cache, **change)
    assert aws.things == things
    # `check` has only the claim to go by, and must refuse the same.
    changed = plan_of(INFERA_PD, cache={**cache, **change}).weights.cache
    (problem,) = claim_problems(changed, aws.objects["PersistentVolumeClaim", changed.name])
    assert re.search(says, str(problem))


def test_check_refuses_an_aws_cache_where_the_sdk_is_missing(monkeypatch):
    assert problems_of(INFERA_PD, cache=EFS) == {}
    monkeypatch.setitem(sys.modules, "pulumi_aws", None)
    assert "needs pulumi-aws" in problems_of(INFERA_PD, cache=EFS)["cache.type"]


@pytest.mark.parametrize(("cache", "kind"), [(EFS, mock.EFS), (FSX, mock.LUSTRE)])
def test_a_backup_with_the_file_system_s_tags_is_not_taken_for_it(aws, cache, kind):
    up(aws, cache)
    (system,) = aws.of(kind)
    aws.things["backup-1"] = (f"{cache['type']}-backup", {"tags": system.inputs["tags"]})
    up(aws, cache)
    assert aws.of(kind)[0].request.importId == system.id


def test_another_region_is_reached_with_all_of_the_stack_s_credentials(aws):
    roles = [{"roleArn": "arn:aws:iam::123456789012:role/deploy"}]
    config = {
        "aws:region": "us-east-1",
        "aws:profile": "123",
        "aws:assumeRoles": json.dumps(roles),
        "aws:maxRetries": "3",
        "aws:secretKey": "not-a-real-key",
    }
    args = plan_of(INFERA_PD, cache={**EFS, "region": "eu-west-1"}).weights.cache
    aws.up(lambda: ModelCache("cache", args, aws), config, ["aws:secretKey"])
    (provider,) = aws.of("pulumi:providers:aws")
    given = provider.inputs
    assert json.loads(given["assumeRoles"]) == roles
    assert (given["region"], given["profile"], given["maxRetries"]) == ("eu-west-1", "123", "3")
    assert given["secretKey"] != "not-a-real-key", "it must stay a secret"


def test_a_provider_that_the_caller_passes_is_used_or_contradicted(aws):
    def program(region):
        import pulumi_aws

        theirs = pulumi_aws.Provider("theirs", region="us-east-2")
        args = plan_of(INFERA_PD, cache={**EFS, "region": region}).weights.cache
        ModelCache("cache", args, aws, opts=pulumi.ResourceOptions(providers=[theirs]))

    aws.up(lambda: program("us-east-2"))
    assert "::theirs::" in aws.of(mock.EFS)[0].request.provider
    with pytest.raises(pulumi.RunError, match=r"cache\.region.*us-east-2"):
        aws.up(lambda: program("eu-west-1"))


def test_looking_in_the_wrong_region_makes_no_second_file_system(aws):
    up(aws, EFS)
    aws.things = {}
    with pytest.raises(pulumi.RunError, match=r"cache\.region"):
        up(aws, EFS, region="eu-west-1")
    assert aws.things == {}


def test_a_new_name_is_a_second_file_system_and_updates_nothing(aws):
    up(aws, FSX)
    (first,) = aws.of(mock.LUSTRE)
    up(aws, FSX, name="second")
    (second,) = aws.of(mock.LUSTRE)
    assert first.id != second.id
    assert first.name != second.name


@pytest.mark.parametrize("kind", ["efs", "fsx"])
def test_the_user_s_own_file_system_is_only_mounted(aws, kind):
    aws.things["fs-0123abcd"] = (mock.LUSTRE, {"dnsName": "theirs.example", "mountName": "m"})
    up(aws, {"type": kind, "fileSystemId": "fs-0123abcd"})
    assert not [item for item in aws.declared.values() if item.type.startswith("aws:")]
    source = aws.of(mock.VOLUME)[0].inputs["spec"]["csi"]
    assert source["volumeHandle"] == "fs-0123abcd"
    assert source.get("volumeAttributes", {}).get("mountname") == {"fsx": "m"}.get(kind)


def test_the_driver_is_installed_only_when_asked_and_then_preserved(aws):
    up(aws, EFS)
    assert not aws.of("aws:eks/addon:Addon")
    up(aws, EFS, installDriver=True, region="us-west-2")
    (addon,), (role,) = aws.of("aws:eks/addon:Addon"), aws.of("aws:iam/role:Role")
    assert (addon.inputs["addonName"], addon.inputs["preserve"]) == ("aws-efs-csi-driver", True)
    assert addon.inputs["podIdentityAssociations"][0]["serviceAccount"] == "efs-csi-controller-sa"
    assert "sts:TagSession" in role.inputs["assumeRolePolicy"]
    assert aws.of(mock.VOLUME)[0].depends_on(addon)
    on_aws = [item for item in aws.declared.values() if item.type.startswith("aws:")]
    assert all("cache-aws" in item.request.provider for item in on_aws)


@pytest.mark.parametrize(
    ("cache", "key", "says"),
    [
        ({**FSX, "size": "3000Gi"}, "size", "4800Gi"),
        ({**FSX, "size": "1200Gi"}, "size", "checkpoints need"),
        ({**FSX, "throughput": 300}, "throughput", "125"),
        ({**FSX, "subnetIds": list(mock.ZONES)}, "subnetIds", "one subnet"),
        ({**EFS, "throughput": "bursting"}, "throughput", "elastic"),
        ({**EFS, "size": "2Ti"}, "size", "claim or fsx"),
        ({"type": "efs"}, "eksCluster", "required"),
        ({**FSX, "fileSystemId": "fs-0123abcd"}, "subnetIds", "Remove"),
    ],
)
def test_what_aws_would_refuse_is_refused_first(cache, key, says):
    assert says in problems_of(INFERA_PD, cache=cache)[f"cache.{key}"]


def test_only_deploying_an_aws_cache_imports_pulumi_aws():
    program = f"""
import sys
from kimi_serving.components import ModelCache, WeightDownload
from kimi_serving.stacks._deploy import kubernetes
from tests.mocks.aws import MockAws
from tests.support import INFERA_PD, plan_of

for cache in ({{}}, {EFS!r}):
    plan, aws = plan_of(INFERA_PD, cache=cache), MockAws()
    plan.documents()
    assert "pulumi_aws" not in sys.modules
    aws.up(lambda: ModelCache("cache", plan.weights.cache, aws))
assert "pulumi_aws" in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)
