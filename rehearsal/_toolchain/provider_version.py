"""Asks a provider plugin for its version. It has no flag for that, so it is started and called."""

import functools
import os
import select
import subprocess
from pathlib import Path

from .given import Version, version_in

_SECONDS = 60


@functools.cache
def plugin_version(plugin: Path) -> Version:
    """Empty for a program that does not answer as a provider."""
    import grpc
    from google.protobuf.empty_pb2 import Empty

    from ...inputs._pulumi_internals import ResourceProviderStub

    quiet = subprocess.DEVNULL
    try:
        server = subprocess.Popen([plugin], stdin=quiet, stdout=subprocess.PIPE, stderr=quiet)
    except OSError:
        return ()
    with server:
        try:
            assert server.stdout
            if not select.select([server.stdout], [], [], _SECONDS)[0]:
                return ()
            # A plugin starts by printing the loopback port that it listens on.
            port = int(os.read(server.stdout.fileno(), 16))
            direct = [("grpc.enable_http_proxy", 0)]
            with grpc.insecure_channel(f"127.0.0.1:{port}", direct) as channel:
                info = ResourceProviderStub(channel).GetPluginInfo(Empty(), timeout=_SECONDS)
            return version_in(info.version)
        except (ValueError, grpc.RpcError):
            return ()
        finally:
            server.kill()
