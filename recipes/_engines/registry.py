"""The engines, by the name that recipes and stack config use."""

from .description import EngineDescription
from .sglang import SGLANG
from .vllm import VLLM

OLLAMA = EngineDescription(name="ollama", title="ollama")
ENGINES = {engine.name: engine for engine in (VLLM, SGLANG, OLLAMA)}


def describe(name: str) -> EngineDescription:
    """A platform may run an engine that is not described here. Its flags pass unread."""
    return ENGINES.get(name) or EngineDescription(name, name, draft_flags=VLLM.draft_flags)
