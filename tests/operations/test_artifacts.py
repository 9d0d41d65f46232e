"""`artifacts` against what is rendered and run, and the Helm releases that `render` shows."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from kimi_serving.components._smoke.objects import smoke_job
from kimi_serving.components._weights.objects import cache_admin_job, verify_job
from kimi_serving.inputs._yaml import to_yaml
from kimi_serving.kube._objects import values_under
from kimi_serving.operations._artifacts.listing import artifacts_of
from kimi_serving.operations._bench.on_cluster import bench_job
from kimi_serving.operations._bench.workloads import Load, workloads
from kimi_serving.operations._releases import release_comments, release_values
from kimi_serving.stacks._config.secrets import Secret
from tests.pulled_images import MIRRORED, REGISTRY, unlisted
from tests.support import (
    GB300,
    INFERA,
    K26,
    KUBERNETES_TARGETS,
    NIM_H20,
    ROOT,
    cli,
    config_for,
    plan_of,
    problems_of,
    target_id,
)

NIGHTS = {"start": "0 20 * * *", "end": "0 6 * * *", "timezone": "UTC", "replicas": 2}
SPLIT = {**K26, "apiKeys": Secret(), "rollout": {"strategy": "blueGreen"}}
EVERYTHING = {
    **SPLIT,
    "cache": {"kernels": True},
    "weights": {"source": "s3://acme/kimi/v1", "revision": "june", "checkAtStart": True},
    "jobs": {"image": "example.com/python:3.13"},
    "frontend": {"image": "example.com/frontend:1.2.3"},
    "workers": {
        "patch": {
            "containers": [{"name": "logs", "image": "fluent/fluent-bit:4"}],
            "initContainers": [{"name": "tune", "image": "busybox:1.36"}],
        },
    },
    "canary": {"weight": 10, "workers": {"image": "example.com/engine:2.0.0"}},
}

SCHEDULED = {**INFERA, "workers": {"autoscaling": {"max": 4, "schedule": [NIGHTS]}}}


def listed(config, **more):
    return artifacts_of(plan_of(config, **more).stack)


def gaps(config, **more):
    return {gap.key: gap.message for gap in listed(config, **more).gaps}


def users(found):
    return {image.source: image.used_by for image in found.images}


def every_image(plan):
    """Under any key called `image`, in the update's objects and in the commands' Jobs."""
    download = plan.weights.download
    objects = [
        *plan.documents(),
        verify_job(download, []).job,
        cache_admin_job(download, [], None, 0).job,
        smoke_job(plan.smoke).job,
        *(bench_job(plan, Load(load), 60).objects(1, "run") for load in workloads().values()),
    ]
    return {image for image in values_under(objects, "image") if isinstance(image, str)}


@pytest.mark.parametrize("images", [{}, MIRRORED], ids=["public", "mirrored"])
@pytest.mark.parametrize(
    "config",
    [*map(config_for, KUBERNETES_TARGETS), EVERYTHING, SCHEDULED],
    ids=[*map(target_id, KUBERNETES_TARGETS), "everything", "scheduled"],
)
def test_it_lists_exactly_what_is_pulled(config, images):
    plan = plan_of(config, images=images)
    found = artifacts_of(plan.stack)

    assert unlisted(every_image(plan), found.images) == set()
    ours = [i for i in found.images if i.used_by[0].split()[0] not in plan.operators]
    assert {i.mirror or i.source for i in ours} == unlisted(every_image(plan), [])
    assert [chart.operator for chart in found.charts] == list(plan.operators)
    for name in plan.operators:
        assert any(f"{name} operator" in image.used_by for image in found.images)
    fetched = plan.weights.download.checkpoints
    assert [c.repo for c in found.checkpoints] == [c.repo for c in fetched]
    assert all(c.gigabytes for c in found.checkpoints if c.source.startswith("https:"))
    assert {gap.key for gap in found.gaps} <= {"operators.dynamo"}
    for item in [*found.images, *found.charts]:
        assert (REGISTRY in item.mirror) if images else item.mirror is None
    assert {i.source for i in found.images} == {i.source for i in listed(config).images}


def test_it_says_who_uses_each_image():
    found = users(listed(EVERYTHING))
    assert found["example.com/engine:2.0.0"] == ["canary worker"]
    assert found["docker.io/fluent/fluent-bit:4"][0] == "worker"
    assert found["docker.io/library/nginx:1.30-alpine"] == ["proxy"]
    assert {"download", "proxy", "smoke", "cache"} <= {*found["example.com/python:3.13"]}
    assert "download" in found["docker.io/rclone/rclone:1.73.3"]
    assert "schedule" in users(listed(SCHEDULED))["docker.io/library/python:3.12-slim"]


def test_a_paused_stack_lists_what_it_needs_to_resume():
    assert listed(GB300, paused=True) == listed(GB300)


def test_checkpoints_have_a_revision_a_size_and_a_mirror():
    weights = {"mirror": "https://hub.example.com/", "revision": "v2"}
    canary = {"weight": 10, "weights": {"revision": "v3"}}
    served, draft, newer = listed(SPLIT, weights=weights, canary=canary).checkpoints
    assert (served.revision, served.gigabytes, served.gated) == ("v2", 595, True)
    assert served.mirror == "https://hub.example.com/moonshotai/Kimi-K2.6"
    assert (draft.repo, draft.used_by) == ("lightseekorg/kimi-k2.6-eagle3-mla", ["draft"])
    assert (newer.revision, newer.used_by) == ("v3", ["canary model"])


def test_the_size_of_a_checkpoint_of_ones_own_is_not_guessed():
    assert listed(INFERA, weights={"repo": "acme/tuned"}).checkpoints[0].gigabytes is None
    own = listed(INFERA, weights={"source": "s3://acme/v1", "revision": "june", "size": "2T"})
    [found] = own.checkpoints
    assert (found.source, found.revision, found.gigabytes) == ("s3://acme/v1", "june", 2000)


def test_ngc_files_are_listed_unless_a_config_map_has_them():
    def tuning(**nim):
        files = listed(NIM_H20, nim=NIM_H20["nim"] | nim).files
        return [(f.source.rpartition("/")[2], f.mirror) for f in files if f.used_by == ["tuning"]]

    mirror = "https://ngc.example.com"
    assert tuning(mirror=mirror) == [("head.yaml", mirror), ("worker1.yaml", mirror)]
    assert tuning(configMap="ours") == []


def test_a_registry_alone_gives_an_operator_the_values_that_it_always_did():
    images = {"registry": "r.example", "pullSecrets": ["pull"]}
    plain, mirrored = plan_of(GB300).operators, plan_of(GB300, images=images).operators
    image = {"image": {"repository": "r.example/nvidia/ai-dynamo/kubernetes-operator"}}
    moved = {"dynamo-operator": {"controllerManager": {"manager": image}}}
    assert mirrored["dynamo"] == plain["dynamo"].model_copy(
        update={"values": plain["dynamo"].values | moved}
    )
    found = gaps(GB300, images=images)
    assert "grove-operator" in found["images.registry"]
    assert "images.operators: all" in found["images.registry"]
    assert "dynamo, dra" in found["images.charts"]


def test_charts_come_from_a_helm_repository_or_from_the_operators_own_key():
    own = {"dra": {"chart": "./dra"}}
    plan = plan_of(GB300, images={"charts": "https://charts.example.com"}, operators=own)
    assert [(args.chart, args.repository) for args in plan.operators.values()] == [
        ("dynamo-platform", "https://charts.example.com"),
        ("./dra", None),
    ]
    assert "taken to be a copy" in gaps(GB300, operators=own)["operators.dra.chart"]


@pytest.mark.parametrize(
    "images", [{"operators": "all"}, {"operators": "some"}, {"charts": "oci://me:pw@r.example"}]
)
def test_a_mirror_key_that_cannot_work_is_refused(images):
    assert list(problems_of(GB300, images=images)) == [f"images.{next(iter(images))}"]


def test_values_that_we_know_change_the_list():
    values = {
        "global": {"grove": {"install": False}, "nats": {"install": True}},
        "kai-scheduler": {"global": {"tag": "v0.18.0"}},
    }
    found = listed(GB300, operators={"dynamo": {"values": values}}, images=MIRRORED)
    mirrors = {image.source: image.mirror for image in found.images}
    assert mirrors["docker.io/library/nats:2.10.21-alpine"].startswith(f"{REGISTRY}/library/nats:")
    assert "ghcr.io/kai-scheduler/kai-scheduler/binder:v0.18.0" in mirrors
    assert not any("grove" in source for source in mirrors)
    assert [gap.key for gap in found.gaps] == ["operators.dynamo"]


def test_grove_can_be_pinned_by_digest():
    values = {"grove": {"image": {"tag": "sha256:abc"}}}
    found = users(listed(GB300, operators={"dynamo": {"values": values}}))
    assert "ghcr.io/ai-dynamo/grove/grove-operator@sha256:abc" in found
    assert "ghcr.io/ai-dynamo/grove/grove-initc:v0.2.0-beta1" in found


@pytest.mark.parametrize(
    ("own", "key", "words", "is_listed"),
    [
        ({"version": "0.2.0"}, "version", "images of 0.2.0 are not listed", False),
        ({"version": "0.2.0", "values": {"image": {"tag": "next"}}}, "version", "0.2.0", True),
        ({"install": False}, "install", "does not install it", False),
        ({"values": {"proxy": {"image": "a/b:1"}}}, "values", "proxy.image may add", True),
        ({"values": {"etcd": {"install": True}}}, "values", "etcd.install may add", True),
    ],
)
def test_what_is_not_known_of_an_operator_is_said(own, key, words, is_listed):
    found = listed(INFERA, operators={"infera": own})
    [gap] = found.gaps
    assert gap.key == f"operators.infera.{key}"
    assert words in gap.message
    assert (["infera operator"] in users(found).values()) == is_listed


def test_what_the_list_or_the_mirror_cannot_cover_is_said():
    cache = {"type": "efs", "fileSystemId": "fs-0123abcd", "eksCluster": "a", "installDriver": True}
    assert "aws-efs-csi-driver" in gaps(INFERA, cache=cache)["cache.installDriver"]
    assert "workers.env" in gaps(INFERA, workers={"env": {"HF_HOME": "/own"}})

    def patched(**patch):
        return gaps(INFERA, images=MIRRORED, workers={"patch": patch})["images.registry"]

    volume = {"name": "tools", "image": {"reference": "quay.io/acme/tools:1"}}
    assert "does not reach quay.io/acme/tools:1" in patched(volumes=[volume])
    twins = [{"name": host, "image": f"{host}.io/acme/log:1"} for host in ("quay", "ghcr")]
    assert f"are both {REGISTRY}/acme/log:1" in patched(containers=twins)


@pytest.mark.parametrize("stack", ["gb300-pd", "coreweave-gb300"])
def test_the_command_needs_no_pulumi_and_prints_the_same_as_text_and_json(stack):
    file = ROOT / f"Pulumi.{stack}.yaml"
    command = [sys.executable, "-X", "importtime", "-m", "kimi_serving.cli", "artifacts", file]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not re.search(r"\| +(pulumi|kubernetes|boto3)$", done.stderr, re.MULTILINE)

    found = json.loads(cli("artifacts", file, "--json").stdout)
    assert list(found) == ["images", "charts", "checkpoints", "files", "warnings"]
    assert found["checkpoints"][0]["usedBy"] == ["model"]
    assert bool(found["images"]) == bool(found["charts"]) == (stack == "gb300-pd")
    assert all(source in done.stdout for source in values_under(found, "source"))
    assert all(f"warning: {item['key']}: " in done.stderr for item in found["warnings"])


def test_render_shows_releases_and_still_prints_only_kubernetes_objects():
    file = ROOT / "Pulumi.gb300-pd.yaml"
    text = cli("render", file).stdout
    assert all("apiVersion" in item for item in yaml.safe_load_all(text))
    comments = text[: text.index("\napiVersion")].splitlines()
    dynamo, dra = yaml.safe_load("\n".join(line[2:] for line in comments)).values()
    assert (dynamo["chart"], dra["version"]) == ("dynamo-platform", "0.4.1")
    assert dynamo["values"]["global"]["grove"] == {"install": True}
    assert yaml.safe_load(cli("render", file, "--values", "dynamo").stdout) == dynamo["values"]

    wrong = cli("render", file, "--values", "dinamo")
    assert (wrong.returncode, wrong.stdout) == (1, "")
    assert "dynamo" in wrong.stderr


def test_a_release_shows_no_password_and_its_text_stays_a_comment():
    secret = {
        "dockerRegistry": {"password": "hush"},
        "rootPassword": "hush",
        "tls": {"key": "hush"},
        "credentials": {"robot": "hush"},
        "env": [{"name": "NGC_API_KEY", "value": "hush"}],
        "args": ["--token=hush"],
        "natsAddr": "nats://me:hush@nats:4222",
    }
    public = {
        "imagePullSecrets": [{"name": "pull"}],
        "existingSecretName": "mine",
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
        "note": "one\n---\nkind: Pod\u2028kind: Job\x85b\r\nc",
    }
    own = {"values": secret | public, "chart": "https://me:hush@a.example/c.tgz?sig=hush"}
    plan = plan_of(INFERA, operators={"infera": own})
    comments = release_comments(plan)
    assert "hush" not in comments + artifacts_of(plan.stack).json()
    shown = release_values(plan, "infera")
    assert {key: shown[key] for key in public} == public
    assert list(yaml.safe_load_all(comments + to_yaml({"a": 1}))) == [{"a": 1}]
