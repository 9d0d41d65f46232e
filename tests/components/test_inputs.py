"""Outputs in args and settings, and each args class with its defaults, under Pulumi's mocks."""

import json

import pulumi
import pytest
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.rpc import UNKNOWN

from kimi_serving import components as parts
from kimi_serving.inputs._plain_data import leaves
from kimi_serving.recipes import Refused
from kimi_serving.stacks import KimiServing, Settings, recipe_args
from tests.mocks import aws as mock
from tests.support import DEV, INFERA_PD, K26

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pulumi_aws")

OFFLINE = {"cluster": {"offline": True}}
OWNER = {"name": "own", "namespace": "models"}
CACHE = parts.ExistingCacheArgs(namespace="models", name="weights")
DOWNLOAD = parts.WeightDownloadArgs(
    **OWNER, volume=CACHE.volume, checkpoints=[parts.Checkpoint(repo="acme/model")]
)
ROLE = parts.Role(image="nvcr.io/nvidia/ai-dynamo/vllm-runtime:1")
ALONE = {**OWNER, "weights": DOWNLOAD.weights, "roles": {"worker": ROLE}}
ROUTED = {**ALONE, "roles": {"frontend": ROLE, "worker": ROLE}}


@pytest.fixture
def preview(monkeypatch):
    """Previews a program. Returns each resource's properties as they are sent, by name."""
    monkeypatch.setenv("KUBECONFIG", "/dev/null")
    aws = mock.MockAws()

    def run(program):
        aws.up(program, preview=True)
        return {name: MessageToDict(item.request.object) for name, item in aws.declared.items()}

    run.aws = aws
    return run


def unknown():
    return pulumi.Output.from_input(pulumi.UNKNOWN)


def main_of(pod):
    return next(item for item in pod["containers"] if item["name"] == "main")


def test_a_known_output_gives_what_the_plain_value_does(preview):
    def program(wrap):
        expose = {"type": "ingress", "host": wrap("kimi.example.com"), "tlsSecret": wrap("tls")}
        own = {
            "namespace": wrap("models"),
            "cache": wrap({"storageClass": "fast"}),
            "expose": expose,
        }
        keys = {"apiKeys": pulumi.Output.secret("k" * 32), "workers": {"replicas": wrap(2.0)}}
        KimiServing("kimi", {**K26, **OFFLINE, **own, **keys})

    def sent(wrap):
        return {k: v for k, v in preview(lambda: program(wrap)).items() if "record" not in k}

    assert sent(pulumi.Output.from_input) == sent(lambda value: value)


def test_what_uses_an_output_depends_on_its_resource(preview):
    def program():
        source = pulumi.CustomResource("acme:index:Disks", "disks", {"name": "from-disks"})
        args = parts.ModelCacheArgs(**OWNER, size="1Gi", storage_class=source.name)
        parts.ModelCache("cache", args)

    assert preview(program)["cache-claim"]["spec"]["storageClassName"] == "from-disks"
    declared = preview.aws.declared
    assert declared["cache-claim"].depends_on(declared["disks"])


def made(name, value):
    """An Output of a new resource of that name."""
    return pulumi.CustomResource("acme:index:Source", name, {"value": value}).value


def users_of(preview, sent, text):
    users = [name for name in sent if name != "source" and text in json.dumps(sent[name])]
    return [preview.aws.declared[name] for name in users if name != "kimi"]


SOURCES = {
    "images.registry": ("mirror.example.com", lambda value: {"images": {"registry": value}}),
    "weights.source": ("s3://runs/final", lambda value: {"weights": {"source": value}}),
    "a flag": (7341, lambda value: {"workers": {"args": {"max-num-seqs": value}}}),
    "a whole map": ({"registry": "mirror.example.com"}, lambda value: {"images": value}),
}


@pytest.mark.parametrize("form", ["dict", "Settings", "parsed", "copied"])
@pytest.mark.parametrize("key", SOURCES)
def test_every_user_of_a_value_depends_on_its_source(preview, key, form):
    value, settings = SOURCES[key]

    def program():
        given = {**INFERA_PD, **OFFLINE, **settings(made("source", value))}
        forms = {
            "dict": lambda: given,
            "Settings": lambda: Settings(**given),
            "parsed": lambda: Settings.parse(given),
            "copied": lambda: Settings(**given).model_copy(update={"name": "other"}, deep=True),
        }
        KimiServing("kimi", forms[form]())

    sent, declared = preview(program), preview.aws.declared
    users = users_of(preview, sent, value["registry"] if isinstance(value, dict) else str(value))
    assert users
    for user in [*users, declared["kimi-engine-workload"]]:
        assert user.depends_on(declared["source"]), user.request.name
        # A property's dependency would replace it when the source is deleted to be replaced.
        assert "::source" not in str(dict(user.request.propertyDependencies))


def test_the_args_of_a_recipe_depend_on_the_sources_of_its_settings(preview):
    def program():
        args = recipe_args("own", {**K26, "images": {"registry": made("source", "m.example.com")}})
        parts.Operator("operator", args.operators["dynamo"])
        parts.WeightDownload("weights", args.download)
        parts.DynamoDeployment("engine", args.engine)

    users = users_of(preview, preview(program), "m.example.com")
    assert len(users) >= 3
    assert all(user.depends_on(preview.aws.declared["source"]) for user in users)


def test_a_source_follows_what_one_components_args_give_to_the_next(preview):
    def program():
        cache = parts.HostPathCacheArgs(**OWNER, path=made("source", "/disk/"), nodes=["n"])
        download = parts.WeightDownloadArgs(
            **OWNER, volume=cache.volume, checkpoints=[{"repo": made("repo", "acme/model")}]
        )
        role = parts.Role(image=ROLE.image, args={"seed": made("seed", 7)})
        args = parts.EngineArgs(**OWNER, weights=download.weights, roles={"worker": role})
        parts.PlainDeployment("it", args)

    preview(program)
    declared = preview.aws.declared
    assert all(declared["it-workload"].depends_on(declared[n]) for n in ("source", "repo", "seed"))


def test_an_equal_string_is_no_dependency(preview):
    def program():
        KimiServing("one", {**DEV, **OFFLINE, "namespace": made("source", "models")})
        KimiServing("two", {**DEV, **OFFLINE, "namespace": "models"})

    preview(program)
    declared = preview.aws.declared
    users = {name[:3] for name, item in declared.items() if item.depends_on(declared["source"])}
    assert users == {"one"}


def test_on_coreweave_the_deployment_depends_on_the_source_of_its_weights(preview):
    def program():
        own = {"zone": "US-EAST-04A", "bucket": "acme", "orgId": "abc123"}
        target = {"model": "kimi-k3", "gpu": "gb300", "platform": "coreweave", **OFFLINE}
        weights = {"source": made("source", "s3://runs/final")}
        KimiServing("kimi", {**target, "coreweave": own, "weights": weights})

    preview(program)
    declared = preview.aws.declared
    assert declared["kimi-deployment"].depends_on(declared["source"])


@pytest.mark.parametrize(
    "settings",
    [
        lambda: {"namespace": unknown()},
        lambda: {"cluster": {"kubeconfig": unknown(), "context": unknown()}},
        lambda: {"cache": {"storageClass": unknown()}},
        lambda: {"cache": {"type": "existing", "claim": unknown()}},
        lambda: {"cache": {"type": "efs", "eksCluster": unknown(), "installDriver": True}},
        lambda: {"cache": {"type": "efs", "eksCluster": "gpu", "subnetIds": unknown()}},
        lambda: {"cache": {"type": "efs", "fileSystemId": unknown()}},
        lambda: {"cache": {"type": "fsx", "fileSystemId": unknown()}},
        lambda: {"cache": {"type": "fsx", "eksCluster": unknown(), "subnetIds": [unknown()]}},
        lambda: {"weights": {"source": unknown()}, "jobs": {"serviceAccount": unknown()}},
        lambda: {"weights": {"mirror": unknown()}, "images": {"registry": unknown()}},
        lambda: {"workers": {"env": {"A": unknown()}, "args": {"max-num-seqs": unknown()}}},
        lambda: {"prefill": {"nodeSelector": {"pool": unknown()}, "image": unknown()}},
        lambda: {
            "apiKeys": pulumi.Output.secret(unknown()),
            "expose": {
                "type": "loadBalancer",
                "tls": True,
                "host": unknown(),
                "sourceRanges": [unknown()],
            },
        },
    ],
    ids=lambda make: str(make.__code__.co_firstlineno),
)
def test_an_unknown_value_previews_and_no_stand_in_reaches_pulumi(preview, settings):
    def program():
        serving = KimiServing("kimi", {**INFERA_PD, **OFFLINE, **settings()})
        pulumi.CustomResource("acme:index:Reader", "reader", serving.outputs)

    sent = json.dumps(list(preview(program).values()))
    assert UNKNOWN in sent
    assert "feedface" not in sent and "feed:face" not in sent


def test_an_unknown_bucket_on_coreweave(preview):
    def program():
        own = {"zone": "US-EAST-04A", "bucket": unknown(), "orgId": "abc123"}
        target = {"model": "kimi-k3", "gpu": "gb300", "platform": "coreweave"}
        KimiServing("kimi", {**target, "coreweave": own})

    sent = preview(program)
    assert sent["kimi-weights-bucket"]["bucket"]["name"] == UNKNOWN
    assert sent["kimi-deployment"]["spec"]["model"]["bucket"] == UNKNOWN


def test_an_unknown_namespace_and_host_in_a_components_args(preview):
    def program():
        expose = parts.ExposeSettings(type="ingress", host=unknown(), tls_secret="tls")
        args = parts.EndpointArgs(
            name="own", namespace=unknown(), selector={"a": "b"}, target_port=80, expose=expose
        )
        endpoint = parts.Endpoint("e", args, api_keys=pulumi.Output.secret("k" * 32))
        pulumi.CustomResource("acme:index:Reader", "reader", {"url": endpoint.url})

    sent = preview(program)
    assert sent["e-service"]["metadata"]["namespace"] == sent["reader"]["url"] == UNKNOWN
    assert "feedface" not in json.dumps(sent)


@pytest.mark.parametrize(
    ("key", "settings"),
    [
        ("model", lambda: {"model": unknown()}),
        ("workers.replicas", lambda: {"workers": {"replicas": unknown()}}),
        ("cache", lambda: {"cache": unknown()}),
        ("cache.type", lambda: {"cache": {"type": unknown()}}),
    ],
)
def test_a_value_that_decides_the_resources_must_be_known(preview, key, settings):
    with pytest.raises(pulumi.RunError, match=f"\n{key}: is an Output that the preview does not"):
        preview(lambda: KimiServing("kimi", {**DEV, **OFFLINE, **settings()}))


def test_a_secret_output_is_refused_where_it_would_become_plain_text(preview):
    with pytest.raises(Refused, match=r"^workers\.env\.A: holds a secret") as refusal:
        preview(lambda: Settings(workers={"env": {"A": pulumi.Output.secret("hunter2")}}))
    assert "hunter2" not in str(refusal.value)


def test_a_kubeconfig_may_be_a_map_and_is_stored_as_a_secret(preview):
    content = {"apiVersion": "v1", "kind": "Config", "clusters": []}

    def program():
        source = pulumi.CustomResource("acme:index:Cluster", "gpus", {"kubeconfig": content})
        parts.ModelCache("cache", CACHE, parts.Cluster(source.kubeconfig))

    assert json.loads(preview(program)["cluster"]["kubeconfig"]["value"]) == content
    assert preview.aws.declared["cluster"].depends_on(preview.aws.declared["gpus"])


@pytest.mark.parametrize(
    ("component", "args"),
    [
        (parts.ModelCache, lambda: parts.ModelCacheArgs(**OWNER, size="1Gi")),
        (parts.ModelCache, lambda: CACHE),
        (parts.ModelCache, lambda: parts.HostPathCacheArgs(**OWNER, path="/a", nodes=["n"])),
        (parts.ModelCache, lambda: parts.EfsCacheArgs(**OWNER, eks_cluster="gpu")),
        (
            parts.ModelCache,
            lambda: parts.FsxCacheArgs(**OWNER, file_system_id=unknown()),
        ),
        (parts.WeightDownload, lambda: DOWNLOAD),
        (parts.Operator, lambda: parts.OperatorArgs.published("lws")),
        (parts.ComputeDomain, lambda: parts.ComputeDomainArgs(**OWNER)),
        (parts.InferaDeployment, lambda: parts.InferaArgs(**ROUTED, overlay_image="overlay")),
        (parts.DynamoDeployment, lambda: parts.DynamoArgs(**ROUTED)),
        (parts.NimDeployment, lambda: parts.NimArgs(**ALONE, resource="a/b/c:1")),
        (parts.PlainDeployment, lambda: parts.EngineArgs(**ALONE)),
        (parts.PlainDeployment, lambda: parts.EngineArgs(**ALONE, engine="ollama")),
        (parts.Endpoint, lambda: parts.EndpointArgs(**OWNER, selector={"a": "b"}, target_port=80)),
        (parts.SmokeTest, lambda: parts.SmokeTestArgs(**OWNER, base_url="http://own/v1")),
    ],
)
def test_each_args_class_works_with_its_defaults(preview, component, args):
    sent = preview(lambda: component("it", args()))
    assert "it" in sent
    assert [key for key, value in leaves(sent) if value is None] == []


def test_a_cache_with_no_size_names_the_key():
    with pytest.raises(ValueError, match="size: is required"):
        parts.ModelCacheArgs(**OWNER)


def test_the_coreweave_args_work_with_their_defaults(preview):
    zone = "US-EAST-04A"

    def program():
        bucket = parts.BucketArgs(name="weights", zone=zone, org_id="abc123")
        served = parts.Snapshot(repo="acme/model", commit="a" * 40)
        staging = parts.StagingArgs(bucket=bucket, path="model", served=served)
        weights = parts.CoreWeaveWeights("weights", staging, offline=True)
        gateway = parts.CoreWeaveGateway("gate", parts.GatewayArgs(name="g", zone=zone), "me", True)
        args = parts.DeploymentArgs(
            **{"name": "own", "engine": "vllm", "engine_version": "1", "instance_type": "gb300"},
            **{"gpu_count": 4, "served_model": "model", "bucket": "weights", "path": "model"},
        )
        parts.CoreWeaveDeployment("it", args, gateway, [weights.ready], offline=True)

    assert preview(program)["it"]["spec"]["autoscaling"] == {"min": 1, "max": 1}


def test_a_role_with_no_command_runs_the_platforms_module(preview):
    def program():
        parts.InferaDeployment("infera", parts.InferaArgs(**ROUTED, overlay_image="overlay"))
        parts.DynamoDeployment("dynamo", parts.DynamoArgs(**ROUTED, engine="sglang"))

    sent = preview(program)
    infera = sent["infera-workload"]["spec"]["services"]
    assert {name: main_of(s["extraPodSpec"])["command"][3] for name, s in infera.items()} == {
        "server": "infera.server",
        "worker": "infera.engine.vllm",
    }
    dynamo = sent["dynamo-workload"]["spec"]["components"]
    modules = [main_of(each["podTemplate"]["spec"])["command"][2] for each in dynamo]
    assert modules == ["dynamo.frontend", "dynamo.sglang"]


def test_nim_with_no_tuning_file_mounts_and_fetches_none(preview):
    sent = preview(lambda: parts.NimDeployment("it", parts.NimArgs(**ALONE, resource="a/b/c:1")))
    assert sent["it-workload"]["kind"] == "Deployment"
    assert "NIM_CONFIG_FILE" not in json.dumps(sent) and "it-ngc-job" not in sent


@pytest.mark.parametrize(
    ("fields", "key"),
    [
        ({"multi_node": True}, "tuningFiles"),
        ({"tuning_files": ["a.yaml"]}, "ngc_api_key"),
        ({"roles": {}}, "roles.worker"),
        ({"roles": {"worker": parts.Role()}}, "roles.worker.image"),
    ],
)
def test_args_that_cannot_work_are_refused_by_key(preview, fields, key):
    args = parts.NimArgs(**ALONE | fields, resource="a/b/c:1")
    with pytest.raises(pulumi.RunError, match=f"\n{key}: is (required|needed)"):
        preview(lambda: parts.NimDeployment("it", args))
