"""A port that was found free can be listened on."""

import socket

import httpx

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
