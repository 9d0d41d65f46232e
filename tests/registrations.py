"""Prints what an offline preview of each kind of stack registers, under Pulumi's mocks."""

import json
import re

import pulumi
from pulumi.runtime.mocks import MockMonitor

from kimi_serving.stacks import KimiServing
from kimi_serving.stacks._config.secrets import Secret
from tests.support import DEV, GB300_PD, INFERA_PD, NIM_B300, NIM_H20

OFFLINE = {"cluster": {"offline": True}}
GUARDED = {
    "apiKeys": Secret("k" * 32),
    "expose": {"type": "ingress", "host": "kimi.example.com", "tlsSecret": "tls"},
    "networkPolicy": True,
    "monitoring": {"namespace": "watch"},
}
STACKS = {
    "plain": {**DEV, **OFFLINE},
    "infera": {**INFERA_PD, "variant": "kvd", "hfToken": Secret("token"), **OFFLINE},
    "dynamo": {**GB300_PD, "engine": "sglang", **GUARDED, **OFFLINE},
    "nim-one-node": {**NIM_B300, **OFFLINE},
    "nim-several-nodes": {**NIM_H20, **OFFLINE},
    "coreweave": {
        "model": "kimi-k3",
        "gpu": "gb300",
        "platform": "coreweave",
        "coreweave": {"zone": "US-EAST-04A", "bucket": "acme-weights", "orgId": "abc123"},
        **OFFLINE,
    },
}


class _Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return None, args.inputs

    def call(self, args):
        return {}


class _Monitor(MockMonitor):
    """Notes each resource as its URN would name it: by its parents' types, its type and name."""

    def __init__(self):
        super().__init__(_Mocks())
        self.names = []
        self._types = {}

    def RegisterResource(self, request):
        response = super().RegisterResource(request)
        if request.type != "pulumi:pulumi:Stack":
            chain = [*self._types.get(request.parent, []), request.type]
            self._types[response.urn] = chain
            parents = "".join(f"{kind.rpartition(':')[2]} > " for kind in chain[:-1])
            name = re.sub("-[0-9a-f]{6}$", "-HASH", request.name)
            self.names.append(f"{parents}{request.type} {name}")
        return response


def _register(config):
    monitor, outputs = _Monitor(), []
    pulumi.runtime.set_mocks(monitor.mocks, "kimi-serving", "demo", True, monitor=monitor)
    pulumi.runtime.test(lambda: outputs.extend(KimiServing("kimi", config).outputs))()
    return {"resources": sorted(monitor.names), "outputs": sorted(outputs)}


if __name__ == "__main__":
    print(json.dumps({name: _register(config) for name, config in STACKS.items()}))
