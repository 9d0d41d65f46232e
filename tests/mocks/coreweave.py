"""A whole local CoreWeave, with a hub that holds small files under the Kimi names."""

import contextlib
import random
import uuid
from dataclasses import dataclass

from tests.mocks.coreweave_api import ORG, ZONE, MockCoreWeave
from tests.mocks.hub import MockHub

SERVED, DRAFT = "moonshotai/Kimi-K3", "Inferact/Kimi-K3-DSpark"
OWN = {"zone": ZONE, "bucket": "acme-weights", "orgId": ORG}
COREWEAVE = {"model": "kimi-k3", "gpu": "gb300", "platform": "coreweave", "coreweave": OWN}
MIB = 1 << 20


def with_own(config=COREWEAVE, **keys):
    """`config`, with more keys under `coreweave`."""
    return {**config, "coreweave": {**config["coreweave"], **keys}}


def noise(size, seed):
    return random.Random(seed).randbytes(size)


@dataclass
class LocalCoreWeave:
    api: MockCoreWeave
    hub: MockHub
    bucket: str
    config: dict
    objects: dict
    """What the bucket should hold under the model's path."""

    @property
    def storage(self):
        return self.api.storage

    @property
    def path(self):
        return f"{SERVED}/{self.config['weights']['revision']}"

    def stored(self):
        keys = self.storage.objects(self.bucket, "moonshotai/")
        return {key: self.storage.content(self.bucket, key) for key in keys}


@contextlib.contextmanager
def local_coreweave(s3_port, shard_bytes):
    from tests.mocks.coreweave_storage import MockStorage

    served = {
        "config.json": b'{"model_type": "kimi"}',
        "empty.txt": b"",
        "notes/a b+c%.md": b"an odd name",
        "model-1.safetensors": noise(shard_bytes, 1),
        "model-2.safetensors": noise(MIB, 2),
    }
    draft = {"config.json": b'{"model_type": "dspark"}', "draft.safetensors": noise(MIB, 3)}
    with MockStorage(s3_port) as storage, MockCoreWeave(storage) as api, MockHub() as hub:
        commit, draft_commit = hub.publish(SERVED, served), hub.publish(DRAFT, draft)
        bucket, path = f"weights-{uuid.uuid4().hex[:8]}", f"{SERVED}/{commit}"
        weights = {"mirror": hub.url, "revision": commit, "draftRevision": draft_commit}
        config = with_own(bucket=bucket, settleTime="1s") | {"weights": weights}
        objects = {f"{path}/{name}": content for name, content in served.items()} | {
            f"{path}/speculator/{DRAFT}/{draft_commit}/{name}": content
            for name, content in draft.items()
        }
        yield LocalCoreWeave(api, hub, bucket, config, objects)
