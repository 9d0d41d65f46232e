"""The GPU-minutes that a change spends draining, with `drain: 10m`.

A flag changes on two replicas of plain vLLM, under `rolling`, while 16 clients stream answers of
30 s. The baseline is 316fd1d, installed from this repository's history. Each side has an embedded
cluster of its own, and they run side by side, since both mostly wait: about 22 minutes.

A pod drains from its deletion until it is gone, as a poll of the API server sees it. The engine is
simulated, and so is the kubelet, which waits as each preStop hook would. Target: at most 0.1.
"""

import contextlib
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kimi_serving.kube._objects import gpus_of, is_deleting
from kimi_serving.rehearsal._embedded import EmbeddedCluster
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._rehearse import Rehearsal
from tests.e2e.changes import PLAIN, flag, pods
from tests.streaming_clients import StreamingClients
from tests.upgrade.released_stacks import as_released, running

RELEASE = "316fd1d"
TARGET = 0.1
STREAM_SECONDS = 30
CONFIG = {
    **PLAIN,
    "rollout": {"strategy": "rolling", "drain": "10m"},
    "smoke": {"checks": ["text"]},
}


def update(stack: Rehearsal, release: str | None, value: int) -> None:
    stack.stage(CONFIG | flag(value, replicas=2))
    if release:
        as_released(release, stack)
    with running(release, stack) if release else contextlib.nullcontext():
        stack.up()


def draining_gpu_minutes(stack: Rehearsal, release: str | None) -> float:
    old, total, last = pods(stack).keys(), 0.0, time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        change = pool.submit(update, stack, release, 2)
        while old & (found := pods(stack)).keys():
            if change.done():
                change.result()
            time.sleep(0.5)
            gpus = sum(gpus_of(pod["spec"]) for pod in found.values() if is_deleting(pod))
            total, last = total + gpus * (time.monotonic() - last) / 60, time.monotonic()
        change.result()
    return total


def measure(release: str | None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        cluster = EmbeddedCluster(Path(folder) / "cluster").start()
        try:
            inject(cluster.folder, Injected("paced", seconds=STREAM_SECONDS))
            stack = Rehearsal(cluster, "draining")
            update(stack, release, 1)
            with StreamingClients(stack) as clients:
                minutes = draining_gpu_minutes(stack, release)
        finally:
            cluster.stop()
    print(
        f"{release or 'ours':<10}{minutes:>8.1f} GPU-minutes; "
        f"{clients.lost.total()} of {len(clients.outcomes)} requests lost",
        flush=True,
    )
    return minutes


def main() -> None:
    with ThreadPoolExecutor() as pool:
        ours, baseline = pool.map(measure, (None, RELEASE))
    ratio = ours / baseline
    print(f"ratio {ratio:.3f}; at most {TARGET}: {'met' if ratio <= TARGET else 'MISS'}")


if __name__ == "__main__":
    main()
