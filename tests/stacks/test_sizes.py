"""A size is shown as it is, and a guess as a guess."""

import pytest

from kimi_serving.stacks._checks.review import review
from tests.support import DEV, INFERA, plan_of


@pytest.mark.parametrize(
    ("config", "size"),
    [
        (DEV, "272 MB plus any other formats on the hub"),
        (INFERA, "1,560 GB"),
        ({**INFERA, "weights": {"repo": "acme/tuned"}}, "1,560 GB if as large as the recipe's"),
        ({**INFERA, "weights": {"repo": "acme/tuned", "size": "200Gi"}}, "214.7 GB"),
        ({**DEV, "weights": {"size": "40M"}}, "40 MB"),
    ],
)
def test_the_download_in_the_cost(config, size):
    summary = review(plan_of(config), offline=True).summary

    assert f", up to {size} (less what the cache holds)" in "\n".join(summary)


def test_the_small_models_claim_keeps_room_for_the_other_formats():
    assert plan_of(DEV).weights.cache.size == "4Gi"
