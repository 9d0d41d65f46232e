"""The outputs of a `KimiServing` on Kubernetes, as the package's schema describes them."""

from pydantic import Field

from ...inputs._model import Model


class Target(Model):
    model: str = Field(description="The model.")
    gpu: str = Field(description="The kind of GPU.")
    platform: str = Field(description="What runs the engine.")
    topology: str = Field(description="aggregated or disaggregated.")
    engine: str = Field(description="The inference engine.")
    variant: str | None = Field(default=None, description="Such as kvd or multimodal.")


class ServingOutputs(Model):
    endpoint: str = Field(description="An OpenAI base URL that ends in /v1.")
    served_model: str = Field(description="The id to send as `model`.")
    auth: str = Field(description="`none` or `bearer`.")
    target: Target = Field(description="The recipe that is served.")
    gpus: int = Field(description="How many it holds, a canary's included: 0 when paused.")
    weights: dict[str, str] = Field(description="Each repository, and the commit that is served.")
    stack_id: str = Field(description="A random id, which marks the objects that it owns.")
    internal_endpoint: str = Field(description="The base URL inside the cluster.")
    namespace: str = Field(description="The namespace of its objects.")
    service: str = Field(description="The Service that clients in the cluster use.")
    cache_claim: str | None = Field(default=None, description="The claim that holds the weights.")
    cluster_id: str | None = Field(default=None, description="The cluster that it is on.")
    installed_operators: list[str] | None = Field(
        default=None, description="The operators that it installed."
    )
    warning: str | None = Field(default=None, description="Set while `speculation` is synthetic.")
