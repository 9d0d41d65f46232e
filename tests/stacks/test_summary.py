"""The summary that a reviewer reads: no secret, what clients will see, each thing once."""

from itertools import takewhile

import pytest
import yaml

from kimi_serving.operations._check import check_file
from kimi_serving.stacks._checks.redaction import without_secrets
from kimi_serving.stacks._checks.review import review
from kimi_serving.stacks._config.secrets import Secret
from kimi_serving.stacks._plan.kubernetes.applied import client_terms
from tests.support import INFERA, INFERA_PD, plan_of, problems_of

KEYS = {"apiKeys": Secret()}
INGRESS = {**KEYS, "expose": {"type": "ingress", "host": "kimi.example.com", "tls": True}}
COREWEAVE = {
    "model": "kimi-k3",
    "gpu": "gb300",
    "platform": "coreweave",
    "coreweave": {"zone": "US-EAST-04A", "bucket": "acme-weights", "orgId": "abc123"},
}


def section(summary, title):
    rest = summary[summary.index(title) + 1 :] if title in summary else []
    return list(takewhile(lambda line: line.startswith("  "), rest))


@pytest.mark.parametrize(
    "workers",
    [
        {"env": {"AWS_SECRET_ACCESS_KEY": "hunter2"}},
        {"env": {"DATABASE": "hunter2"}},
        {"env": {"VLLM_API_KEY": "hunter2"}},
        {"env": {"NCCL_DEBUG": "hunter2ABCDEFGHIJKLMNOP12345"}},
        {"args": {"api-key": "hunter2"}},
        {"args": {"model-loader-extra-config": {"password": "hunter2"}}},
        {"args": {"otlp-traces-endpoint": "https://example.com/?sig=hunter2"}},
    ],
    ids=str,
)
@pytest.mark.parametrize("base", [INFERA, COREWEAVE], ids=["kubernetes", "coreweave"])
def test_a_value_that_may_be_secret_is_left_out(base, workers):
    found = review(plan_of(base, workers=workers), offline=True)
    said = "\n".join([*found.summary, *map(str, found.problems)])
    assert " changes" in said and "hunter2" not in said


def test_no_form_of_the_report_has_a_secret(tmp_path):
    file, env = tmp_path / "Pulumi.prod.yaml", {"AWS_SECRET_ACCESS_KEY": "hunter2"}
    file.write_text(yaml.safe_dump({"config": {**INFERA, "workers": {"env": env}}}))
    report = check_file(file, offline=True)
    for said in (report.markdown(), report.json(), report.text() + report.problem_text()):
        assert "AWS_SECRET_ACCESS_KEY" in said and "hunter2" not in said


@pytest.mark.parametrize(
    "line",
    [
        "worker: --max-num-batched-tokens 8192 -> 4096",
        "worker: env.NCCL_IB_HCA (unset) -> mlx5_0,mlx5_1",
        "worker: env.THREADS 4 -> 8",
        "image a:1 -> a:2",
    ],
)
def test_a_harmless_value_is_shown(line):
    assert without_secrets(line) == line


def test_a_variable_that_may_hold_a_secret_is_warned_of():
    found = review(plan_of(INFERA, workers={"env": {"STORE_CREDENTIALS": "a" * 12}}), offline=True)
    assert [p.key for p in found.warnings if p.check == "plain-token"] == [
        "workers.env.STORE_CREDENTIALS"
    ]


def test_a_flag_of_every_role_is_one_line():
    summary = review(plan_of(INFERA_PD, workers={"args": {"seed": 7}}), offline=True).summary
    assert [line for line in summary if "seed" in line] == [
        "  prefill, decode: --seed (unset) -> 7"
    ]


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (
            {},
            KEYS,
            [
                "test-proxy.kimi-serving.svc:8000/v1; http://test.kimi-serving.svc:8000/v1 stops",
                "get 401",
                "media URLs may name no host",
            ],
        ),
        (KEYS, {}, ["stays open", "no key is checked", "may name any host"]),
        (
            {},
            {**KEYS, "networkPolicy": False, "media": {"allowedDomains": ["*"]}},
            ["http://test.kimi-serving.svc:8000/v1 stays open", "get 401"],
        ),
        (KEYS, INGRESS, ["becomes https://kimi.example.com/v1"]),
        (INGRESS, KEYS, ["https://kimi.example.com/v1 stops answering"]),
        ({}, {"servedModel": "chat"}, ["requests for kimi-k3 get 404"]),
        ({}, {"networkPolicy": {"clients": ["apps"]}}, ["become apps, kimi-serving, from all"]),
        ({"networkPolicy": True}, {}, ["become all"]),
        ({}, {"name": "other"}, ["stops answering"]),
        (INGRESS, {**INGRESS, "workers": {"replicas": 2}}, []),
    ],
)
def test_a_change_is_stated_as_clients_see_it(before, after, said):
    previous = client_terms(plan_of(INFERA, **before))
    summary = review(plan_of(INFERA, **after), previous, offline=True).summary
    lines = section(summary, "Clients:")
    assert len(lines) == len(said), summary
    assert all(words in line for words, line in zip(said, lines, strict=True)), lines


def test_faked_speculation_is_refused_on_coreweave_too():
    config = {"method": "eagle3", "rejection_sample_method": "synthetic"}
    found = problems_of(COREWEAVE, workers={"args": {"speculative-config": config}})
    assert "answers would be wrong" in found["workers.args.speculative-config"]
