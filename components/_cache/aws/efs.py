"""An encrypted Regional EFS file system, reachable from the nodes in each of their zones."""

import re

import pulumi
import pulumi_aws as aws

from ....inputs._outputs import is_unknown
from .account import Account, FileSystem
from .args import EfsCacheArgs

_NFS = (2049, 2049)


def efs_file_system(account: Account, args: EfsCacheArgs) -> FileSystem:
    if args.file_system_id:
        return FileSystem(args.file_system_id)
    group = account.security_group()
    rules = [account.allow(f"from-{nodes}", group.id, nodes, _NFS) for nodes in account.node_groups]
    system = aws.efs.FileSystem(
        account.name("file-system"),
        # AWS refuses a second file system with this token, even if the first was not found.
        creation_token=args.volume_name,
        encrypted=True,
        performance_mode="generalPurpose",
        throughput_mode="provisioned" if args.provisioned_mibps else "elastic",
        provisioned_throughput_in_mibps=args.provisioned_mibps,
        tags=account.tags("file-system"),
        opts=account.kept(account.found("file-system")),
    )
    targets = [
        aws.efs.MountTarget(
            account.name(f"target-{zone}"),
            file_system_id=system.id,
            subnet_id=subnet,
            security_groups=[group.id],
            opts=account.kept(found),
        )
        for zone, (subnet, found) in sorted(_mount_targets(account).items())
    ]
    user = args.writer
    point = aws.efs.AccessPoint(
        account.name("access-point"),
        file_system_id=system.id,
        posix_user={"uid": user, "gid": user},
        root_directory={
            "path": "/weights",
            "creation_info": {"owner_uid": user, "owner_gid": user, "permissions": "0755"},
        },
        tags=account.tags("access-point"),
        # It acts for every pod whatever the pod's user, and its id is in the volume for good.
        opts=account.kept(
            account.found("access-point"), ignore_changes=["posixUser", "rootDirectory"]
        ),
    )
    return FileSystem(pulumi.Output.concat(system.id, "::", point.id), ready=[*rules, *targets])


def _mount_targets(account: Account) -> dict[str, tuple[str, str | None]]:
    """Zone to subnet, and the mount target that is there already. A zone takes only one."""
    zones: dict[str, tuple[str, str | None]] = {}
    for subnet in sorted(account.args.subnet_ids or account.cluster.vpc_config.subnet_ids):
        zones.setdefault(_zone_of(account, subnet), (subnet, None))
    if not account.found_group:
        return zones
    # A mount target has no tags, but its network interface is in our group and names it.
    in_group = aws.ec2.get_network_interfaces(
        filters=[{"name": "group-id", "values": [account.found_group]}], opts=account.lookup
    )
    for id_ in in_group.ids or []:
        interface = aws.ec2.get_network_interface(id=id_, opts=account.lookup)
        if target := re.search(r"fsmt-[0-9a-f]+", interface.description or ""):
            zones[interface.availability_zone] = (interface.subnet_id, target[0])
    return zones


def _zone_of(account: Account, subnet: str) -> str:
    if is_unknown(subnet):
        return subnet
    return aws.ec2.get_subnet(id=subnet, opts=account.lookup).availability_zone
