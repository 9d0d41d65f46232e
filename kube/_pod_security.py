"""The Pod Security Standards: which level a pod needs, and why."""

from collections.abc import Iterator

from ._objects import KubeObject, containers_of, dig

ENFORCE_LABEL = "pod-security.kubernetes.io/enforce"
LEVELS = ("restricted", "baseline", "privileged")

_BASELINE_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
    *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
_RESTRICTED_VOLUME_FIELDS = {
    *("name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"),
    *("persistentVolumeClaim", "projected", "secret"),
}


def needed_level(spec: KubeObject) -> tuple[str, list[str]]:
    """The strictest level that admits the pod, and what keeps it from the next one."""
    for level, reasons in (("privileged", _above_baseline), ("baseline", _above_restricted)):
        if found := list(dict.fromkeys(reasons(spec))):
            return level, found
    return "restricted", []


def _above_baseline(spec: KubeObject) -> Iterator[str]:
    yield from (key for key in ("hostNetwork", "hostPID", "hostIPC") if spec.get(key))
    yield from ("a hostPath volume" for item in spec.get("volumes", []) if "hostPath" in item)
    for owner in [spec, *containers_of(spec)]:
        context = owner.get("securityContext", {})
        if context.get("privileged"):
            yield "a privileged container"
        for name in dig(context, "capabilities", "add", default=[]):
            if name not in _BASELINE_CAPABILITIES:
                yield f"the capability {name}"
        for key in ("seccompProfile", "appArmorProfile"):
            if dig(context, key, "type") == "Unconfined":
                yield f"an unconfined {key}"
        yield from ("a host port" for port in owner.get("ports", []) if port.get("hostPort"))


def _above_restricted(spec: KubeObject) -> Iterator[str]:
    for volume in spec.get("volumes", []):
        yield from (f"a volume of type {key}" for key in set(volume) - _RESTRICTED_VOLUME_FIELDS)
    shared = spec.get("securityContext", {})
    for container in containers_of(spec):
        own = container.get("securityContext", {})
        context = shared | own
        as_root = not context.get("runAsNonRoot") or 0 in (
            shared.get("runAsUser"),
            own.get("runAsUser"),
        )
        if as_root and spec.get("hostUsers", True):
            yield "leave to run as root"
        if own.get("allowPrivilegeEscalation", True):
            yield "privilege escalation"
        added = set(dig(own, "capabilities", "add", default=[])) - {"NET_BIND_SERVICE"}
        if added or "ALL" not in dig(own, "capabilities", "drop", default=[]):
            yield "capabilities"
        if "seccompProfile" not in context:
            yield "no seccomp profile"
