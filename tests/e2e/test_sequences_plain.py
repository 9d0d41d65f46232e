"""Sequences of changes on plain Kubernetes, with no key set."""

from dataclasses import replace

import pytest

from tests.change_sequences import StackFile, Update, sequence
from tests.e2e.sequences import run
from tests.support import K26

pytestmark = pytest.mark.long

PLAIN = {**K26, "platform": "kubernetes"}


@pytest.mark.parametrize("seed", range(0, 6))
def test_no_request_is_lost(rehearse, seed):
    assert not run(rehearse, PLAIN, sequence(seed), seed).lost


def test_the_same_clients_lose_some_under_in_place(rehearse):
    changes = [update for update in sequence(0) if update.ends == "done"]
    updates = [Update("a flag", StackFile(flag=2)), *changes[:1]]
    updates = [replace(each, file=replace(each.file, strategy="inPlace")) for each in updates]
    assert run(rehearse, PLAIN, updates, 100).lost
