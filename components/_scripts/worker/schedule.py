"""Set a role's replicas by its schedule, on a platform that KEDA cannot scale."""

import json
import os
import ssl
import urllib.request
from datetime import datetime, timezone
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from ..job_io import Fatal, run
from .cron import last_firing

_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def scheduled(windows: list[dict[str, Any]], least: int, now: datetime) -> int:
    """As in KEDA, the highest of the windows that are open wins."""
    counts = [least]
    for window in windows:
        local = now.astimezone(ZoneInfo(window["timezone"])).replace(tzinfo=None)
        if last_firing(window["start"], local) > last_firing(window["end"], local):
            counts.append(window["replicas"])
    return max(counts)


def main() -> dict[str, Any]:
    env = os.environ
    count = scheduled(json.loads(env["WINDOWS"]), int(env["LEAST"]), datetime.now(timezone.utc))  # noqa: UP017
    account, host = Path(env.get("ACCOUNT_FOLDER", _ACCOUNT)), env["KUBERNETES_SERVICE_HOST"]
    server = f"https://{f'[{host}]' if ':' in host else host}:{env['KUBERNETES_SERVICE_PORT']}"
    headers = {
        "Authorization": f"Bearer {(account / 'token').read_text()}",
        "Content-Type": "application/merge-patch+json",
    }
    body = env["PATCH"].replace('"COUNT"', str(count)).encode()
    request = urllib.request.Request(server + env["TARGET"], body, headers, method="PATCH")
    trust = urllib.request.HTTPSHandler(
        context=ssl.create_default_context(cafile=account / "ca.crt")
    )
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({}), trust).open(
            request, timeout=30
        ).close()
    except OSError as error:
        raise Fatal(f"The replicas could not be set to {count}: {error}") from None
    return {"replicas": count}


if __name__ == "__main__":
    run(main)
