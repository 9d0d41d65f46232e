"""Constructs a `KimiServing` for a program in another language."""

import json
from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi.provider import ConstructResult, Provider

from ...components._base.inputs import refusing
from ...inputs._problems import Refused
from ...inputs._pulumi_internals import wait_for_rpcs
from .._config.settings import Settings
from .._deploy.serving import KimiServing
from .nulls import with_nulls
from .schema import COMPONENT, package_schema


class KimiServingProvider(Provider):
    def __init__(self) -> None:
        schema = package_schema()
        super().__init__(schema["version"], json.dumps(schema))

    def construct(
        self,
        name: str,
        resource_type: str,
        inputs: pulumi.Inputs,
        options: pulumi.ResourceOptions | None = None,
    ) -> ConstructResult:
        if resource_type != COMPONENT:
            raise pulumi.RunError(f"{resource_type} is not in this package. Use {COMPONENT}.")
        with refusing():
            settings = Settings.without_outputs(with_nulls(inputs))
            _refuse_coreweave(settings)
        serving = _RemoteServing(name, settings, opts=options)
        return ConstructResult(serving.finish(), serving.outputs)


def _refuse_coreweave(settings: Mapping[str, Any]) -> None:
    """Pulumi runs a dynamic provider with the program's Python, and this program has none."""
    if "coreweave" in settings or str(settings.get("platform")).strip().lower() == "coreweave":
        raise Refused.because(
            "coreweave" if "coreweave" in settings else "platform",
            "CoreWeave can be deployed only from Python. Give it a stack of its own, with "
            "`kimi-serving init`, and read its outputs with a StackReference.",
        )


class _RemoteServing(KimiServing):
    """Its program need export nothing, so it keeps its outputs for the next update itself."""

    def register_outputs(self, outputs: pulumi.Inputs) -> None:
        """Not yet: a failed update must leave those of the last one."""

    async def finish(self) -> Any:
        """Its URN, once everything below it has been created."""
        await wait_for_rpcs(await_all_outstanding_tasks=False)
        super().register_outputs(self.outputs)
        return await self.urn.future()
