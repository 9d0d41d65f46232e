"""Real etcd, API server, controller manager and scheduler."""

import base64
import datetime
import ipaddress
import secrets
import subprocess
from pathlib import Path

import tenacity
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ..inputs._yaml import to_yaml
from ..kube._client import Client, ClusterError
from ._errors import RehearsalError
from ._folder import ClusterFolder
from ._processes import free_port, spawn
from ._toolchain.packages import CONTROL_PLANE

CONTEXT = "kimi-serving-rehearsal"
_START_SECONDS = 120
# Sockets in the cluster's private folder: etcd has no other guard. It wants a port in the name.
_ETCD = "unix://etcd:2379"
_ETCD_PEER = "unix://etcd-peer:2380"
# No node lifecycle, since nodes send no heartbeat; no endpoints, which refuse loopback pods.
_CONTROLLERS = (
    "clusterrole-aggregation",
    "deployment",
    "disruption",
    "garbage-collector",
    "horizontal-pod-autoscaler",
    "job",
    "namespace",
    "persistentvolume-binder",
    "persistentvolume-protection",
    "persistentvolumeclaim-protection",
    "pod-garbage-collector",
    "replicaset",
    "resourceclaim",
    "resourcequota",
    "serviceaccount",
    "ttl-after-finished",
)


class ControlPlane:
    def __init__(self, folder: ClusterFolder, service_range: str) -> None:
        self._folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self.certificate, self.key = folder.root / "tls.crt", folder.root / "tls.key"
        write_certificate(self.certificate, self.key)
        port = free_port()
        self._write_credentials(port)
        follower = [f"--kubeconfig={folder.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
        self._flags = {
            "etcd": [
                "--data-dir=etcd-data",
                f"--listen-client-urls={_ETCD}",
                f"--advertise-client-urls={_ETCD}",
                f"--listen-peer-urls={_ETCD_PEER}",
                f"--initial-advertise-peer-urls={_ETCD_PEER}",
                f"--initial-cluster=default={_ETCD_PEER}",
                "--unsafe-no-fsync",
            ],
            "kube-apiserver": [
                f"--etcd-servers={_ETCD}",
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                f"--secure-port={port}",
                f"--tls-cert-file={self.certificate}",
                f"--tls-private-key-file={self.key}",
                f"--kubelet-client-certificate={self.certificate}",
                f"--kubelet-client-key={self.key}",
                "--kubelet-preferred-address-types=InternalIP",
                f"--service-account-key-file={self.key}",
                f"--service-account-signing-key-file={self.key}",
                "--service-account-issuer=https://kubernetes.default.svc",
                f"--service-cluster-ip-range={service_range}",
                "--token-auth-file=tokens.csv",
                "--anonymous-auth=false",
                "--authorization-mode=RBAC",
                "--endpoint-reconciler-type=none",
                "--allow-privileged",
            ],
            "kube-controller-manager": [
                *follower,
                "--kube-api-qps=200",
                "--kube-api-burst=400",
                "--horizontal-pod-autoscaler-sync-period=2s",
                "--controllers=" + ",".join(f"{name}-controller" for name in _CONTROLLERS),
            ],
            "kube-scheduler": follower,
        }

    def start(self) -> Client:
        self._spawn("etcd")
        self._spawn("kube-apiserver")
        client = Client(str(self._folder.kubeconfig))
        self._wait_until_ready(client)
        self._spawn("kube-controller-manager")
        self._spawn("kube-scheduler")
        return client

    def restart_dead(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                self._spawn(name)

    def _spawn(self, name: str) -> None:
        command = [CONTROL_PLANE.program(name), *self._flags[name]]
        log = self._folder.part("logs") / f"{name}.log"
        env = {"ETCD_UNSUPPORTED_ARCH": "arm64"} if name == "etcd" else {}
        self._running[name] = spawn(command, log, env, self._folder.root)

    def _wait_until_ready(self, client: Client) -> None:
        def dead() -> list[str]:
            return [name for name, child in self._running.items() if child.poll() is not None]

        try:
            tenacity.Retrying(
                retry=tenacity.retry_if_exception(lambda _: not dead()),
                wait=tenacity.wait_fixed(0.2),
                stop=tenacity.stop_after_delay(_START_SECONDS),
                reraise=True,
            )(client.send, "GET", "/readyz")
        except ClusterError as error:
            log = self._folder.part("logs") / f"{(dead() or ['kube-apiserver'])[0]}.log"
            raise RehearsalError(f"{error}\n{log}:\n{log.read_text()[-1500:]}") from None

    def _write_credentials(self, port: int) -> None:
        token = secrets.token_urlsafe(32)
        (self._folder.root / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        cluster = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority-data": base64.b64encode(self.certificate.read_bytes()).decode(),
        }
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": CONTEXT, "user": {"token": token}}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
        }
        self._folder.kubeconfig.touch(0o600)
        self._folder.kubeconfig.write_text(to_yaml(kubeconfig))


def write_certificate(certificate_file: Path, key_file: Path, host: str = "localhost") -> None:
    """A self-signed certificate for `host` and 127.0.0.1, good for servers and clients."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "kimi-serving rehearsal")])
    now = datetime.datetime.now(datetime.UTC)
    names = [x509.DNSName(host), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    certificate_file.write_bytes(certificate.public_bytes(pem))
    key_file.write_bytes(
        key.private_bytes(
            pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
    )
