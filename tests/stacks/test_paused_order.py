"""A paused stack has no engine to wait for, so nothing else puts its last step last."""

import json
import subprocess
import sys

from tests.support import ROOT

_PROGRAM = """
import json, pulumi
from pulumi.runtime.mocks import MockMonitor
from kimi_serving.stacks import KimiServing
from tests.support import K26

needs = {}

class Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return None, args.inputs

    def call(self, args):
        return {}

class Monitor(MockMonitor):
    def RegisterResource(self, request):
        if request.type.endswith(":ConfigMap"):
            needs[request.name] = [urn.rpartition("::")[2] for urn in request.dependencies]
        return super().RegisterResource(request)

pulumi.runtime.set_mocks(Mocks(), "kimi-serving", "test", True, monitor=Monitor(Mocks()))
config = {**K26, "paused": True, "cluster": {"offline": True}}
pulumi.runtime.test(lambda: KimiServing("kimi", config) and None)()
print(json.dumps(needs))
"""


def test_it_looks_for_missing_objects_only_after_the_download_has_made_its_own():
    printed = subprocess.check_output([sys.executable, "-c", _PROGRAM], cwd=ROOT, text=True)
    assert "kimi-weights-job" in json.loads(printed.splitlines()[-1])["kimi-applied-map"]
