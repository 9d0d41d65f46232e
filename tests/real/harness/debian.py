"""One Debian: it is every node's disk, and has the QEMU that boots it."""

import os
import shutil

from kimi_serving.components._base.names import digest
from kimi_serving.rehearsal._progress import step
from kimi_serving.rehearsal._toolchain.cache import cached
from tests.real.harness.tools import run

_PACKAGES = (
    *("linux-image-amd64", "initramfs-tools", "kmod", "mount", "e2fsprogs", "qemu-system-x86"),
    *("containerd", "runc", "containernetworking-plugins", "iptables", "conntrack", "iproute2"),
    *("python3", "libstdc++6", "busybox-static"),
)
# A node's first process. The rest of its start is in the folder that the harness shares.
_INIT = """#!/bin/sh
mount -t 9p node /mnt && exec bash /mnt/node.sh
"""
_INITRAMFS = {
    "conf.d/small": "MODULES=list\nCOMPRESS=gzip\nCOMPRESSLEVEL=1\n",
    "modules": "virtio_pci\nvirtio_blk\nvirtio_net\next4\n9pnet_virtio\n9p\n",
}
_LEFT_OUT = ("/usr/share/doc", "/usr/share/locale", "/lib/modules/*/kernel/drivers/gpu")


def prefix():
    return cached(f"debian-{digest([*_PACKAGES, _INIT, _INITRAMFS])}", _install)


def root():
    return prefix() / "root"


def disk():
    return prefix() / "disk.img"


def command(program, within=None):
    """Runs one of its programs on this machine, with its own libraries."""
    within = within or root()
    libraries = within / "usr" / "lib" / "x86_64-linux-gnu"
    return [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, within / program]


def _install(folder):
    root, ours = folder / "root", folder / "ours"
    for name, text in _INITRAMFS.items():
        file = ours / "etc" / "initramfs-tools" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    (ours / "init").write_text(_INIT)
    (ours / "init").chmod(0o755)
    with step("Installing the nodes' Debian, and QEMU"):
        run(
            # Its mounts and processes end with it, however it ends.
            *("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
            *("mmdebstrap", "--mode=root", "--variant=essential", "--dpkgopt=force-unsafe-io"),
            f"--include={','.join(_PACKAGES)}",
            '--setup-hook=cp -r ours/. "$1"',
            "--dpkgopt=force-confold",
            *(f"--dpkgopt=path-exclude={path}/*" for path in _LEFT_OUT),
            *("bookworm", root),
            cwd=folder,
            env=os.environ | {"PATH": f"{_mmdebstrap()}:{os.environ['PATH']}"},
        )
        file_system = ("-t", "ext4", "-O", "^has_journal", "-d", root)
        run(*command("usr/sbin/mke2fs", root), *file_system, folder / "disk.img", "16G")


def _mmdebstrap():
    """The folder of its programs. Unpacked, so that nothing is installed on the machine."""

    def unpack(folder):
        (folder / "lists" / "partial").mkdir(parents=True)
        own_lists = ["-o", f"Dir::State::Lists={folder / 'lists'}", "-o", f"Dir::Cache={folder}"]
        run("apt-get", *own_lists, "update", cwd=folder)
        run("apt-get", *own_lists, "download", "mmdebstrap", cwd=folder)
        run("dpkg-deb", "--extract", *folder.glob("*.deb"), folder)
        shutil.rmtree(folder / "lists")

    return cached("mmdebstrap", unpack) / "usr" / "bin"
