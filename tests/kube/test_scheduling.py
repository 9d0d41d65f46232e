"""A shortage is real: no assignment of the pods to the nodes exists."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from kimi_serving.kube._scheduling import Demand, amounts, pod_requests, shortage

_SIZES = st.fixed_dictionaries({"cpu": st.integers(0, 4), "memory": st.integers(0, 4)})


def _spec(*requests, **more):
    return {"containers": [{"resources": {"requests": each}} for each in requests], **more}


def _can_be_placed(pods, nodes):
    return any(
        all(
            sum(pod[name] for pod, at in zip(pods, places, strict=True) if at == index) <= room
            for index, node in enumerate(nodes)
            for name, room in node.items()
        )
        for places in itertools.product(range(len(nodes)), repeat=len(pods))
    )


@settings(max_examples=300)
@given(
    roles=st.lists(st.tuples(_SIZES, st.integers(1, 2)), min_size=1, max_size=3),
    nodes=st.lists(_SIZES, min_size=1, max_size=3),
)
def test_a_shortage_agrees_with_trying_every_assignment(roles, nodes):
    demands = [Demand(str(n), _spec(size), {}, count) for n, (size, count) in enumerate(roles)]
    free = {str(n): amounts({**node, "pods": 110}) for n, node in enumerate(nodes)}
    found = shortage(demands, {demand.role: free for demand in demands})
    fits = _can_be_placed([size for size, count in roles for _ in range(count)], nodes)
    assert not (found and fits)
    if len(roles) == 1:
        assert found or fits


def test_a_pod_asks_for_its_containers_and_sidecars_or_its_largest_init_container():
    sidecar = {"restartPolicy": "Always", "resources": {"limits": {"cpu": "1"}}}
    init = {"resources": {"requests": {"cpu": "500m", "memory": "8"}}}
    spec = _spec({"cpu": "2", "memory": "1"}, {"cpu": "1"}, initContainers=[sidecar, init])
    assert pod_requests(spec) == amounts({"cpu": 4, "memory": 8, "pods": 1})
