"""A bucket in AI Object Storage."""

import contextlib
import functools
import json
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import boto3
import botocore.session
from botocore.config import Config
from botocore.credentials import (
    CredentialProvider,
    CredentialResolver,
    DeferredRefreshableCredentials,
)
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, IncompleteReadError

from ..._scripts.weights.files import CHUNK_BYTES, ModelFile, SourceChanged
from .access import CoreWeaveError, is_loopback, storage_url
from .api import Api
from .args import Body, BucketArgs
from .lifecycle import polls
from .policy import grants_access, merged_policy

T = TypeVar("T")

NEW_BUCKET_SECONDS = 300
NEW_ACCESS_SECONDS = 30
_QUICK_ATTEMPTS = 3
_TRIES_WITH_NO_BYTE = 6

_ADVICE = {
    "AccessDenied": (
        "S3 calls need an organization access policy that allows them, and a bucket policy that "
        "does not leave them out. If the name belongs to another organization, change "
        "`coreweave.bucket`."
    ),
    "BucketAlreadyExists": "bucket names are global. Change `coreweave.bucket`.",
    "InvalidLocationConstraint": (
        "not every zone has storage. Create the bucket in one that has, and run this again."
    ),
}


class StorageError(CoreWeaveError):
    def __init__(self, bucket: str, error: Exception) -> None:
        self.code = (
            error.response["Error"].get("Code", "") if isinstance(error, ClientError) else ""
        )
        self.is_denial = self.code in ("AccessDenied", "403")  # An answer to HEAD has no body.
        again = "run the same command again. Finished files are kept."
        advice = _ADVICE.get("AccessDenied" if self.is_denial else self.code, again)
        super().__init__(f"The bucket {bucket}: {error}\n  Next: {advice}")


class _FromToken(CredentialProvider):
    """Keys that renew themselves, since an upload outlasts them. None is stored anywhere."""

    METHOD = "coreweave-api-token"

    def load(self) -> Any:
        return DeferredRefreshableCredentials(self._fetch, self.METHOD)

    def _fetch(self) -> dict[str, Any]:
        keys = Api().storage_credentials()
        return {
            "access_key": keys["AccessKeyId"],
            "secret_key": keys["SecretAccessKey"],
            "token": keys.get("Token") or "",
            "expiry_time": keys["Expiration"],
        }


def s3_client(bucket: BucketArgs, connections: int = 10, attempts: int = 8) -> Any:
    url = storage_url()
    config = Config(
        signature_version="s3v4",
        # CoreWeave takes only virtual hosts, and an address has none.
        s3={"addressing_style": "path" if is_loopback(url) else "virtual"},
        proxies={} if is_loopback(url) else None,
        defaults_mode="legacy",
        retries={"mode": "standard", "total_max_attempts": attempts},
        max_pool_connections=connections,
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        session = botocore.session.Session(profile=bucket.profile)
        if bucket.profile:
            # A profile without keys must not fall back on this machine's AWS role.
            for source in ("iam-role", "container-role"):
                session.get_component("credential_provider").remove(source)
            if session.get_credentials() is None:
                raise CoreWeaveError(f"The profile {bucket.profile} has no keys. Add CoreWeave's.")
        else:
            session.register_component("credential_provider", CredentialResolver([_FromToken()]))
        return boto3.Session(botocore_session=session).client(
            "s3", endpoint_url=url, region_name=bucket.zone, config=config
        )
    except BotoCoreError as error:
        raise CoreWeaveError(f"{error}. Check `coreweave.profile` and AWS_PROFILE.") from None


def read_object(get: Callable[..., Any], file: ModelFile, start: int) -> Iterator[bytes]:
    """From `start` on. Raises `SourceChanged` unless it has the file's size and any version."""
    position, failures = start, 0
    while position < file.size:
        with contextlib.closing(_open(get, file, position)) as body:
            try:
                for chunk in body.iter_chunks(CHUNK_BYTES):
                    position, failures = position + len(chunk), 0
                    yield chunk
            except (HTTPClientError, IncompleteReadError):
                # boto3 retries a request, and not a body that breaks off.
                if (failures := failures + 1) == _TRIES_WITH_NO_BYTE:
                    raise
                time.sleep(2**failures / 8)


def _open(get: Callable[..., Any], file: ModelFile, position: int) -> Any:
    try:
        answer = get(
            Range=f"bytes={position}-", **({"IfMatch": file.version} if file.version else {})
        )
    except ClientError as error:
        is_gone = error.response["Error"].get("Code") == "NoSuchKey"
        if is_gone or error.response["ResponseMetadata"].get("HTTPStatusCode") in (412, 416):
            raise SourceChanged(file.path) from None
        raise
    is_same = file.version.strip('"') in ("", answer["ETag"].strip('"'))
    if not is_same or position + answer["ContentLength"] != file.size:
        answer["Body"].close()
        raise SourceChanged(file.path)
    return answer["Body"]


class Bucket:
    """Safe to share between threads. Every failure is a `CoreWeaveError`."""

    def __init__(self, args: BucketArgs, connections: int = 10, attempts: int = 8) -> None:
        self.args = args
        # A caller that wants few attempts is a preview, which has changed no key and no policy.
        self._denial_seconds = NEW_ACCESS_SECONDS if attempts > _QUICK_ATTEMPTS else 0
        self._s3 = s3_client(args, connections, attempts)

    def call(self, operation: str, **parameters: Any) -> Any:
        return self._patiently(
            lambda: getattr(self._s3, operation)(Bucket=self.args.name, **parameters)
        )

    def exists(self) -> bool:
        return (
            self._unless("NoSuchBucket", lambda: self.call("list_objects_v2", MaxKeys=1))
            is not None
        )

    def sizes(self, prefix: str) -> dict[str, int]:
        listed = self._pages("list_objects_v2", "Contents", prefix)
        return {item["Key"]: item["Size"] for item in listed}

    def unfinished_uploads(self, prefix: str) -> list[Body]:
        return self._pages("list_multipart_uploads", "Uploads", prefix)

    def abort(self, key: str, upload_id: str) -> None:
        self._unless(
            "NoSuchUpload", lambda: self.call("abort_multipart_upload", Key=key, UploadId=upload_id)
        )

    def head(self, key: str) -> Body | None:
        """An answer to HEAD has no body, so only a listing tells a proxy's 404 from a real one."""
        if found := self._unless("404", lambda: self.call("head_object", Key=key)):
            return found
        return self.call("head_object", Key=key) if key in self.sizes(key) else None

    def read(self, key: str) -> bytes | None:
        with self._errors():
            return self._unless(
                "NoSuchKey", lambda: self.call("get_object", Key=key)["Body"].read()
            )

    def stream(self, key: str, file: ModelFile, start: int) -> Iterator[bytes]:
        with self._errors():
            yield from read_object(functools.partial(self.call, "get_object", Key=key), file, start)

    def read_start(self, key: str, length: int) -> bytes:
        part = f"bytes=0-{length - 1}"
        with self._errors():
            found = self._unless(
                "InvalidRange", lambda: self.call("get_object", Key=key, Range=part)
            )
            return found["Body"].read() if found else b""

    def policy(self) -> Body | None:
        try:
            found = self._unless("NoSuchBucketPolicy", lambda: self.call("get_bucket_policy"))
        except StorageError as error:
            if error.code != "AccessDenied":
                raise
            raise CoreWeaveError(
                f"The policy of {self.args.name} may not be read, and writing one blind would drop "
                "its statements. Put the two that `kimi-serving render` prints into your copy of "
                "it and apply that with `aws s3api put-bucket-policy`, or set "
                "`coreweave.managePolicy: false`."
            ) from None
        return json.loads(found["Policy"]) if found else None

    def create(self) -> None:
        """Unless it exists."""
        if self.exists():
            return
        zone = {"LocationConstraint": self.args.zone}
        self._unless(
            "BucketAlreadyOwnedByYou",
            lambda: self.call("create_bucket", CreateBucketConfiguration=zone),
        )
        for _ in polls(NEW_BUCKET_SECONDS):
            with contextlib.suppress(StorageError):
                if self.exists():
                    return
        raise CoreWeaveError(f"The new bucket {self.args.name} does not answer. Run this again.")

    def grant_access(self) -> None:
        present = self.policy()
        if not grants_access(self.args, present):
            self.call("put_bucket_policy", Policy=json.dumps(merged_policy(self.args, present)))

    def _pages(self, operation: str, field: str, prefix: str) -> list[Body]:
        pages = self._s3.get_paginator(operation).paginate(Bucket=self.args.name, Prefix=prefix)
        return self._patiently(lambda: [item for page in pages for item in page.get(field, [])])

    def _patiently(self, call: Callable[[], T]) -> T:
        """New keys and a new policy take a moment to count, so a denial is tried again."""
        for _ in polls(self._denial_seconds):
            try:
                with self._errors():
                    return call()
            except StorageError as error:
                if not error.is_denial:
                    raise
        with self._errors():
            return call()

    def _unless(self, code: str, call: Callable[[], T]) -> T | None:
        try:
            return call()
        except StorageError as error:
            if error.code != code:
                raise
            return None

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            raise StorageError(self.args.name, error) from None
