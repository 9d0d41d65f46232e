"""Previews the EKS example under Pulumi's mocks, and prints what it declares.

Run it with the wheel's Python. With a kubeconfig as its argument, the cluster exists already.
"""

import json
import runpy
import sys
from pathlib import Path

import pulumi
import yaml
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.rpc import _special_resource_sig, _special_sig_key

EXAMPLE, *KUBECONFIG = map(Path, sys.argv[1:])
SUBNETS = ["subnet-aaaa0001", "subnet-aaaa0002"]
ANSWERS = {
    "getCluster": {
        "arn": "arn:aws:eks:us-east-2:1:cluster/gpus-1",
        "vpcConfig": {"vpcId": "vpc-1", "subnetIds": SUBNETS, "clusterSecurityGroupId": "sg-1"},
    },
    "getSecurityGroups": {"ids": []},
    "getResources": {"resourceTagMappingLists": []},
}
declared, calls = {}, []


def existing(type_, name):
    """A reference to a resource that pulumi-eks has made."""
    urn = f"urn:pulumi:demo::new-cluster::{type_}::{name}"
    monitor.resources[urn] = MockMonitor.ResourceRegistration(urn, name, {"name": name})
    return {_special_sig_key: _special_resource_sig, "urn": urn, "id": name}


class Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args):
        if args.typ == "eks:index:Cluster" and KUBECONFIG:
            content = yaml.safe_load(KUBECONFIG[0].read_text())
            made = {
                "eksCluster": existing("aws:eks/cluster:Cluster", "gpus-1"),
                "instanceRoles": [existing("aws:iam/role:Role", "nodes")],
            }
            return None, {"kubeconfig": content, "kubeconfigJson": json.dumps(content), **made}
        return None, args.inputs

    def call(self, args):
        calls.append(name := args.token.rpartition(":")[2])
        if name == "getSubnet":
            return {"availabilityZone": args.args["id"][-1]}
        return ANSWERS.get(name, {})


class Monitor(MockMonitor):
    def RegisterResource(self, request):
        declared[f"{request.type} {request.name}"] = {
            "props": MessageToDict(request.object),
            "after": [urn.rpartition("::")[2] for urn in request.dependencies],
        }
        return super().RegisterResource(request)


monitor = Monitor(Mocks())
pulumi.runtime.set_mocks(monitor.mocks, "new-cluster", "demo", True, monitor=monitor)
pulumi.runtime.set_all_config(
    {"new-cluster:vpcId": "vpc-1", "new-cluster:subnetIds": json.dumps(SUBNETS)}
)
logged = []
pulumi.log.info = pulumi.log.warn = lambda message, *_, **__: logged.append(message)
sys.path.insert(0, str(EXAMPLE))
pulumi.runtime.test(lambda: runpy.run_path(str(EXAMPLE / "__main__.py")) and None)()
print(json.dumps({"declared": declared, "calls": calls, "log": "\n".join(logged)}))
