"""A simulated router: the vendors' routes, with the small model giving the answers."""

import http.client
import json
import threading
import time
from typing import Any

from ....kube import _labels as labels
from ....kube._objects import KubeObject, is_ready, labels_of, name_of
from ..._answers import MODEL
from ..._faults import fault_on
from ..._web import Handler, Server
from ..container import Container
from .base import Program

_MAX_TOKENS = 64  # The small model rambles, on a CPU.
_OVERTHINKING_TOKENS = 2000
# A router that its operator has given such a namespace lists its workers at /health, by component.
_DISCOVERY_NAMESPACE = "nvidia.com/dynamo-namespace"


class Router(Program):
    def __init__(self, container: Container) -> None:
        port = container.flag("port", "http-port") or container.env.get("NIM_SERVER_PORT") or 8000
        handler = type("BoundRoutes", (_Routes,), {"container": container})
        self._server = Server(container.listen(int(port)), handler).start()
        threading.Thread(target=container.simulation.answers.address, daemon=True).start()

    def stop(self) -> None:
        self._server.stop()


class _Routes(Handler):
    container: Container

    def do_GET(self) -> None:
        workers = self._workers()
        namespace = labels_of(self.container.pod).get(_DISCOVERY_NAMESPACE)
        if self.path == "/v1/models":
            # As the real ones do, it lists the model as soon as any one role is up.
            data = [{"id": model, "object": "model"} for model in self._models(workers)]
            self.reply(200, {"object": "list", "data": data})
        elif self.path == "/health" and namespace:
            instances = [_instance(pod, namespace) for pod in workers]
            self.reply(200, {"status": "healthy", "instances": instances})
        elif self.path == "/v1/workers" and not namespace:
            self.reply(200, {"workers": [_registration(pod) for pod in workers]})
        elif self.path in ("/health", "/v1/health/live", "/v1/health/ready"):
            self.reply(200, {"status": "ok"})
        elif self.path == "/metrics" or self.path.startswith("/v1/admin/"):
            self.reply(200, b"simulated, and open to anyone who can reach this port\n")
        else:
            self.reply(404, _error("no such route"))

    def do_POST(self) -> None:
        try:
            request = json.loads(self.body())
            model = request["model"]
        except (ValueError, KeyError, TypeError):
            return self.reply(400, _error("the body must be JSON with a model"))
        workers = self._workers()
        if self.path not in ("/v1/chat/completions", "/v1/completions"):
            self.reply(404, _error("no such route"))
        elif model not in self._models(workers):
            self.reply(404, _error(f"model {model} not found"))
        elif {labels_of(pod)[labels.ROLE] for pod in workers} in ({"prefill"}, {"decode"}):
            self.reply(503, _error("prefill and decode have not both registered"))
        elif self._suffers("hang"):
            while self._suffers("hang"):
                time.sleep(0.2)
            self.close_connection = True
        elif self._suffers("overthink") and request.get("max_tokens", 0) < _OVERTHINKING_TOKENS:
            message = {"role": "assistant", "content": None, "reasoning_content": "Let me think"}
            self.reply(200, {"choices": [{"message": message, "finish_reason": "length"}]})
        else:
            self._answer(request, model)

    def _suffers(self, kind: str, pod: KubeObject | None = None) -> bool:
        return (
            fault_on(self.container.simulation.folder, pod or self.container.pod, kind) is not None
        )

    def _workers(self) -> list[KubeObject]:
        simulation = self.container.simulation
        engine = {labels.ENGINE: labels_of(self.container.pod)[labels.ENGINE]}
        pods = simulation.pods(self.container.namespace, engine)
        return [
            pod
            for pod in pods
            if is_ready(pod)
            and pod["metadata"]["uid"] in simulation.served_models
            and not self._suffers("unregistered", pod)
        ]

    def _models(self, workers: list[KubeObject]) -> list[str]:
        return sorted(
            {self.container.simulation.served_models[pod["metadata"]["uid"]] for pod in workers}
        )

    def _answer(self, request: dict[str, Any], model: str) -> None:
        asked = request.pop("max_completion_tokens", None) or request.get("max_tokens")
        request |= {"model": MODEL, "max_tokens": min(asked or _MAX_TOKENS, _MAX_TOKENS)}
        upstream = http.client.HTTPConnection(*self.container.simulation.answers.address())
        try:
            upstream.request("POST", self.path, json.dumps(request))
            response = upstream.getresponse()
            content_type = response.getheader("Content-Type", "application/json")
            self.start_reply(response.status, {"Content-Type": content_type}, None)
            ours, theirs = (f'"model":{json.dumps(name)}'.encode() for name in (MODEL, model))
            for line in response:
                self.wfile.write(line.replace(ours, theirs))
        finally:
            upstream.close()


def _registration(pod: KubeObject) -> dict[str, str]:
    role = labels_of(pod)[labels.ROLE]
    mode = "mixed" if role == "worker" else role
    return {"worker_id": name_of(pod), "status": "active", "disagg_mode": mode}


def _instance(pod: KubeObject, namespace: str) -> dict[str, str]:
    component = "prefill" if labels_of(pod)[labels.ROLE] == "prefill" else "backend"
    return {"namespace": namespace, "component": component, "endpoint": "generate"}


def _error(message: str) -> dict[str, Any]:
    return {"error": {"message": message}}
