"""A seeded sequence of changes on the embedded cluster. Each platform's file runs some."""

from kimi_serving.rehearsal._faults import inject
from tests.change_sequences import StackFile, play
from tests.e2e.changes import PACED, assert_settled, strike_new_workers


def run(stage, base, updates, seed):
    def write(file):
        stack = stage({**base, **file.config})
        inject(stack.cluster.folder, PACED)
        if file.image:
            strike_new_workers(stack, "bad-image")
        return stack

    stack = write(StackFile())
    stack.up()
    clients = play(stack, write, updates, seed)
    assert_settled(stack)
    stack.require("preview", "--expect-no-changes")
    return clients
