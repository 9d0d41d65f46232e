"""A client for the Hugging Face hub and its mirrors, over plain HTTP.

It needs only the standard library, so a Job installs nothing, and it resumes inside a file, which
the hub's own client does not. It does not speak Xet: the hub serves those files over HTTP too.
"""

import hashlib
import http.client
import json
import os
import random
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from .job_io import Fatal

CHUNK_BYTES = 1 << 20
WINDOW_BYTES = 40 * 10**9
"""The most that one request asks for. The hub's CDN can answer 400 to more than 50 GB."""
_HEX_LENGTH = {"sha256": 64, "gitSha1": 40}
_MAX_REDIRECTS = 10
_MAX_FILES = 100_000
_MAX_PAGE_BYTES = 32 << 20
_FIRST_CONTACT_SECONDS = 20


class HubUnavailable(Fatal):
    """The hub could not be reached, or went on failing for longer than we wait."""


class NotOnHub(Fatal):
    """The hub knows no such repository, revision or file."""


class _TryAgain(Exception):
    def __init__(self, reason: str, seconds: float = 0) -> None:
        super().__init__(reason)
        self.seconds = seconds


def is_commit(text: Any) -> bool:
    return isinstance(text, str) and re.fullmatch("[0-9a-f]{40}", text) is not None


def is_safe_name(path: str) -> bool:
    """Whether `path`, joined to a folder, names a file inside that folder."""
    if re.search(r"[\x00-\x1f\x7f\\\ud800-\udfff]", path) or len(path.encode()) > 1024:
        return False
    return all(part not in ("", ".", "..") and len(part.encode()) < 256 for part in path.split("/"))


@dataclass(frozen=True)
class HubFile:
    path: str
    size: int
    algorithm: str
    """`sha256` for large files, and `gitSha1`, the id of the git blob, for the rest."""
    hash: str

    def __post_init__(self) -> None:
        if not is_safe_name(self.path):
            raise Fatal(
                f"the file name {self.path[:200]!r} could leave its folder, and is refused."
            )
        is_hash = re.fullmatch(f"[0-9a-f]{{{_HEX_LENGTH[self.algorithm]}}}", self.hash)
        if not is_hash or not isinstance(self.size, int) or self.size < 0:
            raise Fatal(
                f"the hub gives no usable size and hash for {self.path}. If the repository is "
                "gated, accept its licence and set `hfToken`."
            )

    def hasher(self) -> Any:
        """Feed it the file's bytes, and its `hexdigest()` should be `hash`."""
        if self.algorithm == "sha256":
            return hashlib.sha256()
        return hashlib.sha1(b"blob %d\0" % self.size, usedforsecurity=False)


class Hub:
    """Safe to share between threads. Proxies come from `HTTPS_PROXY` and its kin.

    `ca` is PEM text to trust beside the system's. A connection that is silent for `stall_seconds`
    is made again, and `patience_seconds` of failures with no byte gained raise `HubUnavailable`.
    """

    def __init__(
        self,
        endpoint: str,
        token: str | None = None,
        ca: str | None = None,
        stall_seconds: float = 60,
        patience_seconds: float = 900,
    ) -> None:
        self._endpoint = endpoint.rstrip("/")
        self._token = (token or "").strip()
        if not re.fullmatch("[!-~]*", self._token):
            raise Fatal("the hub token has a space or a stray character in it. Set it again.")
        self._stall_seconds = stall_seconds
        self._patience_seconds = patience_seconds
        self._has_answered = False
        # The session lets a mirror's log tell one pod from another behind one address.
        self._agent = f"kimi-serving; session_id/{os.urandom(8).hex()}"
        self._opener = _opener(ca)

    def resolve(self, repo: str, revision: str) -> str:
        """The commit that a branch, tag or commit names now."""
        url = f"{self._endpoint}/api/models/{repo}/revision/{quote(revision, safe='')}"
        info, _ = self._json(url, f"{repo}@{revision}")
        if not isinstance(info, dict) or not is_commit(info.get("sha")):
            raise self._not_a_hub(f"no commit for {repo}@{revision}")
        return info["sha"]

    def files(self, repo: str, commit: str) -> list[HubFile]:
        """Every file of the commit, by name."""
        tree = f"{self._endpoint}/api/models/{repo}/tree/{commit}"
        found: dict[str, HubFile] = {}
        queries = ["recursive=true"]
        while True:
            page, links = self._json(f"{tree}?{queries[-1]}", f"{repo}@{commit}")
            try:
                listed = [_file(entry) for entry in page if entry["type"] == "file"]
            except (KeyError, TypeError):
                raise self._not_a_hub(f"a list of {repo} without sizes and hashes") from None
            found.update((file.path, file) for file in listed)
            following = re.search(r'<([^>]+)>;\s*rel="?next', links)
            if not following:
                return sorted(found.values(), key=lambda file: file.path)
            # The query alone, since a mirror may pass on the public hub's link unchanged.
            query = urlsplit(following[1]).query
            if query in queries or max(len(found), len(queries)) > _MAX_FILES:
                raise self._not_a_hub(f"a list of {repo} that does not end")
            queries.append(query)

    def read(self, repo: str, commit: str, file: HubFile, start: int = 0) -> Iterator[bytes]:
        """The file's bytes from `start` to its listed size. The caller checks the hash."""
        url = f"{self._endpoint}/{repo}/resolve/{commit}/{quote(file.path)}"
        subject = f"{file.path} of {repo}"
        retries = _Retries(self._endpoint, subject)
        position = start
        while position < file.size:
            end = min(file.size, position + WINDOW_BYTES)
            part = None if end - position == file.size else f"bytes={position}-{end - 1}"
            try:
                with self._get(url, subject, part) as response:
                    _seek(response, position)
                    while position < end:
                        chunk = response.read(min(CHUNK_BYTES, end - position))
                        if not chunk:
                            raise _TryAgain(f"it ended at byte {position} of {file.size}")
                        position += len(chunk)
                        retries.reset()
                        yield chunk
            except (_TryAgain, OSError, http.client.HTTPException) as error:
                retries.wait(error, self._patience())

    def _patience(self) -> float:
        """A hub that has never answered is more likely a wrong address than an outage."""
        if self._has_answered:
            return self._patience_seconds
        return min(self._patience_seconds, _FIRST_CONTACT_SECONDS)

    def _json(self, url: str, subject: str) -> tuple[Any, str]:
        """The body, and the Link header."""
        retries = _Retries(self._endpoint, subject)
        while True:
            try:
                with self._get(url, subject) as response:
                    body = response.read(_MAX_PAGE_BYTES)
                    if response.length and len(body) < _MAX_PAGE_BYTES:
                        raise _TryAgain("the answer was cut short")
                    links = response.headers.get("Link", "")
            except (_TryAgain, OSError, http.client.HTTPException) as error:
                retries.wait(error, self._patience())
                continue
            try:
                return json.loads(body), links
            except ValueError:
                raise self._not_a_hub(f"something other than JSON for {subject}") from None

    def _get(self, url: str, subject: str, part: str | None = None) -> Any:
        for _ in range(_MAX_REDIRECTS):
            is_hub = urlsplit(url)[:2] == urlsplit(self._endpoint)[:2]
            headers = {"User-Agent": self._agent, "Accept-Encoding": "identity"}
            if part:
                headers["Range"] = part
            if self._token and is_hub:
                headers["Authorization"] = f"Bearer {self._token}"
            response = self._open(urllib.request.Request(url, headers=headers))
            if response.status in (200, 206):
                return response
            response.close()
            if response.status not in (301, 302, 303, 307, 308):
                raise self._failure(response, subject, is_hub)
            url = urljoin(url, response.headers.get("Location", ""))
            if urlsplit(url).scheme not in ("http", "https"):
                raise self._not_a_hub(f"a redirect that is not HTTP for {subject}")
        raise self._not_a_hub(f"endless redirects for {subject}")

    def _open(self, request: urllib.request.Request) -> Any:
        try:
            response = self._opener.open(request, timeout=self._stall_seconds)
        except urllib.error.URLError as error:
            host = urlsplit(request.full_url).hostname
            if isinstance(error.reason, ssl.SSLCertVerificationError):
                raise Fatal(
                    f"the certificate of {host} is not trusted ({error.reason.verify_message}). "
                    "For a private CA, set `weights.ca`."
                ) from None
            raise _TryAgain(f"no connection to {host}: {error.reason}") from None
        self._has_answered = True
        return response

    def _failure(self, response: Any, subject: str, is_hub: bool) -> Exception:
        status = response.status
        # Another host's 403 is a signed link that expired, and the hub gives a new one.
        if status in (408, 429) or status >= 500 or (status == 403 and not is_hub):
            return _TryAgain(f"HTTP {status}", _asked_wait(response.headers))
        advice = _advice(status, response.headers.get("X-Error-Code", ""), bool(self._token))
        kind = NotOnHub if status == 404 else Fatal
        return kind(f"{self._endpoint} answered {status} for {subject}: {advice}")

    def _not_a_hub(self, what: str) -> Fatal:
        return Fatal(f"{self._endpoint} gave {what}. Check that `weights.mirror` is a hub address.")


class _Retries:
    def __init__(self, endpoint: str, subject: str) -> None:
        self._what = f"{subject} from {endpoint}"
        self.reset()

    def reset(self) -> None:
        self._since = time.monotonic()
        self._pause = 0.25

    def wait(self, error: Exception, patience_seconds: float) -> None:
        reason = str(error) or type(error).__name__
        left = self._since + patience_seconds - time.monotonic()
        if left <= 0:
            raise HubUnavailable(
                f"could not get {self._what}: {reason}. Check `weights.mirror`, `weights.proxy` "
                "and the pods' route to it; for HTTP 429, set `hfToken`."
            ) from None
        asked = error.seconds if isinstance(error, _TryAgain) else 0
        pause = min(left, max(asked, self._pause * random.uniform(0.5, 1)))
        print(f"{self._what}: {reason}; trying again in {pause:.1f} s", flush=True)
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


def _file(entry: dict[str, Any]) -> HubFile:
    if large := entry.get("lfs"):
        return HubFile(entry["path"], large["size"], "sha256", large["oid"])
    return HubFile(entry["path"], entry["size"], "gitSha1", entry["oid"])


def _seek(response: Any, position: int) -> None:
    """A server may ignore Range and send the whole file."""
    sent = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
    extra = position - (int(sent[1]) if sent and response.status == 206 else 0)
    while extra:
        skipped = len(response.read(min(CHUNK_BYTES, extra))) if extra > 0 else 0
        if not skipped:
            raise _TryAgain(f"it did not resume at byte {position}")
        extra -= skipped


def _asked_wait(headers: Any) -> float:
    seconds = re.fullmatch(r"(\d{1,6})", headers.get("Retry-After", "")) or re.search(
        r"\bt=(\d{1,6})", headers.get("RateLimit", "")
    )
    return float(seconds[1]) if seconds else 0


def _advice(status: int, code: str, has_token: bool) -> str:
    set_token = "`pulumi config set --secret hfToken`"
    if code == "GatedRepo":
        return f"it is gated. Accept its licence on the hub, and give that account's {set_token}."
    if code == "RevisionNotFound":
        return "there is no such revision. Check `weights.revision` and `weights.draftRevision`."
    if code == "EntryNotFound" or status == 416:
        return "the file is listed, and missing or too short. Mend the mirror's copy."
    if status == 403:
        return f"access is denied. Accept its licence, or give a wider token with {set_token}."
    if status == 401 and has_token:
        return (
            "the token is wrong or expired, or the repository is misspelt or private. "
            f"Check `weights.repo`, or run {set_token}."
        )
    if status in (401, 404):
        return (
            "the repository is misspelt, or private or gated and needs a token. "
            f"Check `weights.repo`, or run {set_token}."
        )
    return "the request was refused. Check `weights.mirror` and `weights.proxy`."
