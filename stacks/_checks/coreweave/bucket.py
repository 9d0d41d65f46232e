"""Checks the bucket's files and its policy."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ....components._base.check import check
from ....components._platforms.coreweave.access import CoreWeaveError
from ....components._platforms.coreweave.bucket_diff import BucketDiff, diff_bucket
from ....components._platforms.coreweave.own_weights import SourceError
from ....components._platforms.coreweave.policy import (
    grants_access,
    opens_to_organization,
    replaced_statements,
)
from ....components._platforms.coreweave.staging import open_hub
from ....components._platforms.coreweave.storage import Bucket
from ....components._scripts.job_io import Fatal
from ....components._scripts.weights.files import SourceChanged
from ....components._scripts.weights.web import Unavailable
from ....inputs._problems import Problem, warning
from ..._plan.coreweave.plan import CoreWeavePlan
from ..._plan.loading import unused_hub_keys


@dataclass
class BucketState:
    """What the two checks learn on the way, for the summary."""

    plan: CoreWeavePlan
    diff: BucketDiff | None = None
    summary: list[str] = field(default_factory=list)

    def open(self) -> Bucket:
        return Bucket(self.plan.staging.bucket, attempts=3)


@check("bucket", "bucket")
def _files(state: BucketState) -> Iterator[Problem]:
    """No access to the bucket; missing or conflicting files."""
    staging, secret = state.plan.staging, state.plan.stack.settings.hf_token
    token = secret.value if secret and isinstance(secret.value, str) else None
    yield from unused_hub_keys(state.plan.recipe)
    try:
        hub = open_hub(staging, token, patience_seconds=10)
        state.diff = diff_bucket(staging, state.open(), hub)
    except SourceChanged as error:
        yield warning("weights.source", f"{error} changed as it was read. Is the upload finished?")
    except SourceError as error:
        is_draft = error.uri != staging.served.source
        yield Problem("weights.draftSource" if is_draft else "weights.source", str(error))
    except CoreWeaveError as error:
        yield Problem("coreweave.bucket", str(error))
    except Fatal as error:
        # `kimi-serving check` cannot decrypt the stack's token, so a refusal proves nothing.
        unsure = isinstance(error, Unavailable) or (secret and not token)
        advice = f"{error} If the bucket has the weights already, set `coreweave.upload: false`."
        yield Problem("weights", advice, "warning" if unsure else "error")


@check("bucket-policy", "bucket")
def _policy(state: BucketState) -> Iterator[Problem]:
    """Warns of statements that would be replaced."""
    args = state.plan.staging.bucket
    if not args.manage_policy:
        return
    try:
        bucket = state.open()
        present = bucket.policy() if bucket.exists() else None
        if grants_access(args, present):
            return
    except CoreWeaveError as error:
        yield Problem("coreweave.bucket", str(error))
        return
    everyone = f", and organization {args.org_id} may do anything in it"
    state.summary.append(
        f"Bucket policy: inference may read {args.name}"
        f"{everyone if opens_to_organization(present) else ''}. Other statements are kept."
    )
    if replaced := replaced_statements(args, present):
        yield warning(
            "coreweave.managePolicy",
            f"the policy's {' and '.join(replaced)} will be replaced by what `kimi-serving render` "
            "prints. To keep yours, set this key to false.",
        )
