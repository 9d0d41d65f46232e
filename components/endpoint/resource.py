from collections.abc import Sequence

import pulumi

from ..cluster import Cluster
from ..resources import SKIP_AWAIT, Component, KubeResource, Ready, all_ready
from .args import EndpointArgs
from .objects import service_object


class Endpoint(Component):
    service: KubeResource
    url: pulumi.Output[str]
    """The OpenAI base URL that clients use."""

    def __init__(
        self,
        name: str,
        args: EndpointArgs,
        cluster: Cluster,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("Endpoint", name, cluster, after, opts)
        # The provider would wait ten minutes for pods, which a paused stack does not have.
        self.service = self._add("service", service_object(args), annotations=SKIP_AWAIT)
        self.url = pulumi.Output.from_input(args.internal_url)
        self.ready = all_ready(self.service)
        self.register_outputs({"url": self.url})
