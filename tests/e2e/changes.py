"""What the tests of changes on the embedded cluster share."""

import contextlib

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD
from kimi_serving.kube._objects import is_ready, labels_of
from kimi_serving.operations._status import read_status
from kimi_serving.rehearsal._faults import Injected, inject
from tests.change_sequences import UP
from tests.streaming_clients import StreamingClients
from tests.support import K26, deployed_plan

PACED = Injected("paced", seconds=1.2)
PLAIN = {**K26, "platform": "kubernetes"}
BLUE_GREEN = {"rollout": {"strategy": "blueGreen"}}


def workers(**more):
    return {"workers": more}


def flag(value, **more):
    return workers(args={"max-num-seqs": value}, **more)


@contextlib.contextmanager
def losing_nothing(stack, scenario):
    """With -s, it prints the scenario's row of the table in docs/benchmarks.md."""
    with StreamingClients(stack) as clients:
        yield clients
    print(f"\n| {scenario} | {len(clients.outcomes)} | {clients.lost.total()} |")
    assert not clients.lost, clients.lost


def assert_said_lossless(said):
    assert "Outage: none" in said and "Requests are lost" not in said, said


def pods(stack, selector=None):
    found = stack.cluster.client.each(POD, stack.plan.namespace, selector)
    return {p["metadata"]["uid"]: p for p in found if labels.ENGINE in labels_of(p)}


def ready_workers(stack):
    return {uid for uid, pod in pods(stack, {labels.ROLE: "worker"}).items() if is_ready(pod)}


def status_of(stack):
    return read_status(stack.plan, stack.cluster.client)


def strike_new_workers(stack, kind, **more):
    """Injects a fault into the workers that the staged file asks for."""
    (worker,) = deployed_plan(stack).workload.workers
    aim = {labels.REVISION: worker.labels[labels.REVISION]}
    inject(stack.cluster.folder, PACED, Injected(kind, aim, **more))


def with_bad_image(stack):
    strike_new_workers(stack, "bad-image")
    failed = stack.pulumi(*UP)
    assert failed.returncode and "[image-pull]" in failed.stdout, failed.stdout
    return failed.stdout


def assert_settled(stack):
    fields = status_of(stack).fields
    assert (fields["state"], fields["matchesFile"], fields["remaining"]) == ("ready", True, []), (
        fields
    )
    engines = {labels_of(pod)[labels.ENGINE] for pod in pods(stack).values()}
    assert engines == {track.workload.name for track in deployed_plan(stack).tracks}
