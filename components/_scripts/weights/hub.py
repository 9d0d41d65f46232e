"""A client for the Hugging Face hub and its mirrors, over plain HTTP.

It needs only the standard library, so a Job installs nothing, and it resumes inside a file, which
the hub's own client does not. It does not speak Xet: the hub serves those files over HTTP too.
"""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from ..job_io import Fatal
from .files import ModelFile, is_commit
from .web import TryAgain, Web, own_words, passing_failure

_MAX_REDIRECTS = 10
_MAX_FILES = 100_000
_MAX_PAGE_BYTES = 32 << 20
_LINK_SECONDS = 60
_UNREACHABLE = (
    "Check `weights.mirror`, `weights.proxy` and the pods' route to it; for HTTP 429, set "
    "`hfToken`."
)


class NotOnHub(Fatal):
    """The hub knows no such repository, revision or file."""


class Hub:
    """Safe to share between threads. `Web` says what the last three arguments mean."""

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
        self._web = Web(_UNREACHABLE, ca, stall_seconds, patience_seconds)

    def resolve(self, repo: str, revision: str) -> str:
        """The commit that a branch, tag or commit names now."""
        url = f"{self._endpoint}/api/models/{repo}/revision/{quote(revision, safe='')}"
        info, _ = self._json(url, f"{repo}@{revision}")
        if not isinstance(info, dict) or not is_commit(info.get("sha")):
            raise self._not_a_hub(f"no commit for {repo}@{revision}")
        return info["sha"]

    def files(self, repo: str, commit: str) -> list[ModelFile]:
        """Every file of the commit, by name."""
        tree = f"{self._endpoint}/api/models/{repo}/tree/{commit}"
        found: dict[str, ModelFile] = {}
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

    def read(self, repo: str, commit: str, file: ModelFile, start: int = 0) -> Iterator[bytes]:
        """The file's bytes from `start` to its listed size. The caller checks the hash."""
        url = f"{self._endpoint}/{repo}/resolve/{commit}/{quote(file.path)}"
        subject = f"{file.path} of {repo}"
        what = f"{subject} from {self._endpoint}"
        return self._web.read(what, file.size, start, lambda part: self._get(url, subject, part))

    def _json(self, url: str, subject: str) -> tuple[Any, str]:
        """The body, and the Link header."""

        def attempt() -> tuple[bytes, str]:
            with self._get(url, subject, {}) as response:
                body = response.read(_MAX_PAGE_BYTES)
                if response.length and len(body) < _MAX_PAGE_BYTES:
                    raise TryAgain("the answer was cut short")
                return body, response.headers.get("Link", "")

        body, links = self._web.retried(f"{subject} from {self._endpoint}", attempt)
        try:
            return json.loads(body), links
        except ValueError:
            raise self._not_a_hub(f"something other than JSON for {subject}") from None

    def _get(self, url: str, subject: str, headers: dict[str, str]) -> Any:
        for _ in range(_MAX_REDIRECTS):
            is_hub = urlsplit(url)[:2] == urlsplit(self._endpoint)[:2]
            token = {"Authorization": f"Bearer {self._token}"} if self._token and is_hub else {}
            response = self._web.get(url, headers | token)
            if response.status in (200, 206):
                return response
            with response:
                if response.status not in (301, 302, 303, 307, 308):
                    raise self._failure(response, subject, None if is_hub else url)
            url = urljoin(url, response.headers.get("Location", ""))
            if urlsplit(url).scheme not in ("http", "https"):
                raise self._not_a_hub(f"a redirect that is not HTTP for {subject}")
        raise self._not_a_hub(f"endless redirects for {subject}")

    def _failure(self, response: Any, subject: str, elsewhere: str | None) -> Exception:
        """`elsewhere` is the address, if the hub redirected to another host."""
        status, again = response.status, passing_failure(response)
        if elsewhere and status != 416:
            host = urlsplit(elsewhere).netloc.rpartition("@")[2]
            said = f"it redirects to {host}, which answered HTTP {status} ({own_words(response)})"
            # A signed link that expired is mended by the next one. Other refusals are not.
            return TryAgain(said, again.seconds) if again else TryAgain(said, 0, _LINK_SECONDS)
        if again:
            return again
        advice = _advice(status, response.headers.get("X-Error-Code", ""), bool(self._token))
        kind = NotOnHub if status == 404 else Fatal
        return kind(f"{self._endpoint} answered {status} for {subject}: {advice}")

    def _not_a_hub(self, what: str) -> Fatal:
        return Fatal(f"{self._endpoint} gave {what}. Check that `weights.mirror` is a hub address.")


def _file(entry: dict[str, Any]) -> ModelFile:
    if large := entry.get("lfs"):
        return ModelFile(entry["path"], large["size"], "sha256", large["oid"])
    return ModelFile(entry["path"], entry["size"], "gitSha1", entry["oid"])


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
