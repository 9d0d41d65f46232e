"""Creates a cluster and serves a model on it, in one update.

The cluster is EKS. With the config `embedded: true` it is the one of `kimi-serving rehearse --env`.
"""

import pulumi

from kimi_serving.components import Cluster
from kimi_serving.stacks import KimiServing

config = pulumi.Config()
if config.get_bool("embedded"):
    from embedded import create_cluster
else:
    from eks import create_cluster

# None of these is known in the first preview.
kubeconfig, settings, nodes = create_cluster()

serving = KimiServing(
    "chat",
    {**settings, **(config.get_object("serving") or {})},
    Cluster(kubeconfig),
    # The checks count the GPUs only once the nodes are there.
    opts=pulumi.ResourceOptions(depends_on=nodes),
)

pulumi.export("endpoint", serving.endpoint)
pulumi.export("model", serving.served_model)
