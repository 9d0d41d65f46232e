"""The components one by one, from a published recipe and overrides of our own, up to an answer."""

import pulumi

from kimi_serving.components import (
    Endpoint,
    ModelCache,
    Operator,
    PlainDeployment,
    SmokeTest,
    WeightDownload,
)
from kimi_serving.stacks import recipe_args

config = pulumi.Config()
args = recipe_args(
    "by-hand",
    {
        "model": "smollm2",
        "gpu": "cpu",
        "namespace": "components",
        "workers": {"env": {"OLLAMA_CONTEXT_LENGTH": 2048}},
        "weights": {"mirror": config.get("mirror")},
    },
)
for warning in args.warnings:
    pulumi.log.warn(str(warning))

cache = ModelCache("cache", args.cache)
download = WeightDownload("weights", args.download, cache=cache, token=config.get_secret("hfToken"))
# This target needs none. One that spans nodes does, and so do Dynamo and Infera.
operators = [Operator(name, chart).ready for name, chart in args.operators.items()]
engine = PlainDeployment("engine", args.engine, after=[download.ready, *operators])
endpoint = Endpoint("endpoint", args.endpoint, after=[cache.ready], engine_ready=[engine.ready])
smoke = SmokeTest("smoke", args.smoke, engine=engine, after=[endpoint.ready])

pulumi.export("endpoint", endpoint.url)
pulumi.export("model", smoke.model)
pulumi.export("answer", smoke.answer)
