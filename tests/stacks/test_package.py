"""The component package: its schema, and its plugin's process over gRPC."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import yaml
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from pulumi.runtime import proto, rpc
from pulumi.runtime.proto import engine_pb2_grpc, resource_pb2_grpc
from pulumi.runtime.proto.provider_pb2_grpc import ResourceProviderStub

from kimi_serving.stacks._provider.nulls import spell_nulls, with_nulls
from kimi_serving.stacks._provider.schema import COMPONENT, package_schema
from tests.support import ROOT

PINNED = yaml.safe_load((ROOT / "tests" / "interface.yaml").read_text())
SCHEMA = package_schema()
RESOURCE = SCHEMA["resources"][COMPONENT]
SMALL = {"model": "smollm2", "gpu": "cpu"}


def _fields(properties, path=""):
    """Each dotted key with its type."""
    for key, field in properties.items():
        yield path + key, field
        if "additionalProperties" in field:
            key, field = f"{key}.*", field["additionalProperties"]
        if field.get("$ref", "").startswith("#/types/"):
            section = SCHEMA["types"][field["$ref"].removeprefix("#/types/")]
            yield from _fields(section.get("properties", {}), f"{path}{key}.")


INPUTS = dict(_fields(RESOURCE["inputProperties"]))


def test_every_config_key_is_an_input_but_coreweaves():
    assert set(INPUTS) == {key for key in PINNED["config"] if not key.startswith("coreweave")}


def test_every_output_on_kubernetes_is_typed():
    stacks = [set(v["outputs"]) for name, v in PINNED["stacks"].items() if "coreweave" not in name]
    assert set.union(*stacks) <= set(RESOURCE["properties"])
    assert set(RESOURCE["required"]) <= set.intersection(*stacks)


def test_the_tokens_are_secret_and_no_default_overrides_a_recipe():
    secret = {key for key, field in INPUTS.items() if field.get("secret")}
    assert secret == {"hfToken", "apiKeys", "ngcApiKey"}
    assert [key for key, field in INPUTS.items() if "default" in field] == []


def test_a_null_arrives_however_it_was_sent():
    request = proto.ConstructRequest()
    request.inputs.update({"env": {"A": None, "B": "$null", "C": "", "D": [{"e": None}], "F": {}}})
    spell_nulls(request.inputs)
    received = with_nulls(rpc.deserialize_properties(request.inputs))
    assert received == {"env": {"A": None, "B": None, "C": "", "D": [{"e": None}], "F": {}}}


class _Engine(resource_pb2_grpc.ResourceMonitorServicer, engine_pb2_grpc.EngineServicer):
    """Answers as Pulumi does in a first preview, and notes what is registered."""

    def __init__(self):
        self.registered = []
        self.server = grpc.server(ThreadPoolExecutor())
        resource_pb2_grpc.add_ResourceMonitorServicer_to_server(self, self.server)
        engine_pb2_grpc.add_EngineServicer_to_server(self, self.server)
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"

    def SupportsFeature(self, request, context):
        return proto.SupportsFeatureResponse(hasSupport=True)

    def RegisterResource(self, request, context):
        self.registered.append((request.name, MessageToDict(request.object)))
        urn = f"urn:pulumi:demo::app::{request.type}::{request.name}"
        return proto.RegisterResourceResponse(urn=urn, object=request.object)

    def RegisterResourceOutputs(self, request, context):
        self.registered.append((request.urn, MessageToDict(request.outputs)))
        return Empty()

    def Log(self, request, context):
        return Empty()


@pytest.fixture(scope="module")
def engine():
    engine = _Engine()
    engine.server.start()
    yield engine
    engine.server.stop(0)


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    return tmp_path_factory.mktemp("plugin") / "stderr"


@pytest.fixture(scope="module")
def plugin(engine, errors):
    command = [sys.executable, ROOT / "plugin", "--logtostderr", engine.address]
    with (
        errors.open("w") as stderr,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True) as process,
    ):
        address = f"127.0.0.1:{int(process.stdout.readline())}"
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            yield ResourceProviderStub(channel)
        process.kill()


def test_the_plugin_serves_the_schema(plugin):
    assert json.loads(plugin.GetSchema(proto.GetSchemaRequest()).schema) == SCHEMA


def test_it_registers_every_output_after_every_resource(plugin, engine, errors):
    request = proto.ConstructRequest(
        type=COMPONENT, name="chat", stack="demo", dryRun=True, monitorEndpoint=engine.address
    )
    request.parent = "urn:pulumi:demo::app::pulumi:pulumi:Stack::app-demo"
    workers = {"replicas": 2.0, "resources": {"requests": {"cpu": "3", "memory": None}}}
    request.inputs.update(SMALL | {"cluster": {"offline": True}, "workers": workers})

    response = plugin.Construct(request)

    urn, outputs = engine.registered[-1]
    assert urn == response.urn
    assert outputs == MessageToDict(response.state)
    assert set(RESOURCE["required"]) <= set(outputs)
    workload = dict(engine.registered)["chat-engine-workload"]
    spec = workload["spec"]
    assert workload["metadata"]["annotations"]["kimi-serving/replicas"] == "worker=2"
    assert spec["template"]["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "3"}
    assert errors.read_text() == ""


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"workers": {"replicas": 1.5}}, "workers.replicas: got 1.5. Give a whole number."),
        ({"hfToken": "hf_plain"}, "hfToken: is in plain text."),
        ({"platform": "coreweave"}, "platform: CoreWeave can be deployed only from Python."),
    ],
)
def test_a_refusal_has_no_traceback(plugin, errors, inputs, said):
    request = proto.ConstructRequest(type=COMPONENT, name="chat", dryRun=True)
    request.inputs.update(SMALL | inputs)

    with pytest.raises(grpc.RpcError) as refusal:
        plugin.Construct(request)

    first, problem = refusal.value.details().splitlines()
    assert first == "Refused, and nothing was changed."
    assert said in problem
    assert "hf_plain" not in problem
    assert errors.read_text() == ""
