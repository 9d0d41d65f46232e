"""Running the checks on a CoreWeave plan."""

from ...components._coreweave.access import CoreWeaveError
from ...components._coreweave.policy import grants_access, replaced_statements
from ...components._coreweave.staging import open_hub
from ...components._coreweave.storage import Bucket
from ...components._coreweave.survey import Survey, survey
from ...components._scripts.hub import HubUnavailable
from ...components._scripts.job_io import Fatal
from ...recipes._problems import Problem
from .._checks.typed_text import placeholder_problems, plain_token_problems, without_secrets
from .._explain import departures
from .._plan import Outputs, Review
from .checks import Facts, run_checks
from .cost import change_lines, gpus_line, weights_line
from .misfits import OFFLINE_CHECKS, ONLINE_CHECKS
from .plan import CoreWeavePlan

_PAUSE_UNCONFIRMED = (
    "CoreWeave does not document when a disabled deployment stops billing. Confirm it in the "
    "Cloud Console, or use `pulumi destroy`, which keeps the weights too."
)


def review_coreweave(plan: CoreWeavePlan, previous: Outputs, offline: bool) -> Review:
    target, bucket = plan.recipe.target, plan.staging.bucket
    review = Review(summary=[f"CoreWeave: organization {bucket.org_id}, zone {bucket.zone}"])
    settings = plan.stack.settings
    found_offline = [*placeholder_problems(settings), *plain_token_problems(settings)]
    if target.validation != "validated":
        note = f"{target} is {target.validation}. {target.validation_note}"
        found_offline.append(Problem("", note, "warning", "validation"))
    review.problems += [each for each in found_offline if each.check not in settings.checks.skip]
    review.not_run += [name for name in OFFLINE_CHECKS if name in settings.checks.skip]
    if plan.deployment.paused:
        review.problems.append(Problem("paused", _PAUSE_UNCONFIRMED, "warning"))
    facts = None if offline else _reach(plan, previous, review)
    found = None
    if facts:
        problems, not_run = run_checks(facts)
        review.not_run += not_run
        review.problems += problems
        found = _check_storage(plan, review)
    else:
        review.not_run += [name for name in ONLINE_CHECKS if offline or name != "reachable"]
    review.summary += [
        weights_line(plan, found),
        gpus_line(plan, previous, facts),
        *(change_lines(facts) if facts else ["Outage: not known without asking CoreWeave."]),
        *(f"Departs from the published recipe: {line}" for line in _departures(plan)),
    ]
    return review


def _departures(plan: CoreWeavePlan) -> list[str]:
    published, used = plan.recipe.common.options["engineVersion"], plan.deployment.engine_version
    version = [] if used == published else [f"engineVersion {published} -> {used}"]
    return [*version, *map(without_secrets, departures(plan.recipe))]


def _reach(plan: CoreWeavePlan, previous: Outputs, review: Review) -> Facts | None:
    try:
        return Facts.read(plan, previous)
    except CoreWeaveError as error:
        if "reachable" in plan.stack.settings.checks.skip:
            review.not_run.append("reachable")
        else:
            advice = f"{error} To preview without CoreWeave, set `cluster.offline: true`."
            review.problems.append(Problem("coreweave", advice, check="reachable"))
        return None


def _check_storage(plan: CoreWeavePlan, review: Review) -> Survey | None:
    skipped, found = plan.stack.settings.checks.skip, None
    for name, check in (("bucket", _survey), ("bucket-policy", _policy)):
        if name in skipped:
            review.not_run.append(name)
            continue
        try:
            found = check(plan, Bucket(plan.staging.bucket, attempts=3), review) or found
        except CoreWeaveError as error:
            if not any(problem.message == str(error) for problem in review.problems):
                review.problems.append(Problem("coreweave.bucket", str(error), check=name))
    return found


def _survey(plan: CoreWeavePlan, bucket: Bucket, review: Review) -> Survey | None:
    secret = plan.stack.settings.hf_token
    token = secret.value if secret and isinstance(secret.value, str) else None
    try:
        return survey(plan.staging, bucket, open_hub(plan.staging, token, patience_seconds=10))
    except Fatal as error:
        # `kimi-serving check` cannot decrypt the stack's token, so a refusal proves nothing.
        unsure = isinstance(error, HubUnavailable) or (secret and not token)
        advice = f"{error} If the bucket has the weights already, set `coreweave.upload: false`."
        review.problems.append(
            Problem("weights", advice, "warning" if unsure else "error", "bucket")
        )
        return None


def _policy(plan: CoreWeavePlan, bucket: Bucket, review: Review) -> None:
    args = bucket.args
    if not args.manage_policy:
        return
    present = bucket.policy() if bucket.exists() else None
    if grants_access(args, present):
        return
    review.summary.append(
        f"Bucket policy: inference may read {args.name}, and organization {args.org_id} may do "
        "anything in it. Other statements are kept."
    )
    if replaced := replaced_statements(args, present):
        advice = (
            f"the policy's {' and '.join(replaced)} will be replaced by what `kimi-serving render` "
            "prints. To keep yours, set this key to false."
        )
        review.problems.append(
            Problem("coreweave.managePolicy", advice, "warning", "bucket-policy")
        )
