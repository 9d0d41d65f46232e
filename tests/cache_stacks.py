"""Looking at a deployed stack's cache on the embedded cluster."""

import contextlib

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CLAIM, POD
from kimi_serving.kube._objects import dig
from tests.mocks.hub import MockHub
from tests.support import cli, eventually

REPO = "moonshotai/Kimi-K3"


@contextlib.contextmanager
def cluster_hub(cluster, monkeypatch, files):
    """A hub with `files` as Kimi-K3, which rehearsals use in place of the cluster's own."""
    with MockHub() as mock:
        mock.commit = mock.publish(REPO, files)
        monkeypatch.setattr(type(cluster), "hub_url", mock.url)
        yield mock


def pods(cluster, namespace, role):
    return list(cluster.client.each(POD, namespace, {labels.ROLE: role}))


def volume_of(cluster, namespace, claim="kimi-k3-weights"):
    bound = eventually(
        lambda: dig(cluster.client.get(CLAIM, claim, namespace), "spec", "volumeName")
    )
    return cluster.folder.part("volumes", bound)


def stored_files(cluster, namespace, pattern="*.safetensors"):
    """Each file of the namespace's caches, with what a second download would change."""
    bound = (dig(claim, "spec", "volumeName") for claim in cluster.client.each(CLAIM, namespace))
    return {
        file: (file.stat().st_ino, file.stat().st_mtime_ns)
        for volume in filter(None, bound)
        for file in cluster.folder.part("volumes", volume).glob(f"kimi-serving/store/*/*/{pattern}")
    }


def cache_command(stack, command, *arguments, **options):
    return cli("cache", command, stack.stack_file, *arguments, env=stack.env, **options)
