"""Fetch NIM's tuning files from NGC.

They go to the log, from which the program makes a ConfigMap. So the Job needs no volume and no
rights, and a worker that restarts does not depend on NGC.
"""

import base64
import itertools
import json
import os
import time
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import quote

from ..job_io import Fatal, run

FILES_PREFIX = "tuning files: "
_API = "https://api.ngc.nvidia.com"
_AUTH = "https://authn.nvidia.com"
_MAX_BYTES = 900_000  # A ConfigMap holds 1 MiB.
_ATTEMPTS = 4
_REFUSALS = {
    401: "NGC rejected the key. Set a current one: pulumi config set --secret ngcApiKey",
    403: "the key has no access to this resource. Give it the NGC Catalog scope.",
    404: "NGC has no such resource or version. Check the recipe's `options.resource`.",
    412: "the resource's terms have not been accepted. Accept them in the NGC catalog.",
}


def _get(url: str, authorization: str | None = None) -> bytes:
    request = urllib.request.Request(url)
    if authorization:
        request.add_unredirected_header("Authorization", authorization)
    for attempt in itertools.count(1):
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                return response.read(_MAX_BYTES + 1)
        except OSError as error:
            status = error.code if isinstance(error, urllib.error.HTTPError) else 0
            if status in _REFUSALS:
                raise Fatal(_REFUSALS[status]) from None
            if attempt == _ATTEMPTS or (400 <= status < 500 and status != 429):
                raise Fatal(
                    f"{request.host} did not answer: {error}. Check the route to it, or put the "
                    "files in a ConfigMap and set `nim.configMap`."
                ) from None
            time.sleep(attempt)
    raise AssertionError


def _token(api_key: str, org: str | None, auth_url: str) -> str:
    if api_key.startswith("nvapi-"):
        return api_key
    if not org:
        raise Fatal("a key that does not start with nvapi- needs its organization. Set `nim.org`.")
    basic = base64.b64encode(f"$oauthtoken:{api_key}".encode()).decode()
    url = f"{auth_url}/token?service=ngc&scope=group/ngc:{quote(org)}"
    return json.loads(_get(url, f"Basic {basic}"))["token"]


def list_files(
    resource: str, api_key: str, org: str | None = None, mirror: str | None = None
) -> dict[str, str]:
    """Each file of the resource, with its pre-signed address."""
    path, version = resource.split(":")
    owner, team, name = path.split("/")
    mirror = mirror and mirror.rstrip("/")
    bearer = f"Bearer {_token(api_key.strip(), org, mirror or _AUTH)}"
    url = f"{mirror or _API}/v2/org/{owner}/team/{team}/resources/{name}/{version}/files"
    files: dict[str, str] = {}
    for number in itertools.count():
        page = json.loads(_get(f"{url}?page-number={number}" if number else url, bearer))
        before = len(files)
        files.update(zip(page.get("filepath", []), page.get("urls", []), strict=True))
        last = number + 1 >= page.get("paginationInfo", {}).get("totalPages", number + 2)
        if last or (number > 1 and len(files) == before):
            break
    return files


def read_file(url: str) -> str:
    """The address is pre-signed, so it is sent no key."""
    if not url.startswith(("https://", "http://")):
        raise Fatal("NGC gave a file's address that is not HTTP. Check `nim.mirror`.")
    return _get(url).decode(errors="replace")


def header_of(text: str) -> str:
    """The comment that a tuning file opens with."""
    opening = itertools.takewhile(lambda line: line[:1] in ("", "#"), text.splitlines())
    return "\n".join(opening).strip()


def main() -> dict[str, Any]:
    env = os.environ
    listed = list_files(
        env["NGC_RESOURCE"], env["NGC_API_KEY"], env.get("NGC_ORG"), env.get("NGC_URL")
    )
    wanted = json.loads(env["NGC_FILES"])
    names = "".join(f"\n  {name}" for name in sorted(listed))
    if missing := [name for name in wanted if name not in listed]:
        raise Fatal(f"nim.tuningFiles: NGC has no {', '.join(missing)}. Choose from:{names}")
    files = {name.rpartition("/")[2]: read_file(listed[name]) for name in wanted}
    if sum(len(text.encode()) for text in files.values()) > _MAX_BYTES:
        raise Fatal(
            "nim.tuningFiles: these do not fit a ConfigMap. Check that they are the YAML files."
        )
    print(f"NGC lists:{names}")
    for name, text in files.items():
        print(f"{name}:\n{header_of(text)}")
    print(FILES_PREFIX + json.dumps(files), flush=True)
    return {"files": len(files)}


if __name__ == "__main__":
    run(main)
