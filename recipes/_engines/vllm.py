"""vLLM."""

from collections.abc import Mapping
from typing import Any

from .description import EngineDescription, Flags, Ranks, Server


def _rank_flags(ranks: Ranks, flags: Mapping[str, Any], is_leader: bool) -> Flags:
    headless = {} if is_leader else {"headless": True}
    if str(flags.get("data-parallel-size-local")) == "1":
        # One data-parallel rank a node. With a start rank, the leader would serve only its own.
        start = {} if is_leader else {"data-parallel-start-rank": ranks.index}
        return {"data-parallel-address": ranks.leader, **start, **headless}
    return {"nnodes": ranks.size, "node-rank": ranks.index, "master-addr": ranks.leader, **headless}


VLLM = EngineDescription(
    name="vllm",
    title="vLLM",
    server=Server(
        command=("vllm", "serve"),
        port=8000,
        model_flag="model",
        model_is_positional=True,
        health_path="/health",
        health_seconds=10,
        metrics_flags={},
        load_timeout_variable="VLLM_ENGINE_READY_TIMEOUT_S",
        own_address_variable="VLLM_HOST_IP",
        rank_flags=_rank_flags,
    ),
    draft_flags=lambda draft, settings: {"speculative-config": {"model": draft, **settings}},
)
