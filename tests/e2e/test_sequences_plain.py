"""Sequences of changes on plain Kubernetes, with no key set."""

from dataclasses import replace

import pytest

from tests.change_sequences import StackFile, Update, sequence
from tests.e2e.changes import PLAIN
from tests.e2e.sequences import run

pytestmark = pytest.mark.long


@pytest.mark.parametrize("seed", range(0, 6))
def test_no_request_is_lost(stage, seed):
    assert not run(stage, PLAIN, sequence(seed), seed).lost


def test_the_same_clients_lose_some_under_in_place(stage):
    changes = [update for update in sequence(0) if update.ends == "done"]
    updates = [Update("a flag", StackFile(flag=2)), *changes[:1]]
    updates = [replace(each, file=replace(each.file, strategy="inPlace")) for each in updates]
    assert run(stage, PLAIN, updates, 100).lost
