"""A persistent FSx for Lustre file system, in the GPU nodes' zone."""

from dataclasses import replace
from typing import Any

import pulumi
import pulumi_aws as aws

from ....inputs._outputs import is_unknown, stand_in
from .account import Account, FileSystem
from .args import CAPACITY, SUBNET, FsxCacheArgs

_LUSTRE_PORTS = ((988, 988), (1018, 1023))
_DEFAULT_TIER = 250


def lustre_file_system(account: Account, args: FsxCacheArgs) -> FileSystem:
    if is_unknown(args.file_system_id):
        return FileSystem(stand_in(), {name: stand_in() for name in args.attributes})
    if args.file_system_id:
        return _mountable(_read(account, args.file_system_id))
    capacity: pulumi.Input[int] = args.capacity_gib
    if found := account.found("file-system"):
        live = _read(account, found)
        capacity = pulumi.Output.all(live.subnet_ids, live.storage_capacity).apply(
            lambda facts: _capacity_in_place(args, *facts)
        )
    group = account.security_group()
    rules = [account.allow_out(group.id)]
    for ports in _LUSTRE_PORTS:
        rules.append(account.allow("from-itself", group.id, group.id, ports))
        for nodes in account.node_groups:
            rules.append(account.allow(f"from-{nodes}", group.id, nodes, ports))
            rules.append(account.allow(f"to-{nodes}", nodes, group.id, ports))
    system = aws.fsx.LustreFileSystem(
        account.name("file-system"),
        subnet_ids=args.subnet_ids[0],
        # Always our one group, since another list would replace it. Its rules change instead.
        security_group_ids=[group.id],
        deployment_type="PERSISTENT_2",
        file_system_type_version="2.15",
        storage_capacity=capacity,
        per_unit_storage_throughput=int(args.throughput or _DEFAULT_TIER),
        tags=account.tags("file-system"),
        opts=account.kept(
            found,
            # AWS checks the rules as it creates the file system.
            depends_on=rules,
            # AWS does not report the groups, and an upgraded Lustre cannot go back.
            ignore_changes=["securityGroupIds", "fileSystemTypeVersion"],
        ),
    )
    gibibytes = pulumi.Output.from_input(capacity).apply(str)
    return replace(_mountable(system), notes={SUBNET: args.subnet_ids[0], CAPACITY: gibibytes})


def _read(account: Account, id_: str) -> aws.fsx.LustreFileSystem:
    return aws.fsx.LustreFileSystem.get(account.name("as-found"), id_, opts=account.options())


def _mountable(system: aws.fsx.LustreFileSystem) -> FileSystem:
    # Left out, `mountname` would silently be "fsx".
    return FileSystem(system.id, {"dnsname": system.dns_name, "mountname": system.mount_name})


def _capacity_in_place(args: FsxCacheArgs, subnet: str, capacity: Any) -> int:
    """The capacity to ask for. Raises where the file system would have to be replaced."""
    if problems := list(args.replacement_problems(subnet, int(capacity))):
        raise pulumi.RunError("\n".join(map(str, problems)))
    return max(int(capacity), args.capacity_gib)
