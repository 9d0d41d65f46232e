"""What the project takes from Pulumi's SDK beyond its documentation, on the installed release.

A failure here means that Pulumi has changed one. Mend `inputs/_pulumi_internals.py`.
"""

import asyncio
import importlib.metadata
import inspect
import json

import pulumi
import pytest

from kimi_serving.inputs import _pulumi_internals as internals

UNKNOWN_ON_THE_WIRE = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


class Engine(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return (UNKNOWN_ON_THE_WIRE if args.name == "planned" else "an-id"), args.inputs

    def call(self, args):
        return {"token": args.token, **args.args}


@pytest.fixture
def in_a_preview():
    """Runs a program in a context of its own, so that the mocks end with it."""

    def run(program):
        async def main():
            pulumi.runtime.set_mocks(Engine(), preview=True)
            found = program()
            await internals.wait_for_rpcs(await_all_outstanding_tasks=False)
            return found

        return asyncio.run(main())

    return run


def test_a_program_can_wait_for_an_output(in_a_preview):
    assert in_a_preview(lambda: internals.wait(pulumi.Output.from_input(7).future())) == 7


def test_a_resource_has_an_id_only_once_it_is_stored(in_a_preview):
    def ids():
        made = (pulumi.CustomResource("test:index:Thing", name) for name in ("stored", "planned"))
        return list(map(internals.stored_id, made))

    assert in_a_preview(ids) == ["an-id", None]


def test_a_provider_shows_its_inputs_and_a_component_has_no_id(in_a_preview):
    def look():
        provider = pulumi.ProviderResource("kubernetes", "p", {"context": "prod"})
        component = pulumi.ComponentResource("test:index:Group", "c")
        context = internals.wait(internals.own_output(provider, "context").future())
        return context, internals.own_output(component, "id")

    assert in_a_preview(look) == ("prod", None)


def test_the_state_is_read_by_the_calls_that_the_engine_knows(in_a_preview):
    """The engine's side of both is tried by every update in tests/e2e."""
    assert in_a_preview(lambda: internals.read_stack_outputs("a/b/c")) == {
        "token": "pulumi:pulumi:readStackOutputs",
        "name": "a/b/c",
    }
    assert in_a_preview(lambda: internals.read_resource_outputs("a/b/c")) == {
        "token": "pulumi:pulumi:readStackResourceOutputs",
        "stackName": "a/b/c",
    }


def test_the_whole_config_can_be_read_with_its_secret_keys(monkeypatch):
    monkeypatch.setenv("PULUMI_CONFIG", json.dumps({"a:open": "1", "a:closed": "2"}))
    monkeypatch.setenv("PULUMI_CONFIG_SECRET_KEYS", '["a:closed"]')

    assert internals.get_config_env() == {"a:open": "1", "a:closed": "2"}
    assert list(internals.get_config_secret_keys_env()) == ["a:closed"]


def test_a_secret_key_can_be_told(in_a_preview):
    def look():
        pulumi.runtime.set_all_config({"a:open": "1", "a:closed": "2"}, ["a:closed"])
        return [internals.is_config_secret(key) for key in ("a:open", "a:closed")]

    assert in_a_preview(look) == [False, True]


def test_the_kubernetes_sdk_knows_its_version():
    assert internals.kubernetes_sdk_version() == importlib.metadata.version("pulumi-kubernetes")


def test_the_provider_server_takes_what_the_plugin_gives_it():
    servicer = internals.ProviderServicer
    assert list(inspect.signature(servicer).parameters) == ["provider", "args", "engine_address"]
    assert list(inspect.signature(servicer.Construct).parameters) == ["self", "request", "context"]
    assert "grpc.max_receive_message_length" in dict(internals.GRPC_OPTIONS)
