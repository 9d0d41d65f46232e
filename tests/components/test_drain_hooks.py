"""The preStop hooks as they are rendered, run against servers on this machine."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from kimi_serving.components._engine import stopping
from kimi_serving.components._platforms.dynamo.objects import HAS_REQUESTS
from kimi_serving.rehearsal._web import Handler, Server

GAUGE = 'dynamo_component_inflight_requests{{dynamo_component="backend",dynamo_endpoint="{}"}} {}\n'
OTHER_RANK = {"LWS_WORKER_INDEX": "1", "LWS_LEADER_ADDRESS": "127.0.0.2"}
DYNAMO_RANK = {"DYNAMO_RANK": "3", "DYNAMO_LEADER_ADDRESS": "127.0.0.2"}


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(stopping, "LEAVE_SECONDS", 0)


def start(hook, env=None):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    return subprocess.Popen(hook, env={"PATH": path, **(env or {})})


def assert_waits(hook):
    with pytest.raises(subprocess.TimeoutExpired):
        hook.wait(2)


def metrics_server(host, reply):
    class Metrics(Handler):
        def do_GET(self):
            self.reply(reply["status"], f"# HELP\n{reply['text']}".encode())

    return Server((host, 0), Metrics).start()


def test_it_waits_for_the_connections_to_its_own_port_alone():
    with (
        socket.create_server(("127.0.0.1", 0)) as own,
        socket.create_server(("127.0.0.1", 0)) as other,
    ):
        client = socket.create_connection(own.getsockname())
        accepted, _ = own.accept()
        with socket.create_connection(other.getsockname()):
            hook = start(stopping.until_no_connections(own.getsockname()[1], 60))
            assert_waits(hook)
            client.close()
            accepted.close()
            assert hook.wait(20) == 0


def test_the_drain_is_a_ceiling():
    with socket.create_server(("127.0.0.1", 0)) as own, socket.create_connection(own.getsockname()):
        assert start(stopping.until_no_connections(own.getsockname()[1], 1)).wait(20) == 124


@pytest.mark.parametrize(("host", "env"), [("127.0.0.1", {}), ("127.0.0.2", DYNAMO_RANK)])
def test_every_rank_of_a_dynamo_worker_waits_for_its_requests(host, env):
    reply = {"status": 200, "text": GAUGE.format("generate", 10)}
    server = metrics_server(host, reply)
    hook = start(stopping.while_metrics_match(server.server_address[1], 60, HAS_REQUESTS, 0), env)
    assert_waits(hook)
    reply["text"] = GAUGE.format("generate", 0) + GAUGE.format("load_metrics", 1)
    assert hook.wait(20) == 0
    server.stop()


@pytest.mark.parametrize("ending", ["its port closes", "its guard answers 503"])
def test_another_rank_stays_until_its_leader_has_stopped(ending):
    reply = {"status": 404, "text": ""}
    server = metrics_server("127.0.0.2", reply)
    hook = start(stopping.until_leader_stops(server.server_address[1], 60), OTHER_RANK)
    assert_waits(hook)
    if ending == "its port closes":
        server.stop()
    reply["status"] = 503 if ending != "its port closes" else 404
    assert hook.wait(20) == 0
    server.stop()
