"""An EKS cluster with one H200 node, in your VPC. It needs `pip install pulumi-eks`.

This has run under Pulumi's mocks, and not on AWS.
"""

from typing import Any

import pulumi
import pulumi_aws as aws
import pulumi_eks as eks
import pulumi_kubernetes as kubernetes


def create_cluster() -> tuple[pulumi.Output[Any], dict[str, Any], list[pulumi.Resource]]:
    """Its kubeconfig, the settings that suit it, and what makes its GPUs usable."""
    config = pulumi.Config()
    subnets = config.require_object("subnetIds")
    cluster = eks.Cluster(
        "gpus",
        vpc_id=config.require("vpcId"),
        private_subnet_ids=subnets,
        authentication_mode=eks.AuthenticationMode.API,
        skip_default_node_group=True,
        create_instance_role=True,
    )
    name = cluster.eks_cluster.name
    nodes = eks.ManagedNodeGroup(
        "h200",
        cluster=cluster,
        node_role=cluster.instance_roles[0],
        instance_types=["p5en.48xlarge"],
        gpu=True,
        disk_size=500,
        # The recipe selects nodes by the first, and NVIDIA's device plugin by the second.
        labels={"nvidia.com/gpu.product": "NVIDIA-H200", "nvidia.com/gpu.present": "true"},
        scaling_config={"min_size": 1, "desired_size": 1, "max_size": 1},
    )
    # The EFS driver gets its role from it.
    identity = aws.eks.Addon(
        "pod-identity",
        cluster_name=name,
        addon_name="eks-pod-identity-agent",
        opts=pulumi.ResourceOptions(depends_on=[nodes]),
    )
    provider = kubernetes.Provider("gpus", kubeconfig=cluster.kubeconfig_json)
    plugin = kubernetes.helm.v3.Release(
        "device-plugin",
        chart="nvidia-device-plugin",
        repository_opts={"repo": "https://nvidia.github.io/k8s-device-plugin"},
        namespace="kube-system",
        opts=pulumi.ResourceOptions(provider=provider, depends_on=[nodes]),
    )
    settings = {
        "model": "kimi-k2.6",
        "gpu": "h200",
        "platform": "kubernetes",
        "cache": {"type": "efs", "eksCluster": name, "subnetIds": subnets, "installDriver": True},
    }
    return cluster.kubeconfig, settings, [identity, plugin]
