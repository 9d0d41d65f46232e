"""Stage weights ahead of the GPUs, or for an engine of your own."""

import pulumi

from kimi_serving.components import (
    Checkpoint,
    Cluster,
    ModelCache,
    ModelCacheArgs,
    WeightDownload,
    WeightDownloadArgs,
)

config = pulumi.Config()
cluster = Cluster(context=config.get("context"))

cache = ModelCache(
    "cache", ModelCacheArgs(namespace="models", name="weights", size="10Gi"), cluster
)
download = WeightDownload(
    "smollm2",
    WeightDownloadArgs(
        name="smollm2",
        namespace="models",
        volume=cache.volume,
        checkpoints=[Checkpoint(repo="HuggingFaceTB/SmolLM2-135M-Instruct")],
        mirror=config.get("mirror"),
    ),
    cluster,
    cache=cache,
    token=config.get_secret("hfToken"),
)

pulumi.export("commits", download.commits)
# What a pod of your own needs, to see the checkpoint at /model.
pulumi.export("volume", download.weights.pod_volume("model"))
pulumi.export("volumeMount", download.weights.folder_mount("model", "/model"))
