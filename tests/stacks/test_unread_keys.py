"""Nothing that a stack file says about its cluster, or under a wrong prefix, is ignored."""

import pytest
import yaml

from kimi_serving.operations._check import check_file
from kimi_serving.stacks._config.stack import read_stack_file
from tests.support import DEV, cli


def written(folder, config, **top):
    file = folder / "Pulumi.prod.yaml"
    file.write_text(yaml.safe_dump({"config": {**DEV, **config}, **top}))
    return file


def problems(folder, config, offline=True, **top):
    found = check_file(written(folder, config, **top), offline).review.problems
    return {p.key: (p.severity, p.message) for p in found if p.check != "validation"}


@pytest.mark.parametrize("prefix", ["kubernetes:", "kubernetes:config:"])
def test_the_providers_keys_count_as_ours(tmp_path, prefix):
    config = {f"{prefix}context": "prod", "cluster": {"kubeconfig": "admin.conf"}}
    stack = read_stack_file(written(tmp_path, config))
    assert (stack.context, stack.kubeconfig) == ("prod", str(tmp_path / "admin.conf"))
    assert problems(tmp_path, config) == {}


def test_the_project_file_can_name_the_cluster(tmp_path):
    project = {"name": "kimi-serving", "config": {"kubernetes:context": {"value": "prod"}}}
    (tmp_path / "Pulumi.yaml").write_text(yaml.safe_dump(project))
    assert read_stack_file(written(tmp_path, {})).context == "prod"


@pytest.mark.parametrize(
    ("config", "key", "severity"),
    [
        ({"kubernetes:context": "a", "cluster": {"context": "b"}}, "cluster.context", "error"),
        (
            {"kubernetes:kubeconfig": "a", "cluster": {"kubeconfig": "b"}},
            "cluster.kubeconfig",
            "error",
        ),
        ({"kubernetes:cluster": "prod"}, "kubernetes:cluster", "error"),
        ({"kubernetes:namespace": "prod"}, "kubernetes:namespace", "warning"),
        (
            {"kubernetes:renderYamlToDirectory": "out"},
            "kubernetes:renderYamlToDirectory",
            "warning",
        ),
        ({"kimi:paused": True}, "kimi:paused", "warning"),
        ({"serving:served_model": "a"}, "serving:served_model", "warning"),
    ],
)
def test_it_is_named(tmp_path, config, key, severity):
    assert {k: v[0] for k, v in problems(tmp_path, config).items()} == {key: severity}


def test_agreement_and_other_providers_keys_are_quiet(tmp_path):
    config = {"kubernetes:context": "a", "cluster": {"context": "a"}, "aws:region": "us-east-1"}
    assert problems(tmp_path, config) == {}


def test_an_encrypted_kubeconfig_is_never_taken_for_the_default_one(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none-such"))
    found = problems(tmp_path, {"kubernetes:kubeconfig": {"secure": "v1:x"}}, offline=False)
    assert found["cluster"][0] == "error" and "only Pulumi can read" in found["cluster"][1]


def test_an_esc_environment_is_named(tmp_path):
    assert problems(tmp_path, {}, environment=["infra/prod"])["environment"][0] == "warning"


def test_status_names_an_esc_environment_before_it_looks_for_the_cluster(tmp_path):
    file = written(tmp_path, {"cluster": {"kubeconfig": "none-such"}}, environment=["infra/prod"])
    assert "warning: environment: " in cli("status", file).stderr


@pytest.mark.parametrize("typed", ["infra:apiKeys", "apiKeys"])
def test_keys_that_pulumi_filed_under_another_project_do_not_leave_the_stack_open(tmp_path, typed):
    """That is what `pulumi config set --secret apiKeys` does in a project of another name."""
    (tmp_path / "Pulumi.yaml").write_text("name: infra\n")
    file, ours = tmp_path / "Pulumi.prod.yaml", {f"kimi-serving:{k}": v for k, v in DEV.items()}
    file.write_text(yaml.safe_dump({"config": {**ours, typed: {"secure": "v1:x"}}}))
    (error,) = check_file(file, offline=True).errors
    assert error.key == typed and "--secret kimi-serving:apiKeys" in error.message
