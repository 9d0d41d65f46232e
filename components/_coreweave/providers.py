"""Pulumi's view of a bucket, a gateway and a deployment.

State refers to these classes by module and name, so neither may change. They hold no data.
A diff asks CoreWeave where it can, so a plain `pulumi up` mends what was changed by hand.
"""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any, ClassVar

from pulumi.dynamic import CreateResult, DiffResult, ReadResult, ResourceProvider, UpdateResult

from .._platforms.coreweave import lifecycle
from .._platforms.coreweave.access import CoreWeaveError
from .._platforms.coreweave.api import Api
from .._platforms.coreweave.args import Body, BucketArgs
from .._platforms.coreweave.policy import grants_access
from .._platforms.coreweave.specs import DEPLOYMENT, GATEWAY, ResourceKind


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    """Pulumi prints the traceback of whatever a provider raises. This process is the provider's."""
    try:
        yield
    except CoreWeaveError as error:
        sys.tracebacklimit = 0
        raise error from None


def _whole(value: Any) -> Any:
    """Pulumi hands every number over as a float."""
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _own(props: Body) -> Body:
    return {key: _whole(value) for key, value in props.items() if not key.startswith("__")}


def _inputs(props: Body) -> Body:
    return {key: value for key, value in _own(props).items() if key != "changedAt"}


class _Provider(ResourceProvider):
    serialize_as_secret_always = False


class BucketProvider(_Provider):
    """Props: `bucket`, a `BucketArgs` as data, and `offline`. It deletes nothing."""

    @_plain_errors()
    def create(self, props: Body) -> CreateResult:
        from .._platforms.coreweave.storage import Bucket

        bucket = Bucket(BucketArgs.parse(props["bucket"]))
        bucket.create()
        if bucket.args.manage_policy:
            bucket.grant_access()
        return CreateResult(bucket.args.name, {**_own(props), "granted": True})

    def update(self, _id: str, _olds: Body, _news: Body) -> UpdateResult:
        return UpdateResult(self.create(_news).outs)

    def diff(self, _id: str, _olds: Body, _news: Body) -> DiffResult:
        if _news["bucket"]["name"] != _id:
            return DiffResult(changes=True, replaces=["bucket"])
        granted = _olds["granted"]
        if not _news.get("offline"):
            with contextlib.suppress(CoreWeaveError):
                granted = self._granted(_news, attempts=2)
        return DiffResult(changes=_olds["bucket"] != _news["bucket"] or not granted)

    @_plain_errors()
    def read(self, id_: str, props: Body) -> ReadResult:
        granted = self._granted(props, attempts=8)
        return ReadResult("" if granted is None else id_, {**_own(props), "granted": granted})

    def _granted(self, props: Body, attempts: int) -> bool | None:
        """None if the bucket is gone."""
        from .._platforms.coreweave.storage import Bucket

        bucket = Bucket(BucketArgs.parse(props["bucket"]), attempts=attempts)
        if not bucket.exists():
            return None
        return not bucket.args.manage_policy or grants_access(bucket.args, bucket.policy())


class _InferenceProvider(_Provider):
    """Props: `spec`, the request body; `owner`, which marks ids; `adopt`, an id; `offline`."""

    kind: ClassVar[ResourceKind]

    def manages(self, props: Body) -> bool:
        return True

    @_plain_errors()
    def create(self, props: Body) -> CreateResult:
        props = _own(props)
        if id_ := props.get("adopt"):
            return CreateResult(id_, self.update(id_, {}, props).outs)
        id_, was_there = lifecycle.create(Api(), self.kind, props["owner"], props["spec"])
        return CreateResult(id_, {**props, "changedAt": time.time() if was_there else 0})

    @_plain_errors()
    def update(self, _id: str, _olds: Body, _news: Body) -> UpdateResult:
        props = _own(_news)
        if self.manages(props):
            lifecycle.update(Api(), self.kind, _id, props["spec"])
        else:
            lifecycle.existing(Api(), self.kind, _id)
        # Even if nothing was sent: a killed update may have sent it just now.
        return UpdateResult({**props, "changedAt": time.time()})

    def diff(self, _id: str, _olds: Body, _news: Body) -> DiffResult:
        olds, news = _own(_olds), _own(_news)
        adopt, wanted, live = news.get("adopt"), news["spec"], olds["spec"]
        if not isinstance(wanted, dict):
            # Pulumi asks with an unknown spec whether this must go before its gateway does.
            replaces = [] if adopt else ["spec"]
            return DiffResult(changes=True, replaces=replaces, delete_before_replace=True)
        lost = False
        if not news.get("offline"):
            with contextlib.suppress(CoreWeaveError):
                item = Api(attempts=3).get(self.kind, _id)
                lost, live = lifecycle.is_lost(item), item["spec"] if item else live
        renamed = live["name"] != wanted["name"]
        if adopt not in (None, _id) or (not adopt and (lost or renamed)):
            return DiffResult(
                changes=True,
                replaces=["adopt" if adopt else "spec"],
                # Two deployments need twice the quota. Two gateways let a deployment move over.
                delete_before_replace=self.kind is DEPLOYMENT or not (renamed or adopt),
            )
        changed = {
            path
            for before in (olds["spec"], live)
            for path in self.kind.differences(before, wanted)
            if path != "name" and self.manages(news)
        }
        return DiffResult(changes=bool(changed) or olds.get("adopt") != adopt)

    @_plain_errors()
    def read(self, id_: str, props: Body) -> ReadResult:
        props = _own(props)
        if (item := Api().get(self.kind, id_)) is None:
            return ReadResult("", {})
        if self.manages(props):
            live = (
                {**item["spec"], "name": props["spec"]["name"]}
                if props.get("adopt")
                else item["spec"]
            )
            props["spec"] = self.kind.as_seen(props["spec"], live)
        return ReadResult(id_, props, _inputs(props))

    @_plain_errors()
    def delete(self, _id: str, _props: Body) -> None:
        if self.manages(_props):
            lifecycle.delete(Api(), self.kind, _id, _props["owner"])
        else:
            lifecycle.delete_strays(Api(), _id, _props["owner"])


class GatewayProvider(_InferenceProvider):
    kind = GATEWAY

    def manages(self, props: Body) -> bool:
        """Others may depend on an adopted gateway."""
        return not props.get("adopt")


class DeploymentProvider(_InferenceProvider):
    kind = DEPLOYMENT
