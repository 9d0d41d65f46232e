"""SGLang."""

from collections.abc import Mapping
from typing import Any

from .description import EngineDescription, Flags, Ranks, Server

_RENDEZVOUS_PORT = 20000


def _rank_flags(ranks: Ranks, flags: Mapping[str, Any], is_leader: bool) -> Flags:
    address = f"{ranks.leader}:{_RENDEZVOUS_PORT}"
    return {"nnodes": ranks.size, "node-rank": ranks.index, "dist-init-addr": address}


SGLANG = EngineDescription(
    name="sglang",
    title="SGLang",
    server=Server(
        command=("sglang", "serve"),
        port=30000,
        model_flag="model-path",
        model_is_positional=False,
        health_path="/health",
        # The route generates a token, and waits up to 20 s for it.
        health_seconds=30,
        metrics_flags={"enable-metrics": True},
        load_timeout_variable="SGLANG_UNBALANCED_MODEL_LOADING_TIMEOUT_S",
        own_address_variable="SGLANG_HOST_IP",
        rank_flags=_rank_flags,
    ),
    draft_flags=lambda draft, settings: {"speculative-draft-model-path": draft, **settings},
)
