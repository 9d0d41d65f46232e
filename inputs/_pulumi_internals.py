"""Every use of what Pulumi does not document. Ruff bans these imports elsewhere.

`tests/inputs/test_pulumi_internals.py` tries each on the installed SDK.
"""

from typing import Any

import pulumi
from pulumi.provider.server import ProviderServicer
from pulumi.runtime._grpc_settings import _GRPC_CHANNEL_OPTIONS as GRPC_OPTIONS
from pulumi.runtime.config import get_config_env, get_config_secret_keys_env, is_config_secret
from pulumi.runtime.proto.provider_pb2_grpc import (
    ResourceProviderStub,
    add_ResourceProviderServicer_to_server,
)
from pulumi.runtime.rpc import UNKNOWN
from pulumi.runtime.stack import wait_for_rpcs
from pulumi.runtime.sync_await import _sync_await

__all__ = [
    "GRPC_OPTIONS",
    "ProviderServicer",
    "ResourceProviderStub",
    "add_ResourceProviderServicer_to_server",
    "get_config_env",
    "get_config_secret_keys_env",
    "is_config_secret",
    "wait_for_rpcs",
]


def wait(awaitable: Any) -> Any:
    """The resources that the program has declared so far go on being created meanwhile."""
    return _sync_await(awaitable)


def stored_id(resource: pulumi.CustomResource) -> str | None:
    """Waits for it. None in a preview of the update that creates the resource."""
    found = wait(resource.id.future())
    return None if found == UNKNOWN else found


def own_output(resource: pulumi.Resource, name: str) -> pulumi.Output[Any] | None:
    """None for a component's id, and for anything of a resource that another process declared."""
    return vars(resource).get(name)


def kubernetes_sdk_version() -> str:
    from pulumi_kubernetes import _utilities

    return _utilities.get_version()


def read_stack_outputs(stack: str) -> Any:
    """What a `StackReference` calls."""
    return pulumi.runtime.invoke("pulumi:pulumi:readStackOutputs", {"name": stack}).value


def read_resource_outputs(stack: str) -> Any:
    call = "pulumi:pulumi:readStackResourceOutputs"
    return pulumi.runtime.invoke(call, {"stackName": stack}).value
