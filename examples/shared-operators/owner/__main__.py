"""A cluster has one Dynamo operator. Owned here, it outlives every stack that uses it."""

import pulumi

from kimi_serving.components import Cluster, Operator, OperatorArgs

config = pulumi.Config()
Operator(
    "dynamo",
    OperatorArgs.published("dynamo", chart=config.get("chart"), values=config.get_object("values")),
    Cluster(context=config.get("context")),
)
