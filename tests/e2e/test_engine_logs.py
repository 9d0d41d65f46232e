"""Causes in an engine's log, read through the real API server during `pulumi up`."""

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD
from kimi_serving.kube._objects import name_of
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._node.logs import log_file
from tests.fault_scenarios import failed_up
from tests.kube.engine_logs import vllm_failure
from tests.support import INFERA_PD

pytestmark = pytest.mark.long

WORKER = {labels.ROLE: "worker"}


def test_a_rank_whose_group_is_recreated_at_each_death_still_has_its_cause_named(cluster, rehearse):
    config = {"model": "kimi-k3", "gpu": "b200", "platform": "kubernetes", "namespace": "logs"}
    stack = rehearse("ranks", config)
    line = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.60 GiB"
    crash = Injected("crash", WORKER, seconds=2, message=vllm_failure(line), suffix="-0-1")
    # As real pods do, they take a while to stop.
    inject(cluster.folder, crash, Injected("never-ready", WORKER), Injected("slow-stop", WORKER, 4))

    failed_up(stack, "[gpu-memory]", f"| {line}", "lower `gpu-memory-utilization`")


def test_a_failed_smoke_test_shows_the_transfer_that_failed_in_a_ready_pod(cluster, rehearse):
    smoke = {"checks": ["text"]}
    config = {**INFERA_PD, "engine": "sglang", "namespace": "logs", "smoke": smoke}
    rehearse("transfer", config).up()
    [decode] = cluster.client.each(POD, "logs", {labels.ROLE: "decode"})
    line = "Decode transfer failed for request rank=0"
    with log_file(cluster.folder, "logs", name_of(decode), "main").open("a") as log:
        print(f"[2026-11-03 09:14:27 TP0] {line}", file=log)
    inject(cluster.folder, Injected("hang", {labels.ROLE: "frontend"}))

    again = rehearse(
        "transfer", {**config, "smoke": {**smoke, "requestTimeout": "2s", "settleTimeout": "1s"}}
    )

    failed_up(again, "is Ready, but", "[kv-transfer]", f"| {line}")
