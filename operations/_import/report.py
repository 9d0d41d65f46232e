"""What an import could not carry over, in words."""

from collections.abc import Iterator

from ...kube._objects import KubeObject, dig, name_of, values_under

_INSTEAD = {
    "Service": "it does not lead to the new pods. The stack makes its own, under its `name`.",
    "Secret": "a Secret is never read or written. Keep it on the cluster.",
    "Job": "the stack downloads and verifies the weights itself.",
    "ComputeDomain": "the stack makes its own where NVLink spans a worker's nodes.",
    **dict.fromkeys(("Ingress", "HTTPRoute", "Gateway"), "set `expose`."),
    **dict.fromkeys(("HorizontalPodAutoscaler", "ScaledObject"), "set `autoscaling` on the role."),
    **dict.fromkeys(("PodMonitor", "ServiceMonitor"), "set `monitoring`."),
    "NetworkPolicy": "it may not cover the new pods. Set `networkPolicy`.",
}
_NAMED_BY_PODS = ("ConfigMap", "PersistentVolumeClaim", "ServiceAccount")
_BOOKKEEPING = ("kubectl.kubernetes.io/", "deployment.kubernetes.io/", "kimi-serving/")


def other_objects(
    objects: list[KubeObject], item: KubeObject, rendered: list[KubeObject]
) -> Iterator[str]:
    """`rendered` are the new stack's objects, which may still name some of them."""
    named = [
        name for key in ("name", "claimName", "secretName") for name in values_under(rendered, key)
    ]
    was_named = [name for key in ("name", "claimName") for name in values_under(item["spec"], key)]
    for other in objects:
        kind, name = other["kind"], name_of(other)
        if other is item or dig(other, "metadata", "ownerReferences"):
            continue
        channel = dig(other, "spec", "channel", "resourceClaimTemplate", "name")
        is_claimed = channel and channel in values_under(rendered, "resourceClaimTemplateName")
        if (kind in _NAMED_BY_PODS and name in named) or (is_claimed and name not in named):
            why = "the pods still use it, and the stack does not create it. Keep it on the cluster."
        elif kind == "ConfigMap" and name in was_named:
            why = "the values that the pods used are in the recipe."
        elif kind == "PersistentVolumeClaim" and name in was_named:
            why = "the stack makes its own."
        else:
            why = _INSTEAD.get(kind, "it is not part of the stack.")
        yield f"{kind} {name}: {why}"


def own_metadata(item: KubeObject, ours: KubeObject) -> Iterator[str]:
    for kind in ("labels", "annotations"):
        theirs, kept = (dig(each, "metadata", kind, default={}) for each in (item, ours))
        names = theirs if isinstance(theirs, dict) else {}
        lost = [n for n in names if kept.get(n) != theirs[n] and not n.startswith(_BOOKKEEPING)]
        if lost:
            yield f"metadata.{kind} {', '.join(lost)}: the stack sets its own objects' {kind}."
