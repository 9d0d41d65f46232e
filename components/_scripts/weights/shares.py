"""Dividing files between the pods of an Indexed Job."""

import os
from collections.abc import Sequence


def shares_of(sizes: Sequence[int], pods: int) -> list[list[int]]:
    """Each pod's files, by position: the largest goes to the pod that has least so far."""
    shares: list[list[int]] = [[] for _ in range(pods)]
    loads = [0] * pods
    for position in sorted(range(len(sizes)), key=lambda position: -sizes[position]):
        pod = loads.index(min(loads))
        shares[pod].append(position)
        loads[pod] += sizes[position]
    return shares


def own_index() -> int:
    return int(os.environ.get("JOB_COMPLETION_INDEX", 0))


def own_share(sizes: Sequence[int]) -> list[int]:
    return shares_of(sizes, int(os.environ.get("PODS", 1)))[own_index()]


def files_at_once() -> int:
    return max(1, int(os.environ.get("STREAMS", 8)))
