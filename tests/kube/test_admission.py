"""The real API server, with a webhook that does not answer yet."""

import asyncio

import pytest

from kimi_serving.kube._client import CONFIG_MAP, ClusterError, Kind
from kimi_serving.kube._waiting import WaitFailed, wait_for_webhooks
from kimi_serving.rehearsal._processes import free_port
from tests.support import eventually

WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
LABELS = {"example.com/hooked": "yes"}
ITEM = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "hooked", "namespace": "default", "labels": LABELS},
}


def test_a_webhook_that_is_not_up_yet_is_waited_for(cluster):
    client = cluster.client
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    hook = {
        "name": "late.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}"},
        "objectSelector": {"matchLabels": LABELS},
        "rules": [{**rule, "operations": ["CREATE"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    head = {"apiVersion": WEBHOOKS.api_version, "kind": WEBHOOKS.kind, "metadata": {"name": "late"}}
    client.apply({**head, "webhooks": [hook]})

    def is_in_force():
        try:
            client.apply(ITEM, dryRun="All")
        except ClusterError:
            return True

    def answer(line):
        if "late.example.com" in line:
            client.delete(WEBHOOKS, "late", None)

    eventually(is_in_force)
    with pytest.raises(WaitFailed, match=r"late\.example\.com"):
        asyncio.run(wait_for_webhooks(client, ITEM, print, 0))
    asyncio.run(wait_for_webhooks(client, ITEM, answer))
    assert not is_in_force()
    assert client.get(CONFIG_MAP, "hooked", "default") is None
