"""How soon a dead start is reported, against the vendors' wait of 7,200 s.

Each fault is injected on the embedded cluster, with the default `loadTimeout` and so with the
watch's full patience. The clock starts when an independent poll first sees the fault: the first
pull error or failed mount, the first refusal to schedule, the second death. That is no later than
the moment it is certain. It stops when the watch raises, or in the row that says so, when a real
`pulumi up` exits. The other faults run side by side, each as an engine of its own. They strike
early, while the watch looks every 0.3 s; late in a load it looks every 3 s, which adds up to 6 s.

The baseline is the vendors' instruction to wait 7,200 s for the operator's status. That status is
read at the moment of our report: `pending` waits the whole time, and `ready` never notices.

A deleted pod counts as stuck only 180 s after its grace period. That row shortens the allowance
to 10 s through `loadTimeout`, and starts its clock at the end of it.
"""

import asyncio
import dataclasses
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD, Kind
from kimi_serving.kube._events import seconds_of
from kimi_serving.kube._objects import KubeObject, dig, is_ready, name_of
from kimi_serving.kube._rollout import watch
from kimi_serving.kube._waiting import WaitFailed
from kimi_serving.rehearsal._embedded import EmbeddedCluster
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._fixtures import add_fixtures
from kimi_serving.rehearsal._rehearse import Rehearsal
from kimi_serving.stacks._plan.kubernetes.plan import KubernetesPlan
from tests.fault_scenarios import WORKER_FAULTS, died
from tests.support import GB300, INFERA, eventually, plan_of

VENDOR_WAIT_SECONDS = 7200
TARGET_SECONDS = 30
# Pinned, so that its worker never takes the node of another engine.
BASE_WORKERS = {"nodes": ["base"]}
CONFIG = {**INFERA, "namespace": "faults", "smoke": {"checks": []}, "workers": BASE_WORKERS}
# Most engines here are applied without a download, and so without the script that would check it.
CONFIG["weights"] = {"checkAtStart": False}
EXPECTED = {
    **{case.name: case.says[0].strip("[]") for case in WORKER_FAULTS},
    "deleted pod keeps its GPUs": "stuck-terminating",
    "operator evicted": "operator-down",
    "one rank dies (pulumi up)": "rank-died",
}

Certain = Callable[[list[KubeObject]], bool]


@dataclasses.dataclass(frozen=True)
class Row:
    fault: str
    named: str
    seconds: float
    operator_says: str


def measure(
    cluster: EmbeddedCluster,
    name: str,
    plan: KubernetesPlan,
    certain: Certain,
    run: Callable[[], str],
) -> Row:
    engine, namespace = plan.workload.engine, plan.namespace
    workers = {labels.ENGINE: name_of(engine), labels.ROLE: "worker"}
    with ThreadPoolExecutor(1) as pool:
        verdict = pool.submit(lambda: (run(), time.monotonic()))
        while not (certain(list(cluster.client.each(POD, namespace, workers))) or verdict.done()):
            time.sleep(0.25)
        seen = time.monotonic()
        said, reported = verdict.result()
    live = cluster.client.get(Kind.of(engine), name_of(engine), namespace)
    kinds = re.findall(r"\[([a-z-]+)\]$", said, re.MULTILINE) or ["NOT NAMED"]
    state = dig(live, "status", "state", default="nothing")
    return Row(name, kinds[0], max(reported - seen, 0), state)


def watched(cluster: EmbeddedCluster, name: str, plan: KubernetesPlan, certain: Certain) -> Row:
    def run() -> str:
        cluster.client.apply(plan.workload.engine)
        rollout = plan.workload.rollout(plan.engine.load_timeout_seconds)
        try:
            asyncio.run(asyncio.wait_for(watch(cluster.client, rollout, lambda line: None), 90))
        except (WaitFailed, TimeoutError) as failure:
            return str(failure)
        return ""

    return measure(cluster, name, plan, certain, run)


def worker_faults(cluster: EmbeddedCluster) -> list[Row]:
    plans = [
        plan_of(CONFIG, scenario.name, workers={**scenario.overrides(), "nodes": [scenario.name]})
        for scenario in WORKER_FAULTS
    ]
    cases = list(zip(WORKER_FAULTS, plans, strict=True))
    for plan in plans:
        add_fixtures(cluster, plan)
    inject(cluster.folder, *(f for case, plan in cases for f in case.injected(plan.workload)))
    with ThreadPoolExecutor(len(cases)) as pool:
        return list(pool.map(lambda c: watched(cluster, c[0].name, c[1], c[0].certain), cases))


def dead_rank(cluster: EmbeddedCluster) -> Row:
    stack = Rehearsal(cluster, "rank")
    stack.stage({**GB300, "namespace": "rank"})
    ranks = {labels.NAME: "rank", labels.ROLE: "worker"}
    crash = Injected("crash", ranks, 2, "NCCL error", "-0-1", times=1)
    inject(cluster.folder, Injected("never-ready", ranks), crash)

    def run() -> str:
        return stack.pulumi("up", "--yes", "--skip-preview").stdout

    return measure(cluster, "one rank dies (pulumi up)", stack.plan, died(1), run)


def stuck_pod(cluster: EmbeddedCluster) -> Row:
    worker = {labels.NAME: "base", labels.ROLE: "worker"}
    inject(cluster.folder, Injected("slow-stop", worker, seconds=600))
    (pod,) = cluster.client.each(POD, "faults", worker)
    cluster.client.delete(POD, name_of(pod), "faults", gracePeriodSeconds=1)

    def overdue(pods: list[KubeObject]) -> bool:
        ends = [pod["metadata"].get("deletionTimestamp") for pod in pods]
        return any(end and time.time() > seconds_of(end) + 10 for end in ends)

    plan = plan_of(CONFIG, "base", loadTimeout="100s")
    return watched(cluster, "deleted pod keeps its GPUs", plan, overdue)


def evicted_operator(cluster: EmbeddedCluster) -> Row:
    operator = {"kimi-serving/stand-in": "infera"}
    inject(cluster.folder, Injected("evict", operator, times=1), Injected("never-ready", operator))
    eventually(lambda: not any(map(is_ready, cluster.client.each(POD, labels=operator))))
    plan = plan_of(CONFIG, "base", workers={**BASE_WORKERS, "env": {"CHANGED": "1"}})
    return watched(cluster, "operator evicted", plan, lambda pods: True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cluster = EmbeddedCluster(Path(folder) / "cluster").start()
        try:
            base = Rehearsal(cluster, "base")
            base.stage(CONFIG)
            base.up()
            rows = [stuck_pod(cluster), *worker_faults(cluster)]
            for case in WORKER_FAULTS:
                engine = plan_of(CONFIG, case.name).workload.engine
                cluster.client.delete(Kind.of(engine), name_of(engine), "faults")
            rows += [evicted_operator(cluster), dead_rank(cluster)]
        finally:
            cluster.stop()
    line = "{:<28}{:<20}{:>9}{:>14}  {:<16}{}".format
    print(line("fault", "named as", "after", "vendor / ours", "operator says", "within 30 s"))
    for row in rows:
        ratio = f"{VENDOR_WAIT_SECONDS / max(row.seconds, 1):.0f}x"
        met = (
            "yes" if row.seconds <= TARGET_SECONDS and row.named == EXPECTED[row.fault] else "MISS"
        )
        print(line(row.fault, row.named, f"{row.seconds:.1f} s", ratio, row.operator_says, met))
    print("Times under 1 s count as 1 s in the ratio.")


if __name__ == "__main__":
    main()
