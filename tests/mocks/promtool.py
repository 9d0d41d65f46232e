"""Runs the real promtool. conda-forge's Prometheus lacks it, so it is unpacked from Debian's."""

import functools
import os
import shutil
import subprocess

import pytest

from kimi_serving.rehearsal._toolchain.cache import cached


def promtool(*arguments, cwd=None):
    """What it printed. It must succeed."""
    return _run([_program(), *map(str, arguments)], cwd)


@functools.cache
def _program():
    if own := shutil.which("promtool"):
        return own
    if not shutil.which("apt-get"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("put promtool on the PATH")
    return str(cached("promtool", _unpack) / "promtool")


def _unpack(folder):
    """With package lists of its own: this needs no root, and starts no service."""
    work = folder / "work"
    (work / "lists" / "partial").mkdir(parents=True)
    options = ["-o", f"Dir::State::Lists={work / 'lists'}", "-o", f"Dir::Cache={work}"]
    _run(["apt-get", *options, "update"], work)
    # Later releases give it a package of its own.
    alone = _run(["apt-cache", *options, "search", "--names-only", "^promtool$"], work)
    _run(["apt-get", *options, "download", "promtool" if alone else "prometheus"], work)
    _run(["dpkg-deb", "--extract", *work.glob("*.deb"), "."], work)
    (work / "usr" / "bin" / "promtool").rename(folder / "promtool")
    shutil.rmtree(work)


def _run(command, cwd):
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
