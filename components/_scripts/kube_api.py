"""Calls the API server as the pod's service account."""

import json
import os
import ssl
import urllib.request
from pathlib import Path
from typing import Any

_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def call_api(path: str, merge_patch: bytes | None = None) -> Any:
    """Reads what is at `path`, or patches it. Raises `OSError`."""
    with open_api(path, 30, merge_patch) as response:
        return json.load(response)


def open_api(path: str, timeout: float, merge_patch: bytes | None = None) -> Any:
    """The response, which a watch reads line by line."""
    env = os.environ
    account, host = Path(env.get("ACCOUNT_FOLDER", _ACCOUNT)), env["KUBERNETES_SERVICE_HOST"]
    server = f"https://{f'[{host}]' if ':' in host else host}:{env['KUBERNETES_SERVICE_PORT']}"
    headers = {
        "Authorization": f"Bearer {(account / 'token').read_text().strip()}",
        "Content-Type": "application/merge-patch+json",
    }
    method = "PATCH" if merge_patch else "GET"
    request = urllib.request.Request(server + path, merge_patch, headers, method=method)
    trust = urllib.request.HTTPSHandler(
        context=ssl.create_default_context(cafile=account / "ca.crt")
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)
    return opener.open(request, timeout=timeout)
