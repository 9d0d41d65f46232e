"""How fast, and in how much memory, a crashed engine's log is searched for its cause.

.venv/bin/python -m benchmarks.logs
"""

import itertools
import resource
import time

from kimi_serving.kube._log_causes import first_error
from kimi_serving.recipes._engines.registry import ENGINES
from tests.kube.engine_logs import vllm_failure, vllm_healthy

CAUSE = "ValueError: No available memory for the cache blocks."


def main() -> None:
    healthy = "\n".join([*vllm_healthy(), ""]).encode()
    print(f"{'log':>8}{'seconds':>10}{'peak memory':>14}  cause")
    for megabytes in (1, 10, 100):
        before = itertools.repeat(healthy, megabytes * 10**6 // len(healthy))
        chunks = itertools.chain(before, [vllm_failure(CAUSE).encode()])
        started = time.process_time()
        found = first_error(chunks, ENGINES["vllm"].causes)
        seconds = time.process_time() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        kind = found and found.cause and found.cause.kind
        print(f"{megabytes:>5} MB{seconds:>10.2f}{peak:>10.0f} MiB  {kind}")


if __name__ == "__main__":
    main()
