"""Stack config as one frozen model. A key's own model lives beside the code that uses it."""

from typing import Annotated, Literal

from pydantic import Field

from ...components._base.images import Images
from ...components._base.jobs import JobSettings
from ...components._base.names import Name
from ...components._cache.settings import CacheSettings
from ...components._endpoint.settings import (
    ExposeSettings,
    MediaSettings,
    Monitoring,
    NetworkPolicy,
)
from ...components._operator.args import OperatorSettings
from ...components._platforms.coreweave.settings import CoreWeaveSettings
from ...components._platforms.dynamo.args import DynamoSettings
from ...components._platforms.infera.args import Kvd
from ...components._platforms.nim.args import NimSettings
from ...components._rollout.settings import CanarySettings, RolloutSettings
from ...components._scaling.settings import WorkerSettings
from ...components._smoke.args import SmokeSettings
from ...components._weights.settings import WeightsSettings
from ...inputs._model import Model
from ...inputs._values import AnyCase, DnsLabel, Seconds, Text, Word, matching
from ...recipes._roles import RoleOverrides
from ...recipes._schema import TARGET_KEYS, Topology
from .secrets import Secret

ModelId = Annotated[Text, matching(r"[A-Za-z0-9][-\w.:/@]{0,199}", "letters, digits and -_.:/@")]


class ClusterSettings(Model):
    context: Text | None = Field(default=None, description="By default, the current context.")
    kubeconfig: str | None = Field(default=None, description="A path. By default, kubectl's.")
    offline: bool = Field(default=False, description="Preview without a cluster.")


class CheckSettings(Model):
    """The `checks` key of stack config."""

    skip: list[Word] = Field(default=[], description="Names of checks to leave out.")


class Settings(Model):
    secret_keys = ("hftoken", "apikeys", "ngcapikey")

    model: Word | None = Field(default=None, description="Required. See `kimi-serving targets`.")
    gpu: Word | None = Field(default=None, description="Required. See `kimi-serving targets`.")
    platform: Word | None = Field(default=None, description="By default, the GPU's.")
    topology: Topology | None = Field(default=None, description="By default, aggregated.")
    engine: Word | None = Field(default=None, description="By default vllm, and ollama on cpu.")
    variant: Word | None = Field(default=None, description="Such as kvd or multimodal.")

    name: Name | None = Field(
        default=None, description="By default, the stack's name made DNS-safe."
    )
    namespace: DnsLabel | None = Field(default=None, description="By default, kimi-serving.")
    served_model: ModelId | None = Field(default=None, description="By default, the recipe's id.")
    cluster: ClusterSettings = Field(default=ClusterSettings(), description="Which cluster.")
    cache: CacheSettings = Field(default=CacheSettings(), description="Where the weights are kept.")
    weights: WeightsSettings = Field(
        default=WeightsSettings(), description="Which weights, and from where."
    )
    hf_token: Secret | None = Field(default=None, description="A Hugging Face token.")

    workers: WorkerSettings = Field(default=WorkerSettings(), description="Every GPU role.")
    prefill: WorkerSettings = Field(
        default=WorkerSettings(), description="Applied after `workers`."
    )
    decode: WorkerSettings = Field(default=WorkerSettings(), description="Applied after `workers`.")
    frontend: RoleOverrides = Field(default=RoleOverrides(), description="The router.")
    jobs: JobSettings = Field(
        default=JobSettings(), description="Our own Jobs: download, smoke test and the like."
    )
    speculation: Annotated[Literal["natural", "none", "synthetic"], AnyCase] | None = Field(
        default=None, description="By default natural, where the recipe has a draft model."
    )
    benchmark_only: bool = Field(default=False, description="Allows `speculation: synthetic`.")
    load_timeout: Seconds | None = Field(
        default=None, description="The budget for a start, such as 2h."
    )
    operators: dict[Word, OperatorSettings] = Field(
        default={}, description="infera, dynamo, dra, lws."
    )
    images: Images = Field(default=Images(), description="Where images are pulled from.")
    paused: bool = Field(
        default=False, description="Frees the GPUs; keeps the weights and the address."
    )
    recipes: list[str] = Field(default=[], description="Your own recipe files or folders.")
    smoke: SmokeSettings = Field(default=SmokeSettings(), description="What the smoke test asks.")
    checks: CheckSettings = Field(
        default=CheckSettings(), description="The checks that run before a change."
    )

    rollout: RolloutSettings = Field(
        default=RolloutSettings(), description="How pods are replaced."
    )
    canary: CanarySettings | None = Field(
        default=None, description="A second engine that takes a share of the requests."
    )
    gpu_hour_price: float | None = Field(
        default=None, gt=0, lt=10**6, description="Of one GPU, in your currency. Costs show money."
    )

    api_keys: Secret | None = Field(default=None, description="The keys that clients must send.")
    expose: ExposeSettings | None = Field(default=None, description="By default, private.")
    network_policy: NetworkPolicy | None = Field(
        default=None,
        description="Who can reach the pods. With `apiKeys` or `expose`, by default only the "
        "proxy reaches the engine; `false` accepts an open engine.",
    )
    engine_key: bool = Field(
        default=True,
        description="Platform kubernetes, behind the proxy: a sidecar refuses every other caller. "
        "`false` relies on the NetworkPolicy alone.",
    )
    media: MediaSettings = Field(
        default=MediaSettings(), description="Where a request's images and video may come from."
    )
    monitoring: Monitoring | None = Field(
        default=None, description="Metrics, alerts and a dashboard."
    )

    kvd: Kvd | None = Field(
        default=None, description="Infera's tiered KV cache, with `variant: kvd`."
    )
    dynamo: DynamoSettings | None = Field(default=None, description="Dynamo only.")
    nim: NimSettings | None = Field(default=None, description="NIM only.")
    ngc_api_key: Secret | None = Field(default=None, description="An NGC key, for NIM.")
    coreweave: CoreWeaveSettings | None = Field(default=None, description="CoreWeave only.")

    @property
    def target_keys(self) -> dict[str, str | None]:
        return {key: getattr(self, key) for key in TARGET_KEYS}
