"""Resources on AWS that outlive the stack: made if absent, and taken up again by their tags.

Each is declared with the id that was found as its `import_`. Pulumi imports it where the stack
has forgotten it, does nothing where it has not, and refuses to replace it in either case.
"""

import functools
import inspect
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import pulumi
import pulumi_aws as aws
from pydantic.alias_generators import to_camel

from ....inputs._outputs import stand_in
from ....inputs._problems import Refused
from ....inputs._pulumi_internals import is_config_secret
from ..._base.inputs import comes_later
from ..builder import CacheBuilder
from .args import AwsCacheArgs

CACHE_TAG = "kimi-serving/cache"
PART_TAG = "kimi-serving/part"
_PART_ARN = re.compile(r"arn:[^:]+:(elasticfilesystem|fsx):.*:(file-system|access-point)/([^/]+)")


@dataclass(frozen=True)
class FileSystem:
    """What the CSI driver needs to mount it."""

    handle: pulumi.Input[str]
    attributes: dict[str, Any] = field(default_factory=dict)
    ready: Sequence[pulumi.Resource] = ()
    notes: dict[str, pulumi.Input[str]] = field(default_factory=dict)
    """Annotations for the claim."""


class Account:
    def __init__(self, builder: CacheBuilder, args: AwsCacheArgs) -> None:
        self.args = args
        self._builder = builder
        self._provider = _provider_for(builder, args.region)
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
    def _tagged(self) -> list[tuple[str, str]]:
        # The provider has no lookup for Lustre, and its lookup for EFS fails where there is none.
        answer = aws.resourcegroupstaggingapi.get_resources(
            tag_filters=[{"key": CACHE_TAG, "values": [self.args.key]}],
            resource_type_filters=["elasticfilesystem", "fsx:file-system"],
            opts=self.lookup,
        )
        # A backup carries the tags of what it was made from.
        return [
            (arn[2], arn[3])
            for item in answer.resource_tag_mapping_lists or []
            if (arn := _PART_ARN.fullmatch(item.resource_arn)) and item.tags.get(PART_TAG) == arn[2]
        ]

    @functools.cached_property
    def cluster(self) -> Any:
        if comes_later(self.args, ["eks_cluster"]):
            network = SimpleNamespace(
                vpc_id=stand_in(), subnet_ids=[stand_in()], cluster_security_group_id=stand_in()
            )
            return SimpleNamespace(arn=f"arn:{stand_in()}", vpc_config=network)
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


def _provider_for(builder: CacheBuilder, region: str | None) -> pulumi.ProviderResource | None:
    """None where the ambient provider, or the one that the caller passed, is the right one."""
    if not region:
        return None
    if builder.parent.get_provider("aws:efs/fileSystem:FileSystem"):
        theirs = aws.get_region(opts=pulumi.InvokeOptions(parent=builder.parent)).region
        if theirs != region:
            advice = f"the AWS provider that was passed is for {theirs}. Make the two agree."
            raise Refused.because("cache.region", f"got {region}, and {advice}")
        return None
    if region == pulumi.Config("aws").get("region"):
        return None
    # Not `region` on each resource: stacks hold this provider in their state, and a resource
    # that moves to a provider of another region is replaced.
    options = pulumi.ResourceOptions(parent=builder.parent)
    config: dict[str, Any] = {**_stack_config(), "region": region}
    return aws.Provider(f"{builder.name}-aws", opts=options, **config)


def _stack_config() -> dict[str, Any]:
    """All of `aws:`, of which an explicit provider takes nothing. It decides the account."""
    config, found = pulumi.Config("aws"), {}
    for name, parameter in inspect.signature(aws.ProviderArgs).parameters.items():
        if (text := config.get(to_camel(name))) is not None:
            is_text = not re.search(r"bool|int\b|Sequence|Args", str(parameter.annotation))
            value = text if is_text else json.loads(text)
            is_secret = is_config_secret(config.full_key(to_camel(name)))
            found[name] = pulumi.Output.secret(value) if is_secret else value
    return found


def _only(part: str, ids: Sequence[str] | None) -> str | None:
    if ids and len(ids) > 1:
        raise pulumi.RunError(
            f"cache: {' and '.join(sorted(ids))} are each tagged as its {part}. "
            f"Remove the tag {CACHE_TAG} from all but one."
        )
    return ids[0] if ids else None
