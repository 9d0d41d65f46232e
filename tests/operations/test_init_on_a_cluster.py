"""`init` on a real control plane, and then the steps that it prints."""

import shlex
import subprocess
import sys

import pytest

from kimi_serving.components._cache.args import namespace_object
from kimi_serving.inputs._yaml import read_yaml
from kimi_serving.recipes import Catalogue
from kimi_serving.rehearsal._embedded import EmbeddedCluster
from kimi_serving.rehearsal._hardware import add_gpu_node, add_storage_class
from kimi_serving.rehearsal._operators.charts import write_chart
from kimi_serving.rehearsal._toolchain.packages import pulumi_program
from kimi_serving.rehearsal._workspace import pulumi_env
from kimi_serving.stacks._config.stack import stack_file_config
from tests.support import K26, cli

pytestmark = pytest.mark.e2e


@pytest.fixture
def fresh(tmp_path):
    """A cluster of its own, since `init` reads all of it."""
    cluster = EmbeddedCluster(tmp_path / "cluster").start()
    yield cluster
    cluster.stop()


def add_dynamo(client, folder):
    client.apply(read_yaml(write_chart(folder, "dynamo", "1.7.0") / "crds" / "crd.yaml"))
    client.apply(namespace_object("operators"))
    pods = {"app": "manager"}
    metadata = {"name": "manager", "namespace": "operators"}
    template = {"metadata": {"labels": pods}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    client.apply(
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {**metadata, "labels": {"helm.sh/chart": "dynamo-operator-1.7.0"}},
            "spec": {"replicas": 0, "selector": {"matchLabels": pods}, "template": template},
        }
    )


@pytest.mark.long
def test_it_finds_what_the_cluster_has_and_its_project_previews(fresh, tmp_path):
    client, project = fresh.client, tmp_path / "project"
    project.mkdir()
    options = {"cwd": project, "env": pulumi_env(fresh.folder)}
    add_gpu_node(client, fresh.log_port, "h200-0", Catalogue.load().gpus["h200"])
    add_storage_class(client, "second")
    add_dynamo(client, tmp_path)

    done = cli("init", "prod", **options)
    assert done.returncode == 0, done.stderr
    config = stack_file_config(project / "Pulumi.prod.yaml")
    assert config.pop("cache")["storageClass"] not in ("second", None)
    assert config == {
        **K26,
        "cluster": {"context": client.context},
        "rollout": {"protect": True},
        "operators": {"dynamo": {"install": False}},
    }

    (project / ".venv").symlink_to(sys.prefix)
    programs = {
        "pulumi": [pulumi_program()],
        "kimi-serving": [sys.executable, "-m", "kimi_serving.cli"],
    }
    steps = done.stdout.partition("Next:\n")[2].replace("pulumi up", "pulumi preview").splitlines()
    assert len(steps) == 4
    for program, *arguments in map(shlex.split, steps):
        command = [*programs[program], *arguments]
        step = subprocess.run(command, input="made-up", capture_output=True, text=True, **options)
        assert step.returncode == 0, step.stdout + step.stderr

    short = cli("init", "other", "--gpu", "mi355x", **options)
    assert short.returncode == 1
    assert "amd.com/gpu" in short.stderr
    assert (project / "Pulumi.other.yaml").exists()
