"""A client for the Dedicated Inference API."""

import contextlib
import functools
from typing import Any

import httpx
import tenacity

from .access import CoreWeaveError, api_token, api_url, is_loopback
from .args import Body
from .specs import ResourceKind, id_of

INVALID, NOT_FOUND, EXISTS, DENIED, EXHAUSTED, PRECONDITION, UNAVAILABLE, BAD_TOKEN = (
    3, 5, 6, 7, 8, 9, 14, 16,
)  # fmt: skip

# The API writes a code as gRPC's number, gRPC's name or an HTTP status.
_SPELLINGS = {
    INVALID: ("invalid_argument", "400"),
    NOT_FOUND: ("not_found", "404"),
    EXISTS: ("already_exists", "409"),
    DENIED: ("permission_denied", "403"),
    EXHAUSTED: ("resource_exhausted", "429"),
    PRECONDITION: ("failed_precondition", "412"),
    UNAVAILABLE: ("unavailable", "500", "502", "503", "504"),
    BAD_TOKEN: ("unauthenticated", "401"),
}
_CODES = {word: code for code, words in _SPELLINGS.items() for word in (str(code), *words)}
_ADVICE = {
    BAD_TOKEN: "The token is wrong or has expired. Export a new one as CW_API_TOKEN.",
    DENIED: "The token needs the Inference Admin role, and for the bucket Object Storage Admin.",
    EXHAUSTED: "Ask CoreWeave's support for more quota, or free some. Then run `pulumi up` again.",
    UNAVAILABLE: "Try again later. Nothing is lost by running the same command again.",
}
_BACKOFF = tenacity.wait_exponential(multiplier=0.2, max=5)


class ApiError(CoreWeaveError):
    def __init__(self, what: str, code: int | None, said: str) -> None:
        self.code = code
        self.said = said
        # A 429 that does not speak of quota is a rate limit.
        self.transient = code == UNAVAILABLE or (code == EXHAUSTED and "quota" not in said.lower())
        advice = _ADVICE.get(UNAVAILABLE if self.transient else code or 0)
        super().__init__(f"{what}: {said}" + (f"\n  Next: {advice}" if advice else ""))


class Api:
    """Each call is safe to repeat, a create too, since the client chooses the id."""

    def __init__(self, attempts: int = 10) -> None:
        self._attempts = attempts

    def get(self, kind: ResourceKind, id_: str) -> Body | None:
        """None only if the API says `not_found`, and its list agrees."""
        try:
            return self.request("GET", _route(kind, id_))[kind.name]
        except ApiError as error:
            if error.code != NOT_FOUND:
                raise
        # A route that has been retired, or a proxy's JSON, can have the same code.
        return next((item for item in self.each(kind) if id_of(item) == id_), None)

    def each(self, kind: ResourceKind) -> list[Body]:
        return self.request("GET", _route(kind)).get("items") or []

    def named(self, kind: ResourceKind, name: str) -> Body | None:
        return next((item for item in self.each(kind) if item["spec"].get("name") == name), None)

    def parameters(self, kind: ResourceKind) -> Body:
        return self.request("GET", _route(kind, "parameters"))

    def create(self, kind: ResourceKind, id_: str, body: Body) -> None:
        self.request("POST", _route(kind), {"id": id_, **body})

    def replace_spec(self, kind: ResourceKind, id_: str, body: Body) -> None:
        self.request("PATCH", _route(kind, id_), {"id": id_, **body})

    def delete(self, kind: ResourceKind, id_: str) -> None:
        """Only asks for it. `get` tells when it is gone."""
        try:
            self.request("DELETE", _route(kind, id_))
        except ApiError as error:
            if error.code != NOT_FOUND:
                raise

    def storage_credentials(self) -> Body:
        """Short-lived S3 keys for the token's holder."""
        return self.request("GET", "/v1/cwobject/temporary-credentials/api-token")

    def request(self, method: str, route: str, body: Body | None = None) -> Body:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: getattr(error, "transient", False)),
            stop=tenacity.stop_after_attempt(self._attempts),
            wait=_BACKOFF,
            reraise=True,
        )
        return retrying(_send, method, route, body)


def _route(kind: ResourceKind, *more: str) -> str:
    return "/".join([f"/v1alpha1/inference/{kind.name}s", *more])


@functools.cache
def _client(direct: bool) -> httpx.Client:
    # It follows no redirect, which could lead the token elsewhere.
    return httpx.Client(timeout=30, trust_env=not direct, follow_redirects=False)


def _send(method: str, route: str, body: Body | None) -> Body:
    base, token = api_url(), api_token()
    headers = {"Authorization": f"Bearer {token}", "User-Agent": "kimi-serving"}
    what = f"{method} {route}"
    try:
        client = _client(is_loopback(base))
        response = client.request(method, base + route, json=body, headers=headers)
    except httpx.RequestError as error:
        raise ApiError(f"{base} did not answer {what}", UNAVAILABLE, repr(error)) from None
    content: Any = None
    with contextlib.suppress(ValueError):
        content = response.json()
    if response.status_code == 200 and isinstance(content, dict):
        return content
    content = content if isinstance(content, dict) else {}
    code, answerer = _CODES.get(str(content.get("code")).lower()), "CoreWeave"
    if code is None and response.status_code == 404:
        code, answerer = UNAVAILABLE, "Something on the way to CoreWeave"
    code = code or _CODES.get(str(response.status_code))
    said = " ".join(str(content.get("message") or response.text).replace(token, "[token]").split())
    raise ApiError(f"{answerer} answered {response.status_code} to {what}", code, said[:500])
