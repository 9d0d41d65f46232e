"""Ask an endpoint for what its recipe claims. `ask` is the whole test; a Job only wraps it."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..job_io import Fatal, progress, run
from ..proxy.api_keys import is_usable, split_keys
from .smoke_checks import CHECKS, QUESTION, Inconclusive, ServedModel, both_roles
from .smoke_http import EndpointClient, Failed, Hung, NotYet, excerpt, field

CHECK_NAMES = tuple(CHECKS)
SETTLE_SECONDS = 120
REQUEST_SECONDS = 300
_MEND = "run `kimi-serving status`, then `pulumi up --refresh`."


def ask(
    base_url: str,
    model: str | None,
    checks: Iterable[str],
    api_key: str | None = None,
    report: Callable[[str], None] = progress,
    *,
    settle_seconds: float = SETTLE_SECONDS,
    request_seconds: float = REQUEST_SECONDS,
    judge_content: bool = True,
    engine: str = "",
    direct: bool = False,
    track: str | None = None,
) -> dict[str, Any]:
    """Run `checks` against `base_url`. Raises `Fatal`, which names every check that failed.

    With no `model`, it asks the first that is listed. For `settle_seconds` it waits for DNS, TLS,
    the model list and the roles. `direct` ignores the environment's proxies. The result has
    `model`, `question`, `answer`, `checks` (each name to what was seen), `warnings` and `notes`.
    """
    wanted = set(checks)
    api_key = (api_key or "").strip()
    _refuse_bad_input(base_url, wanted, api_key)
    api = EndpointClient(base_url, api_key, report, settle_seconds, request_seconds, direct, track)
    try:
        model = api.while_settling(lambda: _served_model(api, model, wanted, engine))
    except Failed as error:
        next_step = error.next_step or "read the logs of the frontend and the workers."
        raise Fatal(f"{error}\n  Next: {next_step}") from None
    subject = ServedModel(api, model, judge_content, engine)
    passed: dict[str, str] = {}
    warnings: list[str] = []
    failures: list[str] = []
    for name in (name for name in CHECKS if name in wanted):
        report(f"checking {name}")
        try:
            passed[name] = CHECKS[name].run(subject)
        except Inconclusive as doubt:
            warnings.append(f"{name}: {doubt}")
        except Failed as error:
            failures.append(f"{name}: {error}\n  Next: {error.next_step or CHECKS[name].next_step}")
            if name in ("roles", "text") or isinstance(error, Hung):
                break  # The rest would fail the same way, each after its own deadline.
    if failures:
        raise Fatal("\n".join([*failures, *([f"Passed: {', '.join(passed)}"] if passed else [])]))
    notes = ["video input is not tested"] if "image" in wanted else []
    if not judge_content:
        notes.append("answers were not judged, because acceptance is synthetic")
    # All of it has to fit a termination message, with each character escaped at worst.
    return {
        "model": model,
        "question": QUESTION,
        "answer": _cut(passed.get("text", ""), 500),
        "checks": {name: _cut(" ".join(seen.split()), 80) for name, seen in passed.items()},
        "warnings": warnings,
        "notes": notes,
    }


def _cut(text: str, size: int) -> str:
    printable = "".join(letter for letter in text if letter.isprintable() or letter == "\n")
    return printable.encode()[:size].decode(errors="ignore")


def _refuse_bad_input(base_url: str, checks: set[str], api_key: str) -> None:
    if unknown := sorted(checks - set(CHECKS)):
        raise Fatal(f"there is no check {', '.join(unknown)}. Use: {', '.join(CHECKS)}.")
    try:
        url = urlsplit(base_url)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
        usable = usable and url.hostname and url.hostname.encode("idna")
        usable = usable and not (url.username or url.query or url.fragment)
    except ValueError:
        usable = False
    if not usable or not _is_one_word(base_url):
        # Not quoted, since it may hold a password.
        raise Fatal("the address must look like https://host/v1, with no user name or query.")
    if not _is_one_word(api_key):
        raise Fatal("the API key holds a space or a character outside ASCII. Copy it again.")


def _is_one_word(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


def _served_model(api: EndpointClient, wanted: str | None, checks: set[str], engine: str) -> str:
    """The id to send. A router lists it a little after its workers turn Ready."""
    url = f"{api.base_url}/models"
    try:
        entries = field(api.get(url), "data", kind=list)
    except Failed as error:
        # A gateway may route by the body's model, and have no list. The checks will tell.
        if wanted and checks and error.status in (400, 404, 405):
            return wanted
        raise
    listed = [name for entry in entries if (name := field(entry, "id"))]
    if not listed:
        if "roles" in checks:  # Dynamo lists nothing while one role is missing, so say which.
            both_roles(ServedModel(api, "", engine=engine))
        raise NotYet(
            f"the model list at {url} is empty",
            "no worker has registered with the frontend: read the logs of both.",
        )
    if wanted and wanted not in listed and f"{wanted}:latest" not in listed:
        raise NotYet(
            f"{url} does not list {wanted}, only {excerpt(', '.join(listed))}",
            "check `servedModel`.",
        )
    return wanted or listed[0]


def _await_new_key(url: str, key: str, settle_seconds: float) -> None:
    """A running guard learns of a new engine key only when the kubelet refreshes its volume."""
    api = EndpointClient(url, key, progress, settle_seconds, REQUEST_SECONDS, direct=True)

    def attempt() -> None:
        try:
            api.get(f"{url}/models")
        except Failed as error:
            if error.status == 401:
                raise NotYet("the engine does not take its key yet") from None

    try:
        api.while_settling(attempt)
    except Failed as error:
        raise Fatal(f"{error}\n  Next: {_MEND}") from None


def _refuses_strangers(url: str) -> None:
    try:
        EndpointClient(url, None, progress, 0, REQUEST_SECONDS, direct=True).get(f"{url}/models")
    except Failed as error:
        if error.status == 401:
            return
        raise Fatal(f"a request with no key did not get 401: {error}\n  Next: {_MEND}") from None
    raise Fatal(f"{url} answers a request that has no key.\n  Next: {_MEND}")


def main() -> dict[str, Any]:
    env = os.environ
    checks = list(filter(None, env.get("CHECKS", "").split(",")))
    options: dict[str, Any] = {
        "settle_seconds": float(env.get("SETTLE_SECONDS", SETTLE_SECONDS)),
        "request_seconds": float(env.get("REQUEST_SECONDS", REQUEST_SECONDS)),
        "judge_content": env.get("JUDGE_CONTENT") != "no",
        "engine": env.get("ENGINE", ""),
        "direct": True,
    }
    if engine_key := env.get("ENGINE_KEY"):
        _await_new_key(env["BASE_URL"], engine_key, options["settle_seconds"])
    key = engine_key or env.get("API_KEY")
    result = ask(env["BASE_URL"], env.get("MODEL"), checks, key, **options)
    if engine_key:
        _refuses_strangers(env["BASE_URL"])
    if not (proxy_url := env.get("PROXY_URL")):
        return result
    text = Path(env["KEYS_FILE"]).read_text(errors="replace") if "KEYS_FILE" in env else None
    key = next((key for _, key in split_keys(text or "") if is_usable(key)), None)
    if text is not None and key is None:
        raise Fatal("the Secret of API keys holds no usable key.\n  Next: add one.")
    again = ["streaming" if "streaming" in checks else "text"] if checks else []
    try:
        ask(proxy_url, result["model"], again, key, track=env.get("TRACK"), **options)
    except Fatal as error:
        raise Fatal(f"The engine answers, and its proxy does not.\n{error}") from None
    if key:
        _refuses_strangers(proxy_url)
    result["checks"]["proxy"] = "answers with a key, and 401 without" if key else "answers"
    return result


if __name__ == "__main__":
    run(main)
