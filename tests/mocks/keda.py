"""A thin stand-in for KEDA's `prometheus` trigger. The real HPA controller makes every decision.

As KEDA does, it keeps an HPA for each ScaledObject, and serves the external metrics API by sending
the trigger's query to the trigger's Prometheus.
"""

import ssl
import threading
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import httpx

from kimi_serving.components._scaling.objects import SCALED_OBJECT
from kimi_serving.kube._client import ClusterError, Kind
from kimi_serving.kube._objects import is_true, name_of
from kimi_serving.rehearsal._control_plane import write_certificate
from kimi_serving.rehearsal._web import Handler, Server
from tests.support import eventually

HPA = Kind("autoscaling/v2", "HorizontalPodAutoscaler")
_API_SERVICE = Kind("apiregistration.k8s.io/v1", "APIService")
_GROUP, _VERSION = "external.metrics.k8s.io", "v1beta1"
_API = f"{_GROUP}/{_VERSION}"
_OWNER = "scaledobject.keda.sh/name"


def hpa_of(scaled):
    spec, own = scaled["spec"], scaled["metadata"]
    metrics = []
    for index, trigger in enumerate(spec["triggers"]):
        assert (trigger["type"], trigger["metricType"]) == ("prometheus", "AverageValue")
        metric = {
            "name": f"s{index}-prometheus",
            "selector": {"matchLabels": {_OWNER: own["name"]}},
        }
        target = {"type": "AverageValue", "averageValue": trigger["metadata"]["threshold"]}
        metrics.append({"type": "External", "external": {"metric": metric, "target": target}})
    owner = {"apiVersion": SCALED_OBJECT.api_version, "kind": SCALED_OBJECT.kind}
    return {
        "apiVersion": HPA.api_version,
        "kind": HPA.kind,
        "metadata": {
            "name": f"keda-hpa-{own['name']}",
            "namespace": own["namespace"],
            "ownerReferences": [{**owner, "name": own["name"], "uid": own["uid"]}],
        },
        "spec": {
            "scaleTargetRef": spec["scaleTargetRef"],
            "minReplicas": spec["minReplicaCount"],
            "maxReplicas": spec["maxReplicaCount"],
            "behavior": spec["advanced"]["horizontalPodAutoscalerConfig"]["behavior"],
            "metrics": metrics,
        },
    }


class _Metrics(Handler):
    client = None

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == f"/apis/{_API}":
            listed = {"name": "externalmetrics", "namespaced": True, "verbs": ["get"]}
            resources = [{**listed, "singularName": "", "kind": "ExternalMetricValueList"}]
            kind = {"kind": "APIResourceList", "apiVersion": "v1"}
            self.reply(200, {**kind, "groupVersion": _API, "resources": resources})
        elif url.path.startswith(f"/apis/{_API}/namespaces/"):
            namespace, metric = url.path.split("/")[-2:]
            name = parse_qs(url.query)["labelSelector"][0].removeprefix(f"{_OWNER}=")
            self._answer(self.client.get(SCALED_OBJECT, name, namespace), metric)
        else:
            self.reply(404, {})

    def _answer(self, scaled, metric):
        if scaled is None:
            return self.reply(404, {})
        fields = scaled["spec"]["triggers"][int(metric[1:].partition("-")[0])]["metadata"]
        url, query = f"{fields['serverAddress']}/api/v1/query", {"query": fields["query"]}
        found = httpx.get(url, params=query, trust_env=False).json()["data"]["result"]
        if len(found) > 1 or (not found and fields.get("ignoreNullValues") == "false"):
            return self.reply(500, {"message": f"the query gave {len(found)} series"})
        item = {
            "metricName": metric,
            "timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "value": f"{round(float(found[0]['value'][1]) * 1000) if found else 0}m",
        }
        self.reply(200, {"kind": "ExternalMetricValueList", "apiVersion": _API, "items": [item]})


class Keda:
    def __init__(self, client, folder):
        self._client, self._ending = client, threading.Event()
        self._server = Server(("127.0.0.1", 0), type("Bound", (_Metrics,), {"client": client}))
        write_certificate(folder / "keda.crt", folder / "keda.key")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "keda.crt", folder / "keda.key")
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self._thread = threading.Thread(target=self._keep_hpas, daemon=True)

    def __enter__(self):
        self._server.start()
        place = {"name": "keda-stand-in", "namespace": "kube-system"}
        # A ClusterIP would need endpoints, which may not be on loopback.
        spec = {"type": "ExternalName", "externalName": "127.0.0.1"}
        self._client.apply({"apiVersion": "v1", "kind": "Service", "metadata": place, "spec": spec})
        api = {
            "apiVersion": _API_SERVICE.api_version,
            "kind": _API_SERVICE.kind,
            "metadata": {"name": f"{_VERSION}.{_GROUP}"},
            "spec": {
                "group": _GROUP,
                "version": _VERSION,
                "service": {**place, "port": self._server.server_address[1]},
                "insecureSkipTLSVerify": True,
                "groupPriorityMinimum": 100,
                "versionPriority": 100,
            },
        }
        self._client.apply(api)
        self._thread.start()
        try:
            eventually(lambda: is_true(self._client.get(_API_SERVICE, name_of(api)), "Available"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._thread.join()
        # While an API is registered and down, no namespace can be deleted.
        self._client.delete(_API_SERVICE, f"{_VERSION}.{_GROUP}")
        self._server.stop()

    def _keep_hpas(self):
        while not self._ending.wait(0.5):
            try:
                # As the real one, it deletes the HPA of a paused object.
                wanted = [
                    hpa_of(item)
                    for item in self._client.each(SCALED_OBJECT)
                    if not item["metadata"].get("annotations", {}).get("autoscaling.keda.sh/paused")
                ]
            except ClusterError as error:
                if error.status != 404:  # Until the CRD is there.
                    raise
                continue
            for hpa in wanted:
                self._client.apply(hpa, "keda")
            # The garbage collector takes up to 30 s to learn of a new CRD.
            for hpa in self._client.each(HPA):
                if name_of(hpa).startswith("keda-hpa-") and name_of(hpa) not in map(
                    name_of, wanted
                ):
                    self._client.delete(HPA, name_of(hpa), hpa["metadata"]["namespace"])
