"""Ask the endpoint a real question."""

import json
import os
import time
import urllib.request
from typing import Any

from .job_io import Fatal, progress, run

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_QUESTION = "What is the capital of France?"


def _call(url: str, body: dict[str, Any] | None = None) -> Any:
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with _DIRECT.open(request, timeout=300 if body else 10) as response:
        return json.load(response)


def _served_model(base_url: str, wanted: str) -> str:
    """The id to send. A router lists it a little after its workers turn Ready."""
    deadline = time.monotonic() + 120
    while True:
        try:
            listed = [model["id"] for model in _call(f"{base_url}/models")["data"] or []]
            if listed and (not wanted or wanted in listed or f"{wanted}:latest" in listed):
                return wanted or listed[0]
            seen = f"it lists {listed}"
        except OSError as error:
            seen = str(error)
        if time.monotonic() > deadline:
            raise Fatal(f"{base_url}/models does not list {wanted or 'a model'}: {seen}")
        progress(f"waiting for the model list: {seen}")
        time.sleep(1)


def main() -> dict[str, Any]:
    base_url = os.environ["BASE_URL"]
    model = _served_model(base_url, os.environ.get("MODEL", ""))
    request = {
        "model": model,
        "messages": [{"role": "user", "content": _QUESTION}],
        "temperature": 0,
        # Reasoning comes first, and a small budget cuts the answer off.
        "max_tokens": 1024,
    }
    try:
        answer = _call(f"{base_url}/chat/completions", request)["choices"][0]["message"]["content"]
    except OSError as error:
        raise Fatal(f"the endpoint did not answer: {error}") from None
    if "paris" not in (answer or "").lower():
        raise Fatal(f"asked {_QUESTION!r}, the model answered {answer!r}")
    return {"model": model, "question": _QUESTION, "answer": answer.strip()[:500]}


if __name__ == "__main__":
    run(main)
