"""One small request, which shows that an endpoint answers and what it runs on."""

import http.client
import json
import time
import urllib.error
import urllib.request

from ..job_io import Fatal, progress

_PAUSE_SECONDS = 2
_REQUEST_SECONDS = 300


def probe(base_url: str, model: str, api_key: str | None, wait_seconds: float = 0) -> str:
    """The answer's `system_fingerprint`. Raises `Fatal`.

    A router lists the model before prefill and decode have both registered, so it asks.
    """
    body = {"model": model, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
    request = urllib.request.Request(
        f"{base_url}/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    if api_key:
        request.add_unredirected_header("Authorization", f"Bearer {api_key}")
    # AIPerf takes no proxy from the environment either.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + wait_seconds
    while True:
        try:
            with opener.open(request, timeout=_REQUEST_SECONDS) as response:
                return str(json.load(response).get("system_fingerprint") or "")[:100]
        except urllib.error.HTTPError as error:
            if error.code in (401, 403):
                what = "refused the API key" if api_key else "wants an API key"
                raise Fatal(f"{base_url} {what} (HTTP {error.code}).") from None
            cause = f"HTTP {error.code}: {error.read(300).decode(errors='replace').strip()}"
            cause = cause.replace(api_key, "[secret]") if api_key else cause
        except (OSError, http.client.HTTPException) as error:
            cause = str(error)
        except (ValueError, AttributeError):
            cause = "its reply is not a chat completion"
        if time.monotonic() >= deadline:
            raise Fatal(f"{base_url} did not answer for the model {model}: {cause}")
        progress(f"waiting for an answer from {model}")
        time.sleep(_PAUSE_SECONDS)
