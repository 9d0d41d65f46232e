"""States a change as clients will see it: another address, model id, key or network."""

import base64
from collections.abc import Iterator

from ....components._scripts.proxy.api_keys import split_keys
from ....inputs._problems import listed
from ....kube._client import SECRET, ClusterError
from ....kube._objects import dig
from ..._plan.base import Outputs
from ..._plan.kubernetes.applied import ANY_HOST, client_terms, key_names
from ..._plan.kubernetes.endpoint import known_keys
from ..._plan.kubernetes.plan import KubernetesPlan
from .cluster_state import ClusterState
from .drift import last_applied


def client_changes(cluster: ClusterState) -> list[str]:
    applied = last_applied(cluster)
    before = applied.clients if applied else cluster.previous
    return [*term_changes(cluster.context.plan, before), *_revoked(cluster, before)]


def term_changes(plan: KubernetesPlan, before: Outputs) -> Iterator[str]:
    """`before` is what the last update noted, or else its outputs."""
    after = client_terms(plan)
    if plan.endpoint.url is None and not str(before.get("endpoint")).endswith(".svc:8000/v1"):
        # The outputs have the address itself, which the plan does not know.
        after["endpoint"] = after["endpoint"] if "namespaces" in before else ""
    changed = {
        k: (before[k], v) for k, v in after.items() if v and before.get(k) not in (None, "", v)
    }
    if "endpoint" in changed:
        old, new = changed["endpoint"]
        args = plan.endpoint
        kept = old in (args.internal_url, args.url_of(args.proxy_name))
        is_closed = old == args.internal_url and args.is_guarded and args.active_policy
        fate = "stays open inside the cluster" if kept and not is_closed else "stops answering"
        yield f"the address becomes {new}; {old} {fate}"
    if "servedModel" in changed:
        old, new = changed["servedModel"]
        yield f"the model id becomes {new}; requests for {old} get 404"
    if "auth" in changed:
        yield "no key is checked any more" if after["auth"] == "none" else _needs_key(plan)
    if "canary" in changed:
        old, new = changed["canary"]
        yield f"the canary's share of the requests becomes {new}, from {old}"
    if "namespaces" in changed:
        old, new = changed["namespaces"]
        yield f"the namespaces that may connect become {new}, from {old}"
    # The outputs say nothing of it, and a note that lacks it was written with no filter.
    if "namespaces" in before and (old := before.get("media", ANY_HOST)) != after["media"]:
        yield f"a request's media URLs may name {after['media']}, where they could name {old}"


def _needs_key(plan: KubernetesPlan) -> str:
    if plan.endpoint.key_secret:
        return "requests without a key get 401"
    return "requests need your gateway's credentials"


def _revoked(cluster: ClusterState, before: Outputs) -> Iterator[str]:
    """Only Pulumi has the new keys decrypted. Without them, their names are compared."""
    plan = cluster.context.plan
    stored = split_keys(stored_keys(cluster))
    if wanted := {key for _, key in known_keys(plan.stack.settings.api_keys)}:
        gone = {name for name, key in stored if key not in wanted}
    else:
        had = {name for name, _ in stored} or set(str(before.get("keys", "")).split(", ")) - {""}
        gone = had - set(key_names(plan)) if key_names(plan) else set()
    if gone:
        yield f"requests with the removed key{'s' * (len(gone) > 1)} {listed(sorted(gone))} get 401"


def stored_keys(cluster: ClusterState) -> str:
    """The text of the proxy's Secret. Empty without the right to read it."""
    secret = cluster.context.plan.endpoint.key_secret
    try:
        stored = dig(cluster.get(SECRET, secret[0]), "data", secret[1]) if secret else None
    except ClusterError as error:
        if error.status != 403:
            raise
        return ""
    return base64.b64decode(stored or "").decode(errors="replace")
