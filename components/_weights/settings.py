"""The `weights` key of stack config."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from ...inputs._key_facts import NotInArgs, NotOn, OnCoreWeave
from ...inputs._model import Invalid, Model
from ...inputs._quantities import Size
from ...inputs._values import AnyCase, Image, ObjectName, Repository, Revision, Text, Url, matching
from .._scripts.weights import layout
from .._scripts.weights.files import is_safe_name

_FOR_PODS = NotOn(
    "coreweave", "no pod reads the bucket: this machine does, with its AWS credentials"
)
_VIRTUAL_HOSTS_ONLY = ("cwobject.com", "cwlota.com")


def _certificates(text: str) -> str:
    """Only the certificates, so that a key in the same file reaches no pod spec."""
    found = re.findall(
        r"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----", text
    )
    if not found:
        raise ValueError("holds no certificate. Give the PEM text, and not a file's name.")
    return "\n".join(found) + "\n"


def _source(typed: str) -> str:
    """In one spelling, since the revision's name on the volume is made from it."""
    text = typed.strip()
    accepted = "Give s3://bucket/prefix, or a folder on the cache's volume such as /models/tuned."
    scheme, has_scheme, rest = text.partition("://")
    if has_scheme and scheme.lower() != "s3":
        raise ValueError(
            f"got a {scheme[:20]}:// address. {accepted} Another store's address goes in "
            "`weights.s3.endpoint`, and a hub repository in `weights.repo`."
        )
    bucket, _, path = rest.partition("/") if has_scheme else ("", "", text.removeprefix("./"))
    path = path.strip("/")
    is_bucket_name = re.fullmatch(r"[A-Za-z0-9][-\w.]{1,253}[A-Za-z0-9]", bucket, re.ASCII)
    is_path = not path or (is_safe_name(path) and not re.search(r"[$*?<>]|^~", path))
    if not text or not is_path or (has_scheme and not is_bucket_name):
        raise ValueError(f"got {text[:80]!r}. {accepted}")
    if not has_scheme and path.partition("/")[0] == layout.ROOT.name:
        raise ValueError(f"{layout.ROOT}/ is the cache's own. Name a folder beside it.")
    return f"s3://{bucket}/{path}".rstrip("/") if has_scheme else f"/{path}"


def is_bucket(source: str | None) -> bool:
    return bool(source and source.startswith("s3://"))


Pem = Annotated[str, Field(max_length=65536), AfterValidator(_certificates)]
Parallelism = Annotated[int, Field(ge=1, le=64)]
SourceUri = Annotated[Text, AfterValidator(_source)]
BucketRegion = Annotated[Text, matching(r"[A-Za-z0-9][-\w.]{0,62}", "a region such as us-east-1")]


class S3Settings(Model):
    endpoint: Url | None = Field(default=None, description="By default, Amazon S3.")
    region: BucketRegion | None = Field(default=None, description="The bucket's region.")
    credentials_secret: Annotated[ObjectName | None, _FOR_PODS] = Field(
        default=None,
        description="A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. By default, the "
        "pod's identity.",
    )
    addressing: Annotated[Literal["path", "virtual"], AnyCase] | None = Field(
        default=None, description="By default virtual on Amazon and CoreWeave, and else path."
    )
    image: Annotated[Image, _FOR_PODS] = Field(
        default="docker.io/rclone/rclone:1.73.3", description="rclone, which lists and signs."
    )

    @property
    def addressing_style(self) -> Literal["path", "virtual"]:
        host = urlsplit(self.endpoint or "").hostname
        return self.addressing or (
            "path" if host and host not in _VIRTUAL_HOSTS_ONLY else "virtual"
        )


class WeightsSettings(Model):
    repo: Annotated[Repository | None, OnCoreWeave()] = Field(
        default=None, description="By default, the recipe's checkpoint."
    )
    revision: Annotated[Revision | None, OnCoreWeave()] = Field(
        default=None,
        description="Resolved once; it never moves by itself. With `source`, a name of your own.",
    )
    draft_revision: Annotated[Revision | None, OnCoreWeave()] = Field(
        default=None, description="The same, for the draft model."
    )
    source: Annotated[SourceUri | None, OnCoreWeave()] = Field(
        default=None, description="s3://bucket/prefix, or a folder on the cache's volume."
    )
    draft_source: Annotated[SourceUri | None, OnCoreWeave()] = Field(
        default=None, description="The same, for the draft model."
    )
    s3: Annotated[S3Settings, OnCoreWeave()] = Field(
        default=S3Settings(), description="How a bucket is reached."
    )
    size: Annotated[Size | None, OnCoreWeave()] = Field(
        default=None, description="The checkpoint's size. By default, that of the recipe's."
    )
    mirror: Annotated[Url | None, OnCoreWeave()] = Field(
        default=None, description="A hub address to use in place of the public one."
    )
    token_secret: Annotated[ObjectName | None, NotOn("coreweave", instead="Use `hfToken`.")] = (
        Field(default=None, description="A Secret with the key HF_TOKEN.")
    )
    proxy: Annotated[
        Url | None, NotOn("coreweave", instead="Export HTTPS_PROXY on the machine that uploads.")
    ] = Field(default=None, description="An HTTP proxy for the download.")
    ca: Annotated[Pem | None, OnCoreWeave()] = Field(
        default=None, description="PEM certificates for the download to trust."
    )
    parallelism: Annotated[Parallelism | None, OnCoreWeave()] = Field(
        default=None, description="Download pods: by default 4, and 1 on a ReadWriteOnce claim."
    )
    pre_pull: Annotated[bool, NotInArgs(value=True)] = Field(
        default=True, description="Pull the engine's images during the download."
    )
    loader: Annotated[Literal["default", "parallel"], AnyCase] = Field(
        default="default", description="parallel turns on the engine's own fast reader."
    )
    check_at_start: bool = Field(
        default=True, description="No pod starts on a file that is missing or has changed."
    )

    @model_validator(mode="after")
    def _s3_is_used(self) -> Self:
        if self.s3.model_fields_set and not any(map(is_bucket, (self.source, self.draft_source))):
            raise Invalid("s3", "no bucket is read. Set `weights.source: s3://...`, or remove it.")
        return self
