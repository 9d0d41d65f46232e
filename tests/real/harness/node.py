"""A real kubelet, containerd and kube-proxy, in a virtual machine inside the sandbox.

A kubelet changes the kernel that it runs on, so each has a kernel of its own.
"""

import json
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

from kimi_serving.kube._client import NODE
from kimi_serving.kube._objects import is_true
from kimi_serving.recipes import Catalogue
from kimi_serving.rehearsal._processes import spawn
from kimi_serving.rehearsal._toolchain.packages import CONTROL_PLANE
from tests.real.harness import debian
from tests.real.harness.images import PAUSE, REGISTRIES
from tests.real.harness.layout import (
    FOLDER,
    HOST,
    LOGS,
    MAIN_NODE,
    NODES,
    POD_RANGE,
    REGISTRY_PORT,
    SERVICE_RANGE,
    TOOLS,
    VOLUMES,
)
from tests.real.harness.tools import run
from tests.support import eventually

_KERNEL_ARGUMENTS = (
    "root=/dev/vda rw init=/init console=ttyS0 panic=-1 net.ifnames=0 fsck.mode=skip "
    "mitigations=off init_on_alloc=0 apparmor=0 no_timer_check loglevel=5 norandmaps "
    "rcupdate.rcu_expedited=1"
)
_CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{PAUSE}"
  cni.bin_dir = "/usr/lib/cni"
  registry.config_path = "/etc/containerd/hosts"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  base_runtime_spec = "/etc/containerd/spec.json"
"""


def add_network():
    """The bridge that joins the nodes. Nothing leads off it."""
    _ip("link add lan type bridge")
    _ip(f"address add {HOST}/24 dev lan")
    _ip("link set lan up")
    for node in NODES:
        _ip(f"route add {node.pod_range} via {node.address}")
    _ip(f"route add {SERVICE_RANGE} via {MAIN_NODE.address}")


def start_nodes(client, nodes):
    """Returns once they are Ready, with their GPUs."""
    processes = {node: _boot(node) for node in nodes}
    for has_gpus in [_add_gpus(client, node, process) for node, process in processes.items()]:
        eventually(has_gpus, 120)


def _boot(node):
    folder, logs = FOLDER.part(node.name), LOGS / node.name
    logs.mkdir()
    VOLUMES.mkdir(exist_ok=True)
    for path, content in _files(node).items():
        file = folder / "files" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
    env = {
        "NAME": node.name,
        "ADDRESS": node.address,
        "TOOLS": str(TOOLS),
        # A tainted node runs only workers. Its kube-proxy would take the processor as they stop.
        "CALLS_SERVICES": "" if node.is_tainted else "yes",
        "KUBERNETES": str(CONTROL_PLANE.prefix() / "bin"),
    }
    (folder / "env").write_text("".join(f"{k}={shlex.quote(v)}\n" for k, v in env.items()))
    (folder / "network").write_text("\n".join(_network(node)) + "\n")
    shutil.copy(Path(__file__).with_name("node.sh"), folder)
    _ip(f"tuntap add {node.name} mode tap")
    _ip(f"link set {node.name} master lan up")

    shared = {"node": folder, "logs": logs, "volumes": VOLUMES, "tools": f"{TOOLS},readonly=on"}
    # QEMU keeps what the node writes to its disk in TMPDIR.
    own = {"QEMU_MODULE_DIR": f"{debian.root()}/usr/lib/x86_64-linux-gnu/qemu"}
    own["TMPDIR"] = str(FOLDER.root)
    process = spawn(list(map(str, _qemu(node, shared))), logs / "console.log", own)
    FOLDER.write(node.name, process.pid)
    return process


def _qemu(node, shared):
    root = debian.root()
    yield from debian.command("usr/bin/qemu-system-x86_64")
    yield from ("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none")
    yield from ("-L", root / "usr/share/qemu", "-L", root / "usr/share/seabios")
    # Emulated, since CI machines seldom offer KVM. A newer processor's instructions emulate slowly.
    yield from ("-machine", "q35", "-accel", "tcg", "-cpu", "Westmere", "-serial", "stdio")
    yield from ("-smp", node.cores, "-m", node.memory, "-append", f"{_KERNEL_ARGUMENTS} {_clock()}")
    yield from ("-kernel", root / "vmlinuz", "-initrd", root / "initrd.img")
    yield from ("-drive", f"file={debian.disk()},format=raw,if=virtio,snapshot=on")
    yield from ("-netdev", f"tap,id=lan,ifname={node.name},script=no,downscript=no")
    yield from ("-device", f"virtio-net-pci,netdev=lan,mac=52:54:00:00:00:0{node.number},romfile=")
    yield from ("-device", "virtio-rng-pci")
    for tag, path in shared.items():
        yield from ("-virtfs", f"local,mount_tag={tag},security_model=passthrough,path={path}")


def _clock():
    """An emulated kernel measures its clock's rate wrongly, so it is told the machine's.

    Where that is wrong too, the kernel notices and takes a slower clock.
    """
    megahertz = re.findall(r"cpu MHz\s*: (.+)", Path("/proc/cpuinfo").read_text())[0]
    return f"tsc_early_khz={float(megahertz) * 1000:.0f}"


def _add_gpus(client, node, process):
    """Once the node is Ready. They are only a number, which the scheduler and kubelet count."""

    def is_ready():
        assert process.poll() is None, f"{node.name} has stopped: read {LOGS / node.name}"
        return is_true(client.get(NODE, node.name) or {}, "Ready")

    eventually(is_ready, 600)
    gpu = Catalogue.load().gpus[node.gpu]
    count = {gpu.resource: str(node.gpu_count)}
    client.patch(NODE, node.name, None, {"status": {"capacity": count}}, "/status")
    client.patch(NODE, node.name, None, {"metadata": {"labels": gpu.labels}})
    return lambda: gpu.resource in client.get(NODE, node.name)["status"]["allocatable"]


def cut_power(node_name):
    """Ends the node and all its pods at once, with no word to the cluster."""
    if pid := FOLDER.read(node_name):
        FOLDER.write(node_name, None)
        os.kill(pid, signal.SIGKILL)


def _ip(words):
    run("ip", *words.split())


def _network(node):
    yield from ("link set lo up", "link set eth0 up", f"address add {node.address}/24 dev eth0")
    yield f"route add {SERVICE_RANGE} dev eth0"
    for other in set(NODES) - {node}:
        yield f"route add {other.pod_range} via {other.address}"


def _files(node):
    bridge = {
        "type": "bridge",
        "bridge": "pods",
        "isDefaultGateway": True,
        "hairpinMode": True,
        "ipam": {"type": "host-local", "subnet": node.pod_range},
    }
    registry = f'server = "http://{HOST}:{REGISTRY_PORT}"\n[host]\n'
    return {
        "etc/resolv.conf": f"nameserver {HOST}\n",
        "etc/hosts": f"127.0.0.1 localhost\n{node.address} {node.name}\n",
        "etc/cni/net.d/pods.conflist": {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]},
        "etc/containerd/config.toml": _CONTAINERD,
        "etc/containerd/spec.json": _container_spec(),
        **{f"etc/containerd/hosts/{host}/hosts.toml": registry for host in REGISTRIES},
        "etc/kubernetes/kubeconfig": FOLDER.kubeconfig.read_text(),
        "etc/kubernetes/ca.crt": (FOLDER.root / "pki" / "ca.crt").read_text(),
        "etc/kubernetes/kubelet.json": _kubelet(node),
        "etc/kubernetes/kube-proxy.json": {
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
            "kind": "KubeProxyConfiguration",
            "clientConnection": {"kubeconfig": "/etc/kubernetes/kubeconfig"},
            "clusterCIDR": POD_RANGE,
        },
    }


def _container_spec():
    """containerd's default, and the node's programs, so that an image is only a few links."""
    spec = json.loads(run(*debian.command("usr/bin/ctr"), "oci", "spec"))
    del spec["process"]["rlimits"]
    for path in ("/usr", str(TOOLS)):
        place = {"destination": path, "source": path}
        spec["mounts"].append({**place, "type": "bind", "options": ["rbind", "ro"]})
    return spec


def _kubelet(node):
    taint = {"key": "nvidia.com/gpu", "value": "true", "effect": "NoSchedule"}
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": "/etc/kubernetes/ca.crt"}},
        "cgroupDriver": "cgroupfs",
        "clusterDNS": [HOST],
        "clusterDomain": "cluster.local",
        "registerWithTaints": [taint] if node.is_tainted else [],
        # A limit that suits a real core would starve a program on an emulated one.
        "cpuCFSQuota": False,
    }
