import zlib

import pytest

from kimi_serving.rehearsal._faults import inject
from tests.e2e.changes import PACED


@pytest.fixture
def stage(cluster, rehearse, request):
    """`stage(config)` stages one stack, in the test's own namespace. Answers are canned."""
    inject(cluster.folder, PACED)
    namespace = f"roll-{zlib.crc32(request.node.name.encode()) % 10**6}"
    return lambda config: rehearse("roll", {**config, "namespace": namespace})
