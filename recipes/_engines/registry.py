"""The engines, by the name that recipes and stack config use."""

from dataclasses import replace

from .description import EngineDescription
from .flags import FlagList
from .loading import Loading
from .sglang import SGLANG
from .vllm import VLLM

OLLAMA = EngineDescription(name="ollama", title="ollama")
ENGINES = {engine.name: engine for engine in (VLLM, SGLANG, OLLAMA)}
SERVERS = {name: engine.server for name, engine in ENGINES.items() if engine.server}
ENGINE_METRICS = [engine.metrics for engine in ENGINES.values() if engine.metrics]
ENGINE_VARIABLES = tuple(filter(None, (engine.variable_prefix for engine in ENGINES.values())))
REPEATING_FLAGS = {name for engine in ENGINES.values() for name in engine.flags.repeating}


def describe_engine(name: str) -> EngineDescription:
    """A platform may run an engine that is not described here. It is launched as vLLM is."""
    return ENGINES.get(name) or replace(
        VLLM, name=name, title=name, flags=FlagList(), server=None, loading=Loading()
    )
