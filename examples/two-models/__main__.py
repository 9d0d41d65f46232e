"""Two deployments on a cluster that this program supplies. They share one copy of the weights."""

import pulumi

from kimi_serving.components import Cluster
from kimi_serving.stacks import KimiServing

config = pulumi.Config()
cluster = Cluster(kubeconfig=config.require("kubeconfig"))
shared = {
    "model": "smollm2",
    "gpu": "cpu",
    "namespace": "two-models",
    "weights": {"mirror": config.get("mirror")},
}

stable = KimiServing("stable", shared, cluster)
canary = KimiServing(
    "canary",
    {**shared, "servedModel": "canary", "workers": {"env": {"OLLAMA_CONTEXT_LENGTH": 2048}}},
    cluster,
)

for name, serving in (("stable", stable), ("canary", canary)):
    pulumi.export(name, {"endpoint": serving.endpoint, "model": serving.served_model})
