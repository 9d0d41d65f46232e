"""The summary that a reviewer reads: no secret, what clients will see, each thing once."""

from dataclasses import replace
from itertools import takewhile
from typing import get_args

import pytest
import yaml

from kimi_serving.operations._check import check_file
from kimi_serving.stacks._checks.kubernetes.cache_move import CacheMove, Storage
from kimi_serving.stacks._checks.kubernetes.clients import ClientChanges
from kimi_serving.stacks._checks.kubernetes.cost import Cost, Download, PodChanges
from kimi_serving.stacks._checks.kubernetes.outage import Outage, OutageKind
from kimi_serving.stacks._checks.kubernetes.summary import cost_lines, departure_lines
from kimi_serving.stacks._checks.redaction import without_secrets
from kimi_serving.stacks._checks.review import review
from kimi_serving.stacks._config.secrets import Secret
from kimi_serving.stacks._plan.difference import Difference
from kimi_serving.stacks._plan.explain import departures
from kimi_serving.stacks._plan.kubernetes.applied import client_terms
from tests.support import INFERA, INFERA_PD, K26, plan_of, problems_of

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
    ("difference", "line"),
    [
        (("--max-num-batched-tokens", "8192", "4096"), "--max-num-batched-tokens 8192 -> 4096"),
        (("env.NCCL_IB_HCA", None, "mlx5_0,mlx5_1"), "env.NCCL_IB_HCA (unset) -> mlx5_0,mlx5_1"),
        (("kvd env.THREADS", "4", "8"), "kvd env.THREADS 4 -> 8"),
        (("image", "a:1", "a:2"), "image a:1 -> a:2"),
    ],
)
def test_a_harmless_value_is_shown(difference, line):
    assert without_secrets(Difference(*difference)) == line


def test_a_value_is_judged_whole_whatever_it_holds():
    assert without_secrets(Difference("env.PIN", "1", "4711 -> 0815")) == "env.PIN changes"


def test_the_words_of_a_cost():
    replaced, flag = ["the engine is replaced"], [Difference("--max-num-seqs", "128", "64")]
    affinity = [Difference("affinity", "a" * 61, "b")]
    cost = Cost(
        downloads=[Download("org/model@main", "1,560 GB", True, 1)],
        canary_downloads=[Download("org/model@v2", "1,560 GB", False, 2)],
        cache=CacheMove([Storage("old", "kimi")], {"org/model@main": "abc"}),
        clients=ClientChanges({"servedModel": ("a", "b")}, revoked_keys=["ci"]),
        gpus_before=24,
        gpus_after=16,
        gpu_range=(16, 32),
        has_schedule=False,
        pods=PodChanges(
            restarts=[("frontend", replaced), ("prefill", replaced + affinity), ("decode", flag)],
            resizes=[("decode", 0, 2), ("prefill", 2, 1)],
            stops=["the canary"],
        ),
        outage=Outage("load", "no-spare", gpus_to_free=24),
    )
    assert list(cost_lines(cost, 2.5)) == [
        "Download: org/model@main, 1,560 GB",
        "Download for the canary: org/model@v2, up to 1,560 GB, to each of 2 nodes "
        "(less what the cache holds)",
        "In the new cache: org/model@main stays at abc",
        "Left behind: the claim kimi/old, with its weights. It keeps its storage until you "
        "delete it",
        "Restarts:",
        "  frontend, prefill: the engine is replaced",
        "  prefill: affinity changes",
        "  decode: --max-num-seqs 128 -> 64",
        "Starts: decode 0 -> 2 replicas",
        "Stops: prefill 2 -> 1 replica, the canary",
        "Outage: yes, since the old engine stops first and the new one then loads the weights",
        "  To avoid it, free 24 GPUs for the new engine to start on.",
        "GPUs: 24 -> 16",
        "Cost a month: 43,800 -> 29,200 to 58,400, at 2.5 a GPU-hour",
        "Clients:",
        "  the model id becomes b; requests for a get 404",
        "  requests with the removed key ci get 401",
    ]
    for kind, words in [
        ("none", "none"),
        ("nothing-serving", "none, since nothing is serving"),
        ("paused", "yes, for as long as the stack is paused"),
    ]:
        lines = list(cost_lines(replace(cost, pods=PodChanges(), outage=Outage(kind)), None))
        assert lines[4:7] == ["Restarts: none", f"Outage: {words}", "GPUs: 24 -> 16"]
    offline = list(cost_lines(replace(cost, pods=None, outage=None, gpus_before=None), 2.5))
    assert offline[4:7] == [
        "Restarts and outage: not known without the cluster",
        "GPUs: 16 afterwards",
        "Cost a month: 29,200 to 58,400, at 2.5 a GPU-hour",
    ]


def test_under_a_schedule_this_hours_gpus_are_not_taken_for_a_months():
    window = {"start": "0 8 * * *", "end": "0 20 * * *", "timezone": "UTC", "replicas": 3}
    scaled = K26 | {"workers": {"autoscaling": {"max": 3, "schedule": [window]}}}
    by_day = replace(review(plan_of(scaled), offline=True).cost, gpus_before=24)
    assert "Cost a month: 29,200, at 2.5 a GPU-hour" in cost_lines(by_day, 2.5)


@pytest.mark.parametrize("kind", get_args(OutageKind))
def test_every_kind_of_outage_has_words_that_begin_with_the_answer(kind):
    cost = replace(
        review(plan_of(INFERA), offline=True).cost, pods=PodChanges(), outage=Outage(kind)
    )
    (line,) = (line for line in cost_lines(cost, None) if line.startswith("Outage: "))
    is_none = kind in ("none", "nothing-serving", "less-capacity")
    assert line.startswith("Outage: none" if is_none else "Outage: yes")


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


def test_departures_are_listed_until_the_stack_serves_them():
    plan = plan_of(INFERA, workers={"args": {"max-num-seqs": 7}})
    found, cost = departures(plan.recipe), review(plan, offline=True).cost
    first, later = (replace(cost, outage=Outage(kind)) for kind in ("nothing-serving", "none"))
    assert "max-num-seqs" in departure_lines(found, first)[1]
    assert departure_lines(found, later) == [
        "Departs from the published recipe: 1 value; see `kimi-serving render --explain`"
    ]
