"""The kvd sidecar and its L3 claim."""

from ....inputs._quantities import canonical_quantity, quantity
from ....kube._objects import KubeObject
from ....recipes._roles import RoleName
from ..._base.names import metadata
from ..._base.pod_parts import env_list, flag_words
from .args import InferaArgs, Kvd

SOCKET = "/kvd/kvd.sock"
_HEADROOM = quantity("8Gi")


def l3_claim(args: InferaArgs, kvd: Kvd, role: RoleName) -> KubeObject:
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": metadata(_claim_name(args, role), args.namespace, args.name),
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": kvd.size}},
            **({"storageClassName": kvd.storage_class} if kvd.storage_class else {}),
        },
    }


def _claim_name(args: InferaArgs, role: RoleName) -> str:
    return f"{args.name}-kvd-{role}"


def sidecar_patch(
    args: InferaArgs, kvd: Kvd, name: RoleName, launcher: str, overlay: KubeObject
) -> KubeObject:
    role = args.roles[name]
    flags = {
        "socket": SOCKET,
        "max-bytes": int(quantity(kvd.memory)),
        "long-path": "/l3/long",
        "long-bytes": int(quantity(kvd.size)) // 2,
    }
    # AMD's documents disagree on whether the arena counts once or twice against the limit.
    kibibytes = -(-int(2 * quantity(kvd.memory) + _HEADROOM) // 1024)
    needs = {"cpu": "4", "memory": canonical_quantity(f"{kibibytes}Ki")}
    socket = {"name": "kvd-sock", "mountPath": "/kvd"}
    sidecar = {
        "name": "kvd",
        "image": role.image,
        "imagePullPolicy": "IfNotPresent",
        "command": [launcher, "python3", "-m", "infera.kvd", *flag_words(flags)],
        "env": env_list({"INFERA_REQUIRE_NATIVE": "hipfile"}),
        "securityContext": {"capabilities": {"add": ["IPC_LOCK"]}},
        "resources": {"requests": needs, "limits": needs},
        "volumeMounts": [overlay, socket, {"name": "kvd-l3", "mountPath": "/l3"}],
    }
    return {
        "containers": [{"name": "main", "volumeMounts": [socket]}, sidecar],
        "volumes": [
            {"name": "kvd-sock", "emptyDir": {}},
            {"name": "kvd-l3", "persistentVolumeClaim": {"claimName": _claim_name(args, name)}},
        ],
    }
