"""What this project adds to Pulumi's own time, and what it saves on a first deployment.

Run `python -m benchmarks.overhead` on an otherwise idle machine. Name `commands` or
`first-answer` to run one half.

Commands: `gb300-pd` is deployed on the embedded cluster, beside a Pulumi Python program with one
ConfigMap. Each command and its baseline run in turn, and the medians are compared. The spread is
that of the rounds' own ratios.

First answer: a simulation, on a new embedded cluster for each side, of two B200 workers on four
nodes. The mirror caps each pod so that one needs 120 s, the engine's image takes 40 s to reach a
node, and the operator takes 20 s to start. The baseline follows the vendor's page with helm and
kubectl, one step after the other and with one download pod.
"""

import compileall
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from kimi_serving.components._endpoint.objects import endpoint_objects
from kimi_serving.inputs._yaml import to_yaml
from kimi_serving.kube import _labels as labels
from kimi_serving.kube._objects import KubeObject, dig, labels_of, name_of
from kimi_serving.rehearsal._embedded import EmbeddedCluster
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._operators.base import STAND_IN_LABEL
from kimi_serving.rehearsal._rehearse import QUESTION, Rehearsal
from kimi_serving.rehearsal._toolchain.packages import CONTROL_PLANE, Package
from kimi_serving.rehearsal._workspace import Workspace
from kimi_serving.stacks._config.stack import stack_file_config
from tests.mocks.hub import MockHub
from tests.support import ROOT

ROUNDS = 15
ONE_CONFIG_MAP = """
import pulumi_kubernetes as k8s

k8s.core.v1.ConfigMap("one", data={"key": "value"})
"""
REPO = "moonshotai/Kimi-K3.1-Pro"
FOUR_NODES = {
    "model": "kimi-k3.1-pro",
    "gpu": "b200",
    "speculation": "none",
    "workers": {"replicas": 2},
}
SHARDS, SHARD_BYTES, ONE_POD_SECONDS = 96, 2 << 20, 120
HELM = Package("helm", ("kubernetes-helm",))


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def report(work: str, rounds: list[tuple[float, float]], limit: float | None = None) -> None:
    """Each round is our time and the baseline's."""
    ours, baseline = map(statistics.median, zip(*rounds, strict=True))
    ratios = [own / other for own, other in rounds]
    line = f"{work}: {ours:.2f} s against {baseline:.2f} s, {ours / baseline:.2f} times"
    if len(rounds) > 1:
        line += f", {min(ratios):.2f} to {max(ratios):.2f} in {len(rounds)} rounds"
    if limit:
        line += f" (at most {limit}: {'holds' if ours / baseline <= limit else 'MISSED'})"
    print(line, flush=True)


@contextlib.contextmanager
def new_cluster() -> Iterator[EmbeddedCluster]:
    with tempfile.TemporaryDirectory() as folder:
        cluster = EmbeddedCluster(Path(folder) / "cluster").start()
        try:
            yield cluster
        finally:
            cluster.stop()


def commands() -> None:
    # As an install does. With PYTHONDONTWRITEBYTECODE, only our side would compile in each run.
    for marker in ROOT.glob("*/py.typed"):
        compileall.compile_dir(marker.parent, quiet=1)
    file = ROOT / "Pulumi.gb300-pd.yaml"
    render = [Path(sys.executable).with_name("kimi-serving"), "render", file]
    up = ("up", "--yes", "--skip-preview", "--expect-no-changes")
    with new_cluster() as cluster:
        ours = Rehearsal(cluster, "gb300-pd")
        ours.stage(stack_file_config(file))
        ours.up()
        baseline = Workspace(cluster.folder, "one", ONE_CONFIG_MAP, "baseline")
        baseline.require("up", "--yes", "--skip-preview")
        work = {
            "preview": lambda: ours.require("preview", "--expect-no-changes"),
            "baseline preview": lambda: baseline.require("preview", "--expect-no-changes"),
            "up": lambda: ours.require(*up),
            "baseline up": lambda: baseline.require(*up),
            "render": lambda: subprocess.run(render, check=True, capture_output=True),
        }
        rounds = [{name: timed(run) for name, run in work.items()} for _ in range(ROUNDS)]
    report("pulumi preview", [(r["preview"], r["baseline preview"]) for r in rounds], 1.3)
    report("pulumi up, nothing to do", [(r["up"], r["baseline up"]) for r in rounds])
    report("kimi-serving render", [(r["render"], r["baseline preview"]) for r in rounds], 0.25)


def first_answer() -> None:
    HELM.prefix()
    shards = {f"model-{n:05}.safetensors": os.urandom(SHARD_BYTES) for n in range(SHARDS)}
    with MockHub(bytes_per_second=SHARDS * SHARD_BYTES / ONE_POD_SECONDS, page_size=1000) as hub:
        hub.publish(REPO, {"config.json": b"{}", **shards})
        ours = _to_an_answer(hub, {}, Rehearsal.up)
        baseline = _to_an_answer(hub, {"parallelism": 1, "checkAtStart": False}, _follow_the_page)
    report("empty cluster to first answer (simulated)", [(ours, baseline)], 0.5)


def _to_an_answer(
    hub: MockHub, weights: dict[str, int], deploy: Callable[[Rehearsal], object]
) -> float:
    with new_cluster() as cluster:
        stack = Rehearsal(cluster, "four")
        stack.stage({**FOUR_NODES, "weights": weights}, mirror=hub.url)
        inject(
            cluster.folder,
            Injected("slow-start", {STAND_IN_LABEL: "dynamo"}, 20),
            Injected("slow-pull", {labels.ENGINE: name_of(stack.plan.workload.engine)}, 40),
            Injected("slow-pull", {labels.ROLE: "pre-pull"}, 40),
        )
        question = [{"role": "user", "content": QUESTION}]
        request = {"model": REPO, "messages": question, "temperature": 0, "max_tokens": 10}
        return timed(lambda: (deploy(stack), stack.ask(request)))


def _follow_the_page(stack: Rehearsal) -> None:
    """The same objects as ours, since the vendor's own images cannot run here."""
    plan, namespace = stack.plan, stack.plan.namespace

    def run(program: str, *arguments: str, stdin: str = "") -> None:
        command = [program, *arguments]
        subprocess.run(
            command, input=stdin, env=stack.env, text=True, check=True, capture_output=True
        )

    def apply_and_wait(objects: list[KubeObject], condition: str) -> None:
        kubectl = CONTROL_PLANE.program("kubectl")
        run(kubectl, "apply", "-f", "-", stdin=to_yaml(*objects))
        last = f"{objects[-1]['kind']}/{name_of(objects[-1])}"
        run(
            kubectl, "-n", namespace, "wait", f"--for=condition={condition}", "--timeout=600s", last
        )

    operator = plan.operators["dynamo"]
    install = ["install", operator.release, operator.chart, "-n", operator.namespace, "--wait"]
    values = to_yaml(operator.values)
    run(HELM.program("helm"), *install, "--create-namespace", "-f", "-", stdin=values)
    download = [
        item
        for item in plan.weights.objects(plan.workload)
        if labels_of(dig(item, "spec", "template", default=item)).get(labels.ROLE) != "pre-pull"
    ]
    apply_and_wait(download, "Complete")
    apply_and_wait([*endpoint_objects(plan.endpoint), *plan.platform.objects(plan.engine)], "Ready")


if __name__ == "__main__":
    halves = {"commands": commands, "first-answer": first_answer}
    for half in sys.argv[1:] or halves:
        halves[half]()
