"""An AWS account behind Pulumi's mocks. It outlives updates, and refuses what AWS refuses."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pulumi
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.stack import wait_for_rpcs

EFS = "aws:efs/fileSystem:FileSystem"
TARGET = "aws:efs/mountTarget:MountTarget"
POINT = "aws:efs/accessPoint:AccessPoint"
LUSTRE = "aws:fsx/lustreFileSystem:LustreFileSystem"
GROUP = "aws:ec2/securityGroup:SecurityGroup"
INGRESS = "aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule"
EGRESS = "aws:vpc/securityGroupEgressRule:SecurityGroupEgressRule"
CLAIM = "kubernetes:core/v1:PersistentVolumeClaimPatch"
VOLUME = "kubernetes:core/v1:PersistentVolumePatch"

CLUSTER_GROUP = "sg-c1c1c1c1"
ZONES = {
    "subnet-aaaa0001": "a",
    "subnet-aaaa0002": "a",
    "subnet-bbbb0001": "b",
    "subnet-aaaa0000": "a",
}
# The mock gives every match whatever the type filter, so the ARN alone must tell them apart.
_ARNS = {
    EFS: "elasticfilesystem:r:1:file-system",
    POINT: "elasticfilesystem:r:1:access-point",
    LUSTRE: "fsx:r:1:file-system",
    GROUP: "ec2:r:1:security-group",
    "efs-backup": "backup:r:1:recovery-point:x",
    "fsx-backup": "fsx:r:1:backup",
}
_PREFIXES = {EFS: "fs", LUSTRE: "fs", TARGET: "fsmt", POINT: "fsap", GROUP: "sg"}
_REPLACED_BY = {
    EFS: ("encrypted", "kmsKeyId", "performanceMode", "availabilityZoneName", "creationToken"),
    LUSTRE: ("subnetIds", "securityGroupIds", "deploymentType", "storageType", "kmsKeyId"),
    TARGET: ("subnetId", "fileSystemId"),
    GROUP: ("name", "description", "vpcId"),
}
_RULE = ("securityGroupId", "referencedSecurityGroupId", "cidrIpv4", "fromPort")
_UNIQUE_BY = {EFS: ("creationToken",), GROUP: ("name",), INGRESS: _RULE, EGRESS: _RULE}


@dataclass
class Declared:
    type: str
    name: str
    inputs: dict = field(default_factory=dict)
    id: str = ""
    request: object = None

    def depends_on(self, other):
        return any(urn.endswith(f"::{other.name}") for urn in self.request.dependencies)


class _Monitor(MockMonitor):
    def RegisterResource(self, request):
        self.mocks.declared[request.name] = Declared(request.type, request.name, request=request)
        return super().RegisterResource(request)


class MockAws(pulumi.runtime.Mocks):
    """Each `up` starts from empty state, as after a destroy: what exists has to be imported."""

    def __init__(self):
        self.things = {}
        """Id to (type, properties)."""
        self.objects = {}
        """The cluster's, by (kind, name)."""
        self.declared = {}
        self._numbers = itertools.count(1)

    def up(self, program, config=None, secret_keys=(), preview=False):
        self.declared = {}

        def run():
            loop = asyncio.new_event_loop()
            asyncio.set_event_loop(loop)
            # One failure reaches every dependent future, and is raised once below.
            loop.set_exception_handler(lambda *_: None)
            pulumi.runtime.settings.reset_options()
            pulumi.runtime.set_mocks(self, preview=preview, monitor=_Monitor(self))

            pulumi.runtime.set_all_config(config or {}, list(secret_keys))

            async def update():
                program()
                await wait_for_rpcs()

            try:
                loop.run_until_complete(update())
            finally:
                pending = asyncio.all_tasks(loop)
                for task in pending:
                    task.cancel()
                loop.run_until_complete(asyncio.gather(*pending, return_exceptions=True))
                loop.close()
                pulumi.runtime.settings.SETTINGS.rpc_manager.clear()
                pulumi.runtime.settings.SETTINGS.outputs.clear()

        # Pulumi's settings live in context variables, and a new thread has its own.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(run).result(60)

    def of(self, type_):
        return [item for item in self.declared.values() if item.type == type_]

    def _all(self, *types):
        return {id_: fields for id_, (kind, fields) in self.things.items() if kind in types}

    def new_resource(self, args):
        id_, state = self._resource(args.typ, args.name, args.resource_id, dict(args.inputs))
        if args.name in self.declared:
            self.declared[args.name].inputs, self.declared[args.name].id = args.inputs, id_
        return id_, state

    def _resource(self, kind, name, id_, inputs):
        if kind.startswith("kubernetes:") and "kind" in inputs:
            inputs["metadata"] = {**inputs["metadata"], "uid": f"uid-{name}"}
            self.objects[inputs["kind"], str(inputs["metadata"]["name"])] = inputs
        if not kind.startswith(("aws:efs", "aws:fsx", "aws:ec2", "aws:vpc")):
            return name, {"arn": f"arn:aws:{name}", "name": name, **inputs}
        if name not in self.declared:
            return id_, self.things[id_][1]
        if id_:
            old = self.things[id_][1]
            changed = [key for key in _REPLACED_BY.get(kind, ()) if old.get(key) != inputs.get(key)]
            assert not changed, f"{changed} would replace {id_}"
            assert inputs.get("storageCapacity", 0) >= old.get("storageCapacity", 0)
        else:
            self._check_new(kind, inputs)
            id_ = f"{_PREFIXES.get(kind, 'sgr')}-{next(self._numbers):08x}"
        if kind == LUSTRE:
            inputs |= {"dnsName": f"{id_}.fsx.example", "mountName": "abcd1234"}
        self.things[id_] = (kind, inputs)
        return id_, inputs

    def _check_new(self, kind, new):
        for old in self._all(kind).values():
            keys = _UNIQUE_BY.get(kind)
            assert not keys or any(old.get(k) != new.get(k) for k in keys), f"{kind} exists"
            if kind == TARGET and old["fileSystemId"] == new["fileSystemId"]:
                assert ZONES[old["subnetId"]] != ZONES[new["subnetId"]], "MountTargetConflict"
        if kind == LUSTRE:
            assert new["storageCapacity"] == 1200 or new["storageCapacity"] % 2400 == 0
            (group,) = new["securityGroupIds"]
            own = {
                rule["fromPort"]
                for rule in self._all(INGRESS).values()
                if rule["securityGroupId"] == rule["referencedSecurityGroupId"] == group
            }
            assert own == {988, 1018}, "InvalidNetworkSettings"

    def _tagged(self, tags, *types):
        found = self._all(*types).items()
        return [id_ for id_, fields in found if tags.items() <= fields.get("tags", {}).items()]

    def call(self, call):
        args = call.args
        match call.token.rpartition(":")[2]:
            case "getCluster":
                subnets = [subnet for subnet in ZONES if not subnet.endswith("0000")]
                network = {
                    "vpcId": "vpc-1",
                    "subnetIds": subnets,
                    "clusterSecurityGroupId": CLUSTER_GROUP,
                }
                return {"arn": f"arn:aws:eks:r:1:cluster/{args['name']}", "vpcConfig": network}
            case "readStackResourceOutputs":
                return {}
            case "getRegion":
                return {"region": "us-east-2"}
            case "getSubnet":
                return {"availabilityZone": ZONES[args["id"]]}
            case "getSecurityGroups":
                return {"ids": self._tagged(args["tags"], GROUP)}
            case "getSecurityGroupRules":
                return {"ids": self._tagged(args["tags"], INGRESS, EGRESS)}
            case "getResources":
                tags = {item["key"]: item["values"][0] for item in args["tagFilters"]}
                found = [
                    {"resourceArn": f"arn:aws:{arn}/{id_}", "tags": self.things[id_][1]["tags"]}
                    for kind, arn in _ARNS.items()
                    for id_ in self._tagged(tags, kind)
                ]
                return {"resourceTagMappingLists": found}
            case "getNetworkInterfaces":
                group = args["filters"][0]["values"][0]
                targets = self._all(TARGET).items()
                return {"ids": [f"eni/{id_}" for id_, t in targets if group in t["securityGroups"]]}
            case "getNetworkInterface":
                id_ = args["id"].removeprefix("eni/")
                target = self.things[id_][1]
                return {
                    "description": f"EFS mount target for {target['fileSystemId']} ({id_})",
                    "subnetId": target["subnetId"],
                    "availabilityZone": ZONES[target["subnetId"]],
                }
        raise AssertionError(f"unexpected call {call.token}")

    # As a `Cluster` and its client, it shows what earlier updates left.
    provider = None

    def follow(self, opts):
        pass

    @property
    def client(self):
        return self

    def get(self, kind, name, namespace=None):
        return self.objects.get((kind.kind, name))
