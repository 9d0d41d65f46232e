"""The verdict on a network, played by servers on loopback."""

import socket
import threading

import pytest

from kimi_serving.components._scripts.job_io import Fatal
from kimi_serving.components._scripts.proxy.policy_test import is_enforced, listen
from kimi_serving.rehearsal._processes import free_port

HOST = "127.0.0.1"


@pytest.fixture
def servers():
    pair = [listen(HOST, 0) for _ in range(2)]
    yield pair
    for server in pair:
        stop(server)


def stop(server):
    server.shutdown()
    server.server_close()


def test_two_ports_that_answer_mean_no_enforcement(servers):
    assert not is_enforced(HOST, *(server.server_port for server in servers), 0.5)


def test_a_port_that_stays_silent_means_enforcement(servers):
    with socket.create_server((HOST, 0)) as silent:
        assert is_enforced(HOST, servers[0].server_port, silent.getsockname()[1], 5)


def test_a_policy_that_is_applied_late_is_waited_for(servers):
    threading.Timer(0.5, stop, [servers[1]]).start()
    assert is_enforced(HOST, *(server.server_port for server in servers), 20)


def test_a_network_that_passes_nothing_proves_nothing():
    with pytest.raises(Fatal, match="could not reach"):
        is_enforced(HOST, free_port(), free_port(), 0.5)
