"""A whole control plane with kubeadm's certificates, and CoreDNS."""

import contextlib
import json
import shutil

from kimi_serving.kube._client import Client, ClusterError
from kimi_serving.rehearsal._processes import spawn
from kimi_serving.rehearsal._toolchain.packages import CONTROL_PLANE
from tests.real.harness.layout import (
    FOLDER,
    HOST,
    LOGS,
    PUBLIC_DOMAIN,
    SERVICE_RANGE,
    TRAEFIK_ADDRESS,
)
from tests.real.harness.tools import COREDNS, run
from tests.support import eventually

_ETCD = "http://127.0.0.1:2379"
_FOLLOWER = ("--secure-port=0", "--leader-elect=false", f"--kubeconfig={FOLDER.kubeconfig}")
_API_SERVER = (
    f"--etcd-servers={_ETCD}",
    f"--advertise-address={HOST}",
    f"--service-cluster-ip-range={SERVICE_RANGE}",
    "--authorization-mode=RBAC",
    "--allow-privileged",
    "--client-ca-file=pki/ca.crt",
    "--tls-cert-file=pki/apiserver.crt",
    "--tls-private-key-file=pki/apiserver.key",
    "--kubelet-client-certificate=pki/apiserver-kubelet-client.crt",
    "--kubelet-client-key=pki/apiserver-kubelet-client.key",
    "--kubelet-preferred-address-types=InternalIP",
    "--service-account-key-file=pki/sa.pub",
    "--service-account-signing-key-file=pki/sa.key",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--proxy-client-cert-file=pki/front-proxy-client.crt",
    "--proxy-client-key-file=pki/front-proxy-client.key",
    "--requestheader-client-ca-file=pki/front-proxy-ca.crt",
    "--requestheader-username-headers=X-Remote-User",
    "--requestheader-group-headers=X-Remote-Group",
    "--requestheader-extra-headers-prefix=X-Remote-Extra-",
)
_CONTROLLERS = (
    "--root-ca-file=pki/ca.crt",
    "--service-account-private-key-file=pki/sa.key",
    "--flex-volume-plugin-dir=volume-plugins",
    "--horizontal-pod-autoscaler-sync-period=2s",
    "--pvclaimbinder-sync-period=1s",
)
# It forwards nothing, so no other name resolves.
_COREFILE = f"""
.:53 {{
    bind {HOST}
    template IN A {PUBLIC_DOMAIN} {{
        answer "{{{{ .Name }}}} 60 IN A {TRAEFIK_ADDRESS}"
    }}
    template ANY ANY {PUBLIC_DOMAIN}
    kubernetes cluster.local in-addr.arpa {{
        kubeconfig {FOLDER.kubeconfig}
    }}
}}
"""


def start_control_plane():
    """Returns a client."""
    _write_credentials()
    _start("etcd", "--data-dir=etcd", "--unsafe-no-fsync")
    _start("kube-apiserver", *_API_SERVER)
    client = Client(str(FOLDER.kubeconfig))

    def is_ready():
        with contextlib.suppress(ClusterError):
            return client.send("GET", "/readyz")

    eventually(is_ready, 120)
    client.apply(_kubelet_access())
    _start("kube-controller-manager", *_FOLLOWER, *_CONTROLLERS)
    _start("kube-scheduler", *_FOLLOWER)
    (FOLDER.root / "Corefile").write_text(_COREFILE)
    spawn([COREDNS.program("coredns")], LOGS / "coredns.log", {}, FOLDER.root)
    return client


def _start(name, *flags):
    spawn([CONTROL_PLANE.program(name), *flags], LOGS / f"{name}.log", {}, FOLDER.root)


def _write_credentials():
    kubeadm = CONTROL_PLANE.program("kubeadm")
    api = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    start = {
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": HOST},
        "nodeRegistration": {"name": "control-plane", "criSocket": "unix:///unused"},
    }
    cluster = {
        "kind": "ClusterConfiguration",
        # With none, it would look the latest up.
        "kubernetesVersion": run(kubeadm, "version", "--output=short").strip(),
        "certificatesDir": str(FOLDER.root / "pki"),
        "encryptionAlgorithm": "ECDSA-P256",
        "networking": {"serviceSubnet": SERVICE_RANGE},
    }
    config = FOLDER.root / "kubeadm.yaml"
    config.write_text("\n---\n".join(json.dumps(api | part) for part in (start, cluster)))
    phase, given = (kubeadm, "init", "phase"), f"--config={config}"
    run(*phase, "certs", "all", given)
    run(*phase, "kubeconfig", "super-admin", given, f"--kubeconfig-dir={FOLDER.root}")
    shutil.move(FOLDER.root / "super-admin.conf", FOLDER.kubeconfig)


def _kubelet_access():
    """For pods' logs."""
    rbac = "rbac.authorization.k8s.io"
    return {
        "apiVersion": f"{rbac}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "api-server-to-kubelet"},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "system:kubelet-api-admin"},
        "subjects": [{"apiGroup": rbac, "kind": "User", "name": "kube-apiserver-kubelet-client"}],
    }
