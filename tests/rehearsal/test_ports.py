"""A port that was found free can be listened on."""

import socket

import httpx

from kimi_serving.rehearsal._node.services import _listen
from kimi_serving.rehearsal._processes import free_port
from kimi_serving.rehearsal._web import Handler, Server


class Closing(Handler):
    def do_GET(self):
        self.close_connection = True
        self.reply(200, {})


def test_a_port_in_use_is_not_offered():
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = other.getsockname()[1]
        assert free_port(preferred=taken) != taken


def test_a_restarted_server_gets_its_port_back():
    first = Server(("127.0.0.1", 0), Closing).start()
    with httpx.Client(trust_env=False) as client:
        client.get(first.url)
        first.stop()
    port = first.server_address[1]

    assert free_port(preferred=port) == port
    Server(("127.0.0.1", port), Closing).server_close()


def test_the_kernel_gives_an_offered_port_to_nobody_else():
    offered = {free_port() for _ in range(50)}

    picked = set()
    for _ in range(10_000):
        with socket.create_server(("127.0.0.1", 0)) as other:
            picked.add(other.getsockname()[1])

    assert len(offered) == 50
    assert not offered & picked


def test_a_server_can_listen_on_an_offered_port_and_restart_there():
    port = free_port()

    for _ in range(2):
        server = Server(("127.0.0.1", port), Closing).start()
        assert httpx.get(server.url, trust_env=False).status_code == 200
        server.stop()


def test_a_service_gets_its_port_or_another_if_that_is_taken():
    port = free_port()

    with _listen("127.0.0.1", port) as first, _listen("127.0.0.1", port) as second:
        assert first.getsockname()[1] == port
        assert second.getsockname()[1] != port
