"""Resources on AWS that outlive the stack: made if absent, and taken up again by their tags.

Each is declared with the id that was found as its `import_`. Pulumi imports it where the stack
has forgotten it, does nothing where it has not, and refuses to replace it in either case.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi
import pulumi_aws as aws

from ..builder import CacheBuilder
from .args import AwsCacheArgs

CACHE_TAG = "kimi-serving/cache"
PART_TAG = "kimi-serving/part"


@dataclass(frozen=True)
class FileSystem:
    """What the CSI driver needs to mount it."""

    handle: pulumi.Input[str]
    attributes: dict[str, Any] = field(default_factory=dict)
    ready: Sequence[pulumi.Resource] = ()


class Account:
    def __init__(self, builder: CacheBuilder, args: AwsCacheArgs) -> None:
        self.args = args
        self._builder = builder
        self._provider = None
        config = pulumi.Config("aws")
        # The ambient provider has all of the stack's `aws:` config, so it is used where it can be.
        if args.region and args.region != config.get("region"):
            self._provider = aws.Provider(
                f"{builder.name}-aws",
                region=args.region,
                profile=config.get("profile"),
                opts=pulumi.ResourceOptions(parent=builder.parent),
            )
        self.lookup = pulumi.InvokeOptions(parent=builder.parent, provider=self._provider)

    def name(self, part: str) -> str:
        """With the cache's key, so that another cache is never an update of this one."""
        return f"{self._builder.name}-{self.args.key}-{part}"

    def options(self, **options: Any) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(
            parent=self._builder.parent, provider=self._provider, **options
        )

    def kept(self, found: str | None, **options: Any) -> pulumi.ResourceOptions:
        return self.options(retain_on_delete=True, import_=found, **options)

    def tags(self, part: str) -> dict[str, str]:
        label = f"{self.args.namespace}/{self.args.name}"[:250]
        return {"Name": label, CACHE_TAG: self.args.key, PART_TAG: part}

    def warn(self, message: str) -> None:
        pulumi.log.warn(message, resource=self._builder.parent)

    def found(self, part: str) -> str | None:
        """The id of a part of the file system."""
        return _only(part, [id_ for tagged, id_ in self._tagged if tagged == part])

    @functools.cached_property
    def _tagged(self) -> list[tuple[str | None, str]]:
        # The provider has no lookup for Lustre, and its lookup for EFS fails where there is none.
        answer = aws.resourcegroupstaggingapi.get_resources(
            tag_filters=[{"key": CACHE_TAG, "values": [self.args.key]}], opts=self.lookup
        )
        return [
            (item.tags.get(PART_TAG), item.resource_arn.rpartition("/")[2])
            for item in answer.resource_tag_mapping_lists or []
        ]

    @functools.cached_property
    def cluster(self) -> Any:
        return aws.eks.get_cluster(name=self.args.eks_cluster, opts=self.lookup)

    @property
    def node_groups(self) -> list[str]:
        own = self.args.node_security_group_ids
        return own or [self.cluster.vpc_config.cluster_security_group_id]

    @functools.cached_property
    def found_group(self) -> str | None:
        answer = aws.ec2.get_security_groups(tags=self.tags("group"), opts=self.lookup)
        return _only("group", answer.ids)

    def security_group(self) -> aws.ec2.SecurityGroup:
        return aws.ec2.SecurityGroup(
            self.name("group"),
            name=self.args.volume_name,
            description="The file system that holds model weights",
            vpc_id=self.cluster.vpc_config.vpc_id,
            tags=self.tags("group"),
            opts=self.kept(self.found_group),
        )

    def allow(
        self, part: str, group: pulumi.Input[str], source: pulumi.Input[str], ports: tuple[int, int]
    ) -> pulumi.Resource:
        part = f"{part}-{ports[0]}"
        return aws.vpc.SecurityGroupIngressRule(
            self.name(part),
            security_group_id=group,
            referenced_security_group_id=source,
            ip_protocol="tcp",
            from_port=ports[0],
            to_port=ports[1],
            tags=self.tags(part),
            opts=self.kept(self._found_rule(part)),
        )

    def allow_out(self, group: pulumi.Input[str]) -> pulumi.Resource:
        """The provider takes this rule away from every group that it creates."""
        return aws.vpc.SecurityGroupEgressRule(
            self.name("egress"),
            security_group_id=group,
            ip_protocol="-1",
            cidr_ipv4="0.0.0.0/0",
            tags=self.tags("egress"),
            opts=self.kept(self._found_rule("egress")),
        )

    def _found_rule(self, part: str) -> str | None:
        if not self.found_group:
            return None
        answer = aws.vpc.get_security_group_rules(tags=self.tags(part), opts=self.lookup)
        return _only(part, answer.ids)


def _only(part: str, ids: Sequence[str] | None) -> str | None:
    if ids and len(ids) > 1:
        raise pulumi.RunError(
            f"cache: {' and '.join(sorted(ids))} are each tagged as its {part}. "
            f"Remove the tag {CACHE_TAG} from all but one."
        )
    return ids[0] if ids else None
