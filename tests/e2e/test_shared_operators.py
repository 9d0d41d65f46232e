"""Operators outlive the stack that installed them, under the real Pulumi CLI and Helm."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from kimi_serving.kube._client import DEPLOYMENT, SECRET
from kimi_serving.kube._objects import labels_of, name_of
from kimi_serving.operations._status import read_status
from tests.support import DEV, K26, cli

pytestmark = pytest.mark.long

UP = ("up", "--yes", "--skip-preview")
PAUSED = {**K26, "paused": True}
USING = {"operators": {"dynamo": {"install": False}}}


def operator(cluster):
    found = cluster.client.each(DEPLOYMENT, "dynamo-system")
    return [(item["metadata"]["uid"], item["metadata"]["generation"]) for item in found]


def helm_status(cluster):
    secrets = cluster.client.each(SECRET, "dynamo-system", {"owner": "helm"})
    return labels_of(max(secrets, key=name_of))["status"]


def test_a_destroy_leaves_the_operator_and_the_next_update_takes_it_up(cluster, rehearse):
    host = rehearse("host", {**PAUSED, "namespace": "host"})
    host.require("preview")
    host.up()
    guest = rehearse("guest", {**PAUSED, **USING, "namespace": "guest"})
    guest.up()
    before = operator(cluster)

    host.destroy()
    assert operator(cluster) == before != []
    assert read_status(guest.plan, cluster.client).is_well

    host.up()
    assert (operator(cluster), helm_status(cluster)) == (before, "deployed")
    host.require("preview", "--refresh", "--expect-no-changes")

    # It manages the release again, and then merely stops installing it.
    changed = {"operators": {"dynamo": {"values": {"level": "debug"}}}}
    rehearse("host", {**PAUSED, **changed, "namespace": "host"}).up()
    ((uid, generation),) = before
    assert operator(cluster) == [(uid, generation + 1)]
    rehearse("host", {**DEV, "paused": True, "namespace": "host"}).up()
    assert operator(cluster) == [(uid, generation + 1)]


def test_status_names_a_missing_operator(cluster, rehearse):
    stack = rehearse("orphan", {**PAUSED, "namespace": "orphan"})
    stack.up()
    cluster.client.delete(DEPLOYMENT, "dynamo-operator", "dynamo-system")
    cluster.client.delete(SECRET, "sh.helm.release.v1.dynamo-platform.v1", "dynamo-system")

    shown = cli("status", stack.stack_file, "--json", env=stack.env)
    status = json.loads(shown.stdout)
    assert (shown.returncode, status["state"]) == (1, "failing")
    (fault,) = status["faults"]
    assert (fault["kind"], fault["pod"]) == ("operator-missing", "operators.dynamo")

    assert "pulumi up --refresh" in fault["next"]
    stack.require(*UP, "--refresh")
    assert read_status(stack.plan, cluster.client).is_well


def test_two_first_updates_at_once(cluster, rehearse):
    stacks = [rehearse(name, {**PAUSED, "namespace": name}) for name in ("left", "right")]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda stack: stack.pulumi(*UP), stacks))
    winner, loser = stacks if results[0].returncode == 0 else stacks[::-1]
    before = operator(cluster)

    # Whether or not Helm's release reached its state, it is told what to set.
    assert "operators.dynamo.install" in loser.pulumi("preview").stdout
    loser.destroy()
    assert operator(cluster) == before != []

    rehearse(loser.stack, {**PAUSED, **USING, "namespace": loser.stack}).up()
    winner.destroy()
    assert operator(cluster) == before
