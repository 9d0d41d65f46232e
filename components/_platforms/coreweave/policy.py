"""The statements that a weights bucket needs, merged into the policy that it has."""

from .args import Body, BucketArgs

# CoreWeave's inference service. It is the same for every customer.
INFERENCE_PRINCIPAL = "arn:aws:iam::cw4637:coreweave/uvAGGQSxxXeeQBJzcGsD9"
_INFERENCE, _ORGANIZATION = "AllowInference", "AllowOrgUsers"


def merged_policy(bucket: BucketArgs, present: Body | None = None) -> Body:
    """Every other statement of `present` is kept, in its place."""
    ours = {statement["Sid"]: statement for statement in _wanted(bucket, present)}
    kept = [ours.pop(each.get("Sid"), each) for each in _listed(present)]
    return {"Version": "2012-10-17", **(present or {}), "Statement": [*kept, *ours.values()]}


def grants_access(bucket: BucketArgs, present: Body | None) -> bool:
    found = [_normal(statement) for statement in _listed(present)]
    return all(_normal(statement) in found for statement in _wanted(bucket, present))


def replaced_statements(bucket: BucketArgs, present: Body | None) -> list[str]:
    """The Sids of `present` that a merge would change."""
    ours = {statement["Sid"]: _normal(statement) for statement in _wanted(bucket, present)}
    return [
        each["Sid"]
        for each in _listed(present)
        if each.get("Sid") in ours and _normal(each) != ours[each["Sid"]]
    ]


def opens_to_organization(present: Body | None) -> bool:
    """Not where the bucket has a policy of its own, which says who in the organization may read."""
    sids = {each.get("Sid") for each in _listed(present)}
    return _ORGANIZATION in sids or sids <= {_INFERENCE}


def _wanted(bucket: BucketArgs, present: Body | None) -> list[Body]:
    inference, organization = _statements(bucket)
    return [inference, organization] if opens_to_organization(present) else [inference]


def _statements(bucket: BucketArgs) -> list[Body]:
    resources = [f"arn:aws:s3:::{bucket.name}", f"arn:aws:s3:::{bucket.name}/*"]
    return [
        {
            "Sid": _INFERENCE,
            "Effect": "Allow",
            "Principal": {"CW": [INFERENCE_PRINCIPAL]},
            "Action": ["s3:ListBucket", "s3:GetObject"],
            "Resource": list(resources),
        },
        {
            "Sid": _ORGANIZATION,
            "Effect": "Allow",
            "Principal": "*",
            # The vendor grants reads alone. A policy denies what it does not allow, to the owner
            # too, so that would end uploads.
            "Action": ["s3:*"],
            "Resource": list(resources),
            # Without it the bucket is public.
            "Condition": {"StringEquals": {"cw:PrincipalOrgID": [bucket.org_id]}},
        },
    ]


def _listed(policy: Body | None) -> list[Body]:
    statements = (policy or {}).get("Statement") or []
    return statements if isinstance(statements, list) else [statements]


def _normal(value: object) -> object:
    """A server may reorder a list, or write a list of one as that one."""
    if isinstance(value, dict):
        return {key: _normal(item) for key, item in value.items()}
    if isinstance(value, list):
        return value[0] if len(value) == 1 else sorted(value, key=str)
    return value
