"""The CSI driver as an EKS add-on. It serves the whole cluster, so it is never taken away."""

import json

import pulumi
import pulumi_aws as aws

from .account import Account

_POD_IDENTITY = {
    "Version": "2012-10-17",
    "Statement": [
        {
            "Effect": "Allow",
            "Principal": {"Service": "pods.eks.amazonaws.com"},
            "Action": ["sts:AssumeRole", "sts:TagSession"],
        }
    ],
}


def install_driver(account: Account) -> pulumi.Resource:
    args = account.args
    partition = account.cluster.arn.split(":")[1]
    role = aws.iam.Role(
        account.name("driver-role"),
        name_prefix=f"kimi-serving-{args.service}-csi-",
        assume_role_policy=json.dumps(_POD_IDENTITY),
        opts=account.options(),
    )
    policy = aws.iam.RolePolicyAttachment(
        account.name("driver-policy"),
        role=role.name,
        policy_arn=f"arn:{partition}:iam::aws:policy/{args.driver_policy}",
        opts=account.options(),
    )
    return aws.eks.Addon(
        account.name("driver"),
        cluster_name=args.eks_cluster,
        addon_name=f"aws-{args.service}-csi-driver",
        pod_identity_associations=[
            {"role_arn": role.arn, "service_account": f"{args.service}-csi-controller-sa"}
        ],
        preserve=True,
        # What a destroy preserved counts as a self-managed copy.
        resolve_conflicts_on_create="OVERWRITE",
        opts=account.options(depends_on=[policy]),
    )
