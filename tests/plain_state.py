"""Prints what a preview of each stack on standard input would send to Pulumi unencrypted.

It runs as a process of its own, since Pulumi's mocks are global.
"""

import json
import logging
import sys

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.rpc import is_rpc_secret

from kimi_serving.recipes import Refused
from kimi_serving.stacks import KimiServing
from kimi_serving.stacks._config.stack import PREFIX, parse_settings, pulumi_config


class _Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return None, args.inputs

    def call(self, args):
        return {}


class _Monitor(MockMonitor):
    def __init__(self):
        super().__init__(_Mocks())
        self.plain, self.encrypted = [], []

    def RegisterResource(self, request):
        self.plain.append(self._split(MessageToDict(request)))
        return super().RegisterResource(request)

    def RegisterResourceOutputs(self, request):
        self.plain.append(self._split(MessageToDict(request)))
        return super().RegisterResourceOutputs(request)

    def _split(self, value):
        if is_rpc_secret(value):
            return self.encrypted.append(value)
        if isinstance(value, dict):
            return {key: self._split(item) for key, item in value.items()}
        return list(map(self._split, value)) if isinstance(value, list) else value


def _as_outputs(value):
    if isinstance(value, dict):
        return {key: _as_outputs(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_outputs, value))
    return pulumi.Output.from_input(value)  # Not marked secret, as a program may forget to.


def _settings(config, secrets, as_outputs):
    if as_outputs:
        return config | _as_outputs(secrets)
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in (config | secrets).items()}
    given = {PREFIX + key: text for key, text in texts.items()}
    return parse_settings(pulumi_config(given, [PREFIX + key for key in secrets]))


def _preview(case):
    monitor, refusal = _Monitor(), ""
    pulumi.runtime.set_mocks(monitor.mocks, "kimi-serving", "demo", True, monitor=monitor)
    try:
        pulumi.runtime.test(lambda: KimiServing("kimi", _settings(**case)) and None)()
    except (Refused, pulumi.RunError) as error:
        refusal = str(error)
    sent = {"plain": monitor.plain, "encrypted": monitor.encrypted}
    return {"refusal": refusal, **{name: json.dumps(each) for name, each in sent.items()}}


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)  # Where the mocks write the program's log.
    print(json.dumps(list(map(_preview, json.load(sys.stdin)))))
