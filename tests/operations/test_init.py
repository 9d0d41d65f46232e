import os
import shlex

import pytest

from kimi_serving.inputs._yaml import read_yaml
from kimi_serving.operations._init.discovery import find_gpu, find_storage_class
from kimi_serving.operations._init.draft import Draft
from kimi_serving.operations._init.flags import config_of
from kimi_serving.operations._init.project import requirement, write_new
from kimi_serving.operations._init.stack import init_stack
from kimi_serving.recipes import Catalogue, Refused
from kimi_serving.stacks._config.secrets import Secret
from kimi_serving.stacks._config.stack import read_stack_file, stack_file_config
from tests.support import DEV, INFERA, ROOT, cli, problems_of, target_id

CATALOGUE = Catalogue.load()
UNKNOWABLE = {
    "b300": ["nim.env.FROM_THE_HEADER=1.10"],
    "h20-3e": ["nim.tuningFiles=[head.yaml, worker1.yaml]"],
    "coreweave": ["coreweave={zone: US-EAST-04A, bucket: weights}", "coreweave.orgId=010"],
}


def refusal_of(action, *arguments):
    with pytest.raises(Refused) as caught:
        action(*arguments)
    return {problem.key: problem.message for problem in caught.value.problems}


def run_init(folder, arguments):
    env = {**os.environ, "KUBECONFIG": str(folder / "none")}
    env.pop("KUBERNETES_SERVICE_HOST", None)
    return cli("init", *shlex.split(arguments), cwd=folder, env=env)


@pytest.mark.parametrize("target", CATALOGUE.targets, ids=target_id)
def test_every_target_gives_a_short_file_that_passes_once_its_secrets_are_set(tmp_path, target):
    inputs = UNKNOWABLE.get(target.gpu if target.platform == "nim" else target.platform, [])
    written = init_stack("prod", config_of(target.keys, inputs), True, tmp_path)
    file = tmp_path / "Pulumi.prod.yaml"
    secrets = {step.split()[4]: Secret() for step in written.next_steps if "--secret" in step}
    assert problems_of(stack_file_config(file) | secrets) == {}
    assert read_stack_file(file).settings.target_keys == target.keys
    assert ("ngcApiKey" in secrets) == (target.platform == "nim")
    assert ("hfToken" in secrets) == (target.model != "smollm2")
    assert len(file.read_text().splitlines()) < 25


def test_an_empty_folder_becomes_a_project_with_no_cluster(tmp_path):
    done = run_init(tmp_path, "prod --gpu MI355X --topology pd --storage-class nfs --context 010")
    assert done.returncode == 0, done.stderr
    assert "No cluster was read" in done.stdout
    assert stack_file_config(tmp_path / "Pulumi.prod.yaml") == {
        **INFERA,
        "topology": "disaggregated",
        "cluster": {"context": "010"},
        "cache": {"storageClass": "nfs"},
    }
    assert read_yaml(tmp_path / "Pulumi.yaml") == read_yaml(ROOT / "Pulumi.yaml")
    assert (tmp_path / "__main__.py").read_text() == (ROOT / "__main__.py").read_text()
    assert (tmp_path / "requirements.txt").read_text().startswith("kimi-serving @ file:///")

    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    again = run_init(tmp_path, "prod --gpu cpu --offline")
    assert (again.returncode, again.stderr.partition(":")[0]) == (1, "Pulumi.prod.yaml")
    assert init_stack("second", DEV, True, tmp_path).files == ["Pulumi.second.yaml"]
    assert {file: file.read_bytes() for file in before} == before


def test_someone_elses_program_is_left_alone(tmp_path):
    (tmp_path / "__main__.py").write_text("mine")
    written = init_stack("dev", DEV, True, tmp_path)
    assert written.files == ["Pulumi.dev.yaml"]
    assert "the folder has __main__.py" in written.notes[0]


def test_a_failed_write_leaves_nothing_and_follows_no_link(tmp_path):
    (tmp_path / "b").symlink_to(tmp_path / "elsewhere")
    assert list(refusal_of(write_new, tmp_path, {"a": "", "b": ""})) == [str(tmp_path / "b")]
    assert [file.name for file in tmp_path.iterdir()] == ["b"]


@pytest.mark.parametrize(
    ("config", "asked"),
    [
        ({}, {"model": "--model", "gpu": "--gpu"}),
        ({"gpu": "b200"}, {"model": "kimi-k2.6, kimi-k3.1-pro"}),
        ({"model": "kimi-k2.6"}, {"gpu": "b200, h200"}),
        ({"gpu": "mi355"}, {"gpu": "Did you mean mi355x?"}),
        ({"gpu": "b300"}, {"nim.env": "--set nim.env='{NAME"}),
        ({"gpu": "h20-3e"}, {"nim.tuningFiles": "--set nim.tuningFiles='[FIRST"}),
        (
            {"gpu": "gb300", "platform": "coreweave"},
            {f"coreweave.{key}": f"--set coreweave.{key}=" for key in ("zone", "bucket", "orgId")},
        ),
        ({**INFERA, "hfToken": "plain"}, {"hfToken": "pulumi config set --secret"}),
        ({"gpu": "mi355x", "cahce": {}}, {"cahce": "Did you mean cache?"}),
    ],
)
def test_it_asks_by_name_and_writes_nothing(tmp_path, config, asked):
    said = refusal_of(init_stack, "prod", config, True, tmp_path)
    assert said.keys() == asked.keys()
    assert all(words in said[key] for key, words in asked.items()), said
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["../up", "a b", "", "-x", "a\n"])
def test_a_stack_name_is_no_path(tmp_path, name):
    assert list(refusal_of(init_stack, name, DEV, True, tmp_path)) == ["STACK"]


@pytest.mark.parametrize("assignments", [["gpu=b200"], ["GPU=b200"], ["gpu.x=1"], ["secret"]])
def test_a_clashing_or_malformed_assignment_is_refused(assignments):
    assert len(refusal_of(config_of, {"gpu": "cpu"}, assignments)) == 1


def test_text_from_a_user_or_a_cluster_stays_text(tmp_path):
    odd = "a: [b\n  kimi-serving:paused: true\u2028 # é"
    draft = Draft({})
    draft.set("cluster.context", odd, odd)
    (tmp_path / "Pulumi.a.yaml").write_text(draft.text([odd]), "utf-8")
    assert stack_file_config(tmp_path / "Pulumi.a.yaml") == {"cluster": {"context": odd}}


@pytest.mark.parametrize(
    ("origin", "line"),
    [
        ({"url": "file:///a/k.whl", "archive_info": {}}, "kimi-serving[aws] @ file:///a/k.whl"),
        (
            {
                "url": "https://example.com/k",
                "vcs_info": {"vcs": "git", "commit_id": "abc"},
                "subdirectory": "k",
            },
            "kimi-serving[aws] @ git+https://example.com/k@abc#subdirectory=k",
        ),
        (
            {"url": "file:///a/k", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "kimi-serving[aws] @ git+file://localhost/a/k@abc",
        ),
        ({}, "# kimi-serving[aws] @ ADDRESS   (this was version 1.0)"),
    ],
)
def test_the_requirement_names_where_it_was_installed_from(origin, line):
    assert requirement(origin, "1.0", ["aws"]) == line


class Listing:
    """A client that lists the same items for any kind."""

    def __init__(self, items):
        self.items = items

    def each(self, kind):
        return iter(self.items)


def node(product, resource="nvidia.com/gpu", count="8"):
    labels = {"nvidia.com/gpu.product": product} if product else {}
    return {"metadata": {"labels": labels}, "status": {"allocatable": {resource: count}}}


def chosen(find, items, *arguments):
    draft = Draft({})
    try:
        find(draft, Listing(items), *arguments)
    except Refused as refusal:
        return str(refusal)
    return draft.get("gpu") or draft.get("cache.storageClass")


@pytest.mark.parametrize(
    ("nodes", "said"),
    [
        ([node("NVIDIA-H200"), node("Tesla-T4")], "h200"),
        ([node("NVIDIA-GB300")], "gb300"),
        ([node("NVIDIA-B300-SXM6")], "b300"),
        ([node("NVIDIA-H20-3e")], "h20-3e"),
        ([node("NVIDIA-H200", count="0")], "cpu"),
        ([], "cpu"),
        ([node("NVIDIA-H200"), node("NVIDIA-B200")], "gpu: the cluster has h200 (1 node), b200"),
        ([node("NVIDIA-H200-NVL")], "gpu: the cluster has NVIDIA-H200-NVL nvidia.com/gpu"),
        ([node(None, "amd.com/gpu")], "gpu: the cluster has unlabelled amd.com/gpu"),
    ],
)
def test_the_gpu_is_found_or_asked_for(nodes, said):
    found = chosen(find_gpu, nodes, CATALOGUE.gpus, set(CATALOGUE.gpus))
    assert found.startswith(said) if ":" in said else found == said


def storage_class(name, provisioner, default=False):
    annotations = {"storageclass.kubernetes.io/is-default-class": str(default).lower()}
    return {"metadata": {"name": name, "annotations": annotations}, "provisioner": provisioner}


DISK = storage_class("gp3", "ebs.csi.aws.com", default=True)
EFS = storage_class("efs", "efs.csi.aws.com")


@pytest.mark.parametrize(
    ("classes", "shared", "said"),
    [
        ([DISK, EFS], True, "efs"),
        ([EFS, storage_class("fsx", "fsx.csi.aws.com", default=True)], True, "fsx"),
        ([DISK, EFS], False, None),
        ([EFS], False, "efs"),
        ([EFS, storage_class("fsx", "fsx.csi.aws.com")], True, "has efs (efs.csi.aws.com), fsx"),
        ([DISK, storage_class("odd", "example.com/odd")], True, "has odd (example.com/odd)."),
        ([DISK], True, "has only classes for a single node: gp3"),
        ([], True, "has none."),
    ],
)
def test_the_storage_class_is_found_or_asked_for(classes, shared, said):
    found = chosen(find_storage_class, classes, shared)
    assert said in found if said and " " in said else found == said


def test_a_model_is_called_the_only_one_only_where_it_is(tmp_path):
    init_stack("amd", {"gpu": "mi355x"}, True, tmp_path)
    init_stack("cpu", {"gpu": "cpu"}, True, tmp_path)
    assert "also has kimi-k2.6, kimi-k3.1-pro" in (tmp_path / "Pulumi.amd.yaml").read_text()
    assert "The only one published for cpu.\n" in (tmp_path / "Pulumi.cpu.yaml").read_text()


def test_an_engine_that_was_chosen_is_not_called_the_only_one(tmp_path):
    own = [str(ROOT / "tests" / "real" / "sglang-cpu.yaml")]
    init_stack("own", {"gpu": "cpu", "engine": "sglang", "recipes": own}, True, tmp_path)
    assert "this model, GPU and platform" not in (tmp_path / "Pulumi.own.yaml").read_text()


def test_a_hub_id_is_written_as_the_model_that_it_means(tmp_path):
    init_stack("s", {"model": "moonshotai/Kimi-K3", "gpu": "h200"}, True, tmp_path)
    config = read_yaml(tmp_path / "Pulumi.s.yaml")["config"]
    assert (config["kimi-serving:model"], config["kimi-serving:platform"]) == (
        "kimi-k3",
        "kubernetes",
    )
    other = {"model": "nvidia/Kimi-K2.6-NVFP4", "gpu": "h200"}
    assert "loads moonshotai" in refusal_of(init_stack, "t", other, True, tmp_path)["model"]
