"""A seeded sequence of changes on the embedded cluster. Each platform's file runs some."""

from kimi_serving.kube import _labels as labels
from kimi_serving.operations._status import read_status
from kimi_serving.rehearsal._faults import Injected, inject
from tests.change_sequences import StackFile, play
from tests.support import deployed_plan, engines_of

PACED = Injected("paced", seconds=1.2)


def run(rehearse, base, updates, seed):
    def write(file):
        stack = rehearse("changes", {**base, **file.config, "namespace": f"changes-{seed}"})
        (worker,) = deployed_plan(stack).workload.workers
        bad = Injected("bad-image", {labels.REVISION: worker.labels[labels.REVISION]})
        inject(stack.cluster.folder, PACED, *([bad] if file.image else []))
        return stack

    stack = write(StackFile())
    stack.up()
    clients = play(stack, write, updates, seed)
    status = read_status(stack.plan, stack.cluster.client).fields
    assert (status["state"], status["matchesFile"], status["remaining"]) == ("ready", True, [])
    assert engines_of(stack) == {track.workload.name for track in deployed_plan(stack).tracks}
    stack.require("preview", "--expect-no-changes")
    return clients
