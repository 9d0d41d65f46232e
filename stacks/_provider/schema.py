"""The Pulumi package schema, made from the models of the settings and the outputs."""

import importlib.metadata
import json

from pydantic import Field

from ...inputs._model import Model
from .._config.schemas import Schema, model_schema
from .._config.settings import Settings
from .._config.stack import PROJECT
from .nulls import NULL

COMPONENT = f"{PROJECT}:index:KimiServing"

_ANY = {"$ref": "pulumi.json#/Any"}
_TEXT = {"type": "string"}
_FORMS_OF_KEYS = [
    _TEXT,
    {"type": "array", "items": _TEXT},
    {"type": "object", "additionalProperties": _TEXT},
]


def package_schema() -> Schema:
    settings, outputs = model_schema(Settings), model_schema(ServingOutputs)
    del settings["properties"]["coreweave"]
    types = _Types(settings["$defs"] | outputs["$defs"])
    inputs = types.properties("", settings)
    del inputs["apiKeys"]["type"]
    inputs["apiKeys"]["oneOf"] = _FORMS_OF_KEYS
    component = {
        "isComponent": True,
        "description": "A Kimi model on Kubernetes, behind an endpoint that has answered.",
        "inputProperties": inputs,
        "requiredInputs": ["model", "gpu"],
        "properties": types.properties("", outputs),
        "required": outputs["required"],
    }
    return {
        "name": PROJECT,
        "version": importlib.metadata.version(PROJECT),
        "description": "Takes a Kimi model from empty storage to an endpoint that has answered.",
        "license": "Apache-2.0",
        "resources": {COMPONENT: component},
        "types": dict(sorted(types.declared.items())),
        "language": {
            "go": {
                # The path that `pulumi package add` tells its user to import.
                "importBasePath": "example.com/pulumi-kimi-serving/sdk/go/kimiserving",
                "respectSchemaVersion": True,
            },
            "nodejs": {"respectSchemaVersion": True},
        },
    }


class _Types:
    """Turns JSON Schema into Pulumi's types, and collects those that need a name."""

    def __init__(self, models: dict[str, Schema]) -> None:
        self._models = models
        self.declared: dict[str, Schema] = {}

    def properties(self, owner: str, model: Schema) -> dict[str, Schema]:
        return {
            key: {**self._type(owner + key[0].upper() + key[1:], field), **_described(field)}
            for key, field in model["properties"].items()
        }

    def _type(self, name: str, field: Schema) -> Schema:
        """`name` is what an enum here is called."""
        if members := field.get("anyOf"):
            # Go has no unions. Beside null, ours are durations, and text can say any of them.
            return self._type(name, members[0])
        if "$ref" in field:
            return self._section(self._models[field["$ref"].rpartition("/")[2]])
        if field.get("title") == "secret":
            return {**_TEXT, "secret": True}
        if "enum" in field:
            words = [{"value": word} for word in field["enum"]]
            return self._declare(name, {**_TEXT, "enum": words})
        if field["type"] == "array":
            return {"type": "array", "items": self._type(name, field["items"])}
        if field["type"] == "object":
            values = self._type(name, field["additionalProperties"])
            return {"type": "object", "additionalProperties": values}
        return {"type": field["type"]}

    def _section(self, model: Schema) -> Schema:
        if "properties" not in model:
            return _ANY
        name = model["title"].removesuffix("Settings")
        section = {"type": "object", "properties": self.properties(name, model)}
        if "required" in model:
            section["required"] = model["required"]
        return self._declare(name, section)

    def _declare(self, name: str, definition: Schema) -> Schema:
        token = f"{PROJECT}:index:{name}"
        if self.declared.setdefault(token, definition) != definition:
            raise TypeError(f"Two types of the package would be called {name}.")
        return {"$ref": f"#/types/{token}"}


def _described(field: Schema) -> Schema:
    """A default is only told. An SDK would send one that is declared, over the recipe's value."""
    text = field["description"].replace("null removes", f"`{NULL}` removes")
    default = field.get("default")
    if isinstance(default, str | int | float) and default != "":
        text += f" Default: {default if isinstance(default, str) else json.dumps(default)}."
    return {"description": text}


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
