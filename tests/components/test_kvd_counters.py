"""The kvd check, through the real client, against an API server that scripts `statctl`."""

import base64
import hashlib
import json
import struct
from urllib.parse import parse_qs, urlsplit

import pytest

from kimi_serving.components._smoke.kvd import with_kvd_counters
from kimi_serving.kube._client import Client
from kimi_serving.kube._waiting import WaitFailed
from kimi_serving.rehearsal._web import Handler, Server
from tests.support import INFERA, plan_of, pod_of

ASKED = {"checks": {"kvd": "answered a long prompt"}, "warnings": []}
_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455


def _stats(entries, long_bytes):
    counters = json.dumps({"entries": entries, "long_bytes": long_bytes, "hits_total": 0}, indent=2)
    return 0, f"[infera-exec] patching {{vllm}}\n{counters}\n"


@pytest.fixture
def check():
    servers = []

    def run(outcome, **config):
        plan = plan_of(INFERA, variant="kvd", **config)
        pod = {
            "metadata": {"name": "worker", "namespace": plan.namespace},
            "spec": pod_of(plan, "worker"),
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        }

        class Api(Handler):
            def do_GET(self):
                url = urlsplit(self.path)
                if url.path.endswith("/pods"):
                    return self.reply(200, {"items": [pod], "metadata": {}})
                if outcome is None or self.headers["Authorization"] != "Bearer t":
                    return self.reply(403, {"message": "forbidden"})
                run.query = parse_qs(url.query)
                self._stream(*outcome)

            def _stream(self, code, output):
                key = (self.headers["Sec-WebSocket-Key"] + _WEBSOCKET_GUID).encode()
                self.send_response(101)
                self.send_header("Upgrade", "websocket")
                self.send_header("Connection", "Upgrade")
                accept = base64.b64encode(hashlib.sha1(key).digest()).decode()
                self.send_header("Sec-WebSocket-Accept", accept)
                self.end_headers()
                failure = {"status": "Failure", "details": {"causes": [{"message": str(code)}]}}
                verdict = json.dumps(failure if code else {"status": "Success"})
                for data in (b"\x01" + output.encode(), b"\x03" + verdict.encode()):
                    size = (
                        bytes([len(data)])
                        if len(data) < 126
                        else struct.pack(">BH", 126, len(data))
                    )
                    self.wfile.write(b"\x82" + size + data)
                self.wfile.write(b"\x88\x00")
                self.rfile.read(6)
                self.close_connection = True

        servers.append(server := Server(("127.0.0.1", 0), Api).start())
        kubeconfig = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": server.url}}],
            "users": [{"name": "c", "user": {"token": "t"}}],
        }
        args = plan.smoke.model_copy(update={"settle_seconds": 0})
        return with_kvd_counters(Client(json.dumps(kubeconfig)), args, ASKED)

    yield run
    for server in servers:
        server.stop()


def test_stored_entries_pass_with_no_hit(check):
    assert check(_stats(12, 4096))["checks"] == {"kvd": "worker entries=12 long_bytes=4096"}
    assert check.query["container"] == ["kvd"]
    assert " ".join(check.query["command"]) == (
        "/overlay/bin/infera-exec python3 -m infera.kvd.statctl --socket /kvd/kvd.sock"
    )


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        (_stats(0, 0), "stored nothing"),
        (_stats(12, 0), "entries=12 long_bytes=0"),
        ((1, "kvd is unreachable"), r"exit code 1\): kvd is unreachable"),
    ],
)
def test_an_empty_or_dead_kvd_fails(check, outcome, cause):
    with pytest.raises(WaitFailed, match=cause):
        check(outcome)


def test_what_cannot_be_read_is_a_warning_and_no_pass(check):
    gpu_direct = {"env": {"INFERA_KVD_HIPFILE_ROOTS": "long=/l3"}}
    for result, why in [(check(None), "403"), (check(_stats(0, 0), workers=gpu_direct), "zero")]:
        assert result["checks"] == {}
        assert why in result["warnings"][0]
