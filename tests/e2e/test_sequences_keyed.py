"""Sequences of changes on workers that span nodes, behind keys and a guard."""

import pytest

from kimi_serving.stacks._config.secrets import Secret
from tests.change_sequences import sequence
from tests.e2e.sequences import run

pytestmark = pytest.mark.long

TWO_NODES = {"model": "kimi-k3", "gpu": "h200", "platform": "kubernetes", "apiKeys": Secret()}


@pytest.mark.parametrize("seed", range(6, 12))
def test_no_request_is_lost(stage, seed):
    assert not run(stage, TWO_NODES, sequence(seed), seed).lost
