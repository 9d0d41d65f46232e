"""Which engine gets which requests, in a ConfigMap that nginx reads at each request.

Each key is an empty file, so a share changes with no reload and no new proxy pod.
"""

from collections.abc import Collection

SHARES_FOLDER = "/proxy/shares"
CANARY_FILE = "canary"
"""There once the canary has been tested."""
MOVED_PREFIX = "moved-"
"""Before `stable-` and two digits: that percentile of the stable track goes to the next engine."""


def share_files(next_percent: int, has_canary: bool) -> dict[str, str]:
    moved = [f"{MOVED_PREFIX}stable-{percentile:02}" for percentile in range(next_percent)]
    return dict.fromkeys([*moved, *([CANARY_FILE] if has_canary else [])], "")


def next_percent_in(files: Collection[str]) -> int:
    return sum(name.startswith(MOVED_PREFIX) for name in files)
