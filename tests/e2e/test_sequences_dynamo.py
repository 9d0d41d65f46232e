"""Sequences of changes on Dynamo, where each engine has a frontend of its own."""

import pytest

from tests.change_sequences import sequence
from tests.e2e.sequences import run
from tests.support import K26

pytestmark = pytest.mark.long


@pytest.mark.parametrize("seed", range(12, 18))
def test_no_request_is_lost(stage, seed):
    assert not run(stage, K26, sequence(seed, has_port=False), seed).lost
