"""HTTP with the standard library alone: retries, and reads that resume inside a file."""

import http.client
import os
import random
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ..job_io import Fatal
from .files import CHUNK_BYTES

T = TypeVar("T")

WINDOW_BYTES = 40 * 10**9
"""The most that one request asks for. The hub's CDN can answer 400 to more than 50 GB."""
_FIRST_CONTACT_SECONDS = 20


class Unavailable(Fatal):
    """The server could not be reached, or went on failing for longer than we wait."""


class TryAgain(Exception):
    """`seconds` is the pause that the server asked for. `patience` shortens the usual one."""

    def __init__(self, reason: str, seconds: float = 0, patience: float = float("inf")) -> None:
        super().__init__(reason)
        self.seconds, self.patience = seconds, patience


_PASSING = (TryAgain, OSError, http.client.HTTPException)


class Web:
    """Safe to share between threads. Proxies come from `HTTPS_PROXY` and its kin.

    `ca` is PEM text to trust beside the system's. A connection that is silent for `stall_seconds`
    is made again, and `patience_seconds` of failures with no byte gained raise `Unavailable`,
    whose message ends in `advice`.
    """

    def __init__(
        self, advice: str, ca: str | None, stall_seconds: float, patience_seconds: float
    ) -> None:
        self._advice = advice
        self._stall_seconds = stall_seconds
        self._patience_seconds = patience_seconds
        self._has_answered = False
        # The session lets a server's log tell one pod from another behind one address.
        self._agent = f"kimi-serving; session_id/{os.urandom(8).hex()}"
        self._opener = _opener(ca)

    def get(self, url: str, headers: dict[str, str]) -> Any:
        """One request, whatever its status. No redirect is followed."""
        headers = {"User-Agent": self._agent, "Accept-Encoding": "identity", **headers}
        try:
            request = urllib.request.Request(url, headers=headers)
            response = self._opener.open(request, timeout=self._stall_seconds)
        except urllib.error.URLError as error:
            host = urlsplit(url).hostname
            if isinstance(error.reason, ssl.SSLCertVerificationError):
                raise Fatal(
                    f"the certificate of {host} is not trusted ({error.reason.verify_message}). "
                    "For a private CA, set `weights.ca`."
                ) from None
            raise TryAgain(f"no connection to {host}: {error.reason}") from None
        self._has_answered = True
        return response

    def retried(self, what: str, attempt: Callable[[], T]) -> T:
        retries = _Retries(what, self._advice)
        while True:
            try:
                return attempt()
            except _PASSING as error:
                retries.wait(error, self._patience())

    def read(
        self, what: str, size: int, start: int, ask: Callable[[dict[str, str]], Any]
    ) -> Iterator[bytes]:
        """Bytes `start` to `size`. `ask` sends the headers, and returns a 200 or a 206."""
        retries = _Retries(what, self._advice)
        position = start
        while position < size:
            end = min(size, position + WINDOW_BYTES)
            part = {} if end - position == size else {"Range": f"bytes={position}-{end - 1}"}
            try:
                with ask(part) as response:
                    _seek(response, position)
                    while position < end:
                        chunk = response.read(min(CHUNK_BYTES, end - position))
                        if not chunk:
                            raise TryAgain(f"it ended at byte {position} of {size}")
                        position += len(chunk)
                        retries.reset()
                        yield chunk
            except _PASSING as error:
                retries.wait(error, self._patience())

    def _patience(self) -> float:
        """A server that has never answered is more likely a wrong address than an outage."""
        if self._has_answered:
            return self._patience_seconds
        return min(self._patience_seconds, _FIRST_CONTACT_SECONDS)


def passing_failure(response: Any) -> TryAgain | None:
    """None for a status that another try would not change."""
    status, headers = response.status, response.headers
    if status not in (408, 429) and status < 500:
        return None
    seconds = re.fullmatch(r"(\d{1,6})", headers.get("Retry-After", ""))
    if status == 429:
        # The hub sends RateLimit with every answer, and only here does it say when to come back.
        seconds = seconds or re.search(r"\bt=(\d{1,6})", headers.get("RateLimit", ""))
    return TryAgain(f"HTTP {status}", float(seconds[1]) if seconds else 0)


def own_words(response: Any) -> str:
    """What an error's body says, on one line, less whatever could be part of a signed address."""
    try:
        body = response.read(4096).decode(errors="replace")
    except _PASSING:
        return ""
    fields = re.findall(r"<(?:Code|Message)>([^<]*)", body)
    text = ": ".join(fields) or re.sub(r"<[^>]*>", " ", body)
    text = " ".join(re.sub(r"\?\S*=\S*", "?...", text).split())
    return "".join(filter(str.isprintable, text))[:300]


class _Retries:
    def __init__(self, what: str, advice: str) -> None:
        self._what, self._advice = what, advice
        self.reset()

    def reset(self) -> None:
        self._since = time.monotonic()
        self._pause = 0.25

    def wait(self, error: Exception, patience_seconds: float) -> None:
        again = error if isinstance(error, TryAgain) else TryAgain(str(error) or repr(error))
        left = self._since + min(patience_seconds, again.patience) - time.monotonic()
        if left <= 0:
            raise Unavailable(f"could not get {self._what}: {again}. {self._advice}") from None
        pause = min(left, max(again.seconds, self._pause * random.uniform(0.5, 1)))
        print(f"{self._what}: {again}; trying again in {pause:.1f} s", flush=True)
        self._pause = min(60, self._pause * 2)
        time.sleep(pause)


def _opener(ca: str | None) -> urllib.request.OpenerDirector:
    """One that speaks only HTTP, follows no redirect and raises on no status."""
    context = ssl.create_default_context()
    if ca:
        try:
            context.load_verify_locations(cadata=ca)
        except (ssl.SSLError, TypeError):
            raise Fatal("`weights.ca` holds no PEM certificate.") from None
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler(context=context))
    opener.add_handler(urllib.request.UnknownHandler())
    return opener


def _seek(response: Any, position: int) -> None:
    """A server may ignore Range and send the whole file."""
    sent = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
    extra = position - (int(sent[1]) if sent and response.status == 206 else 0)
    while extra:
        skipped = len(response.read(min(CHUNK_BYTES, extra))) if extra > 0 else 0
        if not skipped:
            raise TryAgain(f"it did not resume at byte {position}")
        extra -= skipped
