"""The user's own weights, in a bucket that this machine reads with boto3."""

import contextlib
import functools
import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from ..._scripts.weights.files import ModelFile
from ..._scripts.weights.source import is_wanted
from .access import CoreWeaveError, is_loopback, storage_url
from .args import StagingArgs
from .storage import read_object, s3_client


class SourceError(CoreWeaveError):
    """The source cannot be read, or does not hold a whole model."""

    def __init__(self, uri: str, message: str) -> None:
        super().__init__(message)
        self.uri = uri


class SourceBucket:
    """What `_scripts/weights/source.py` calls a `Source`. Safe to share between threads."""

    def __init__(self, args: StagingArgs, uri: str, attempts: int = 8) -> None:
        self.uri = uri
        self._name, _, prefix = uri.removeprefix("s3://").partition("/")
        self._prefix = prefix and f"{prefix}/"
        self._scratch = tempfile.TemporaryDirectory()
        with self._errors():
            self._s3 = self._client(args, attempts)

    def entries(self) -> list[ModelFile]:
        pages = self._s3.get_paginator("list_objects_v2")
        with self._errors():
            return sorted(
                (
                    ModelFile(path, item["Size"], version=item["ETag"])
                    for page in pages.paginate(Bucket=self._name, Prefix=self._prefix)
                    for item in page.get("Contents", [])
                    if (path := item["Key"].removeprefix(self._prefix))
                    and not path.endswith("/")
                    and is_wanted(path)
                ),
                key=lambda file: file.path,
            )

    def read(self, file: ModelFile, start: int) -> Iterator[bytes]:
        get = functools.partial(
            self._s3.get_object, Bucket=self._name, Key=self._prefix + file.path
        )
        with self._errors():
            yield from read_object(get, file, start)

    def _client(self, args: StagingArgs, attempts: int) -> Any:
        endpoint, connections = (args.s3.endpoint or "").rstrip("/"), args.parallelism + 2
        if endpoint == storage_url():
            return s3_client(args.bucket, connections, attempts)
        config = Config(
            s3={"addressing_style": args.s3.addressing_style},
            proxies={} if is_loopback(endpoint) else None,
            retries={"mode": "standard", "total_max_attempts": attempts},
            max_pool_connections=connections,
            response_checksum_validation="when_required",
        )
        return boto3.Session().client(
            "s3",
            endpoint_url=endpoint or None,
            region_name=args.s3.region,
            verify=self._trusting(args.ca) if args.ca else None,
            config=config,
        )

    def _trusting(self, ca: str) -> str:
        """boto3 takes a file, and then trusts nothing else."""
        system = ssl.get_default_verify_paths().cafile
        bundle = Path(self._scratch.name, "ca.pem")
        bundle.write_text((Path(system).read_text() if system else "") + f"\n{ca}")
        return str(bundle)

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            raise SourceError(
                self.uri,
                f"{self.uri} cannot be read: {error}\n  Next: check `weights.s3`, and this "
                "machine's AWS credentials. They need s3:ListBucket and s3:GetObject.",
            ) from None
