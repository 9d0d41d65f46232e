"""A strict local mock of the Dedicated Inference API, and of the gateways that it creates.

It rejects what the API rejects, replaces the whole spec on PATCH, deletes asynchronously, and
leaves zero values out of its answers. An id is never accepted twice.
"""

import copy
import json
import re
import threading
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import jsonschema

from kimi_serving.rehearsal._web import Handler, Server

ORG = "ab12cd"
ZONE = "US-EAST-04A"
TOKEN = "CW-SECRET-first"
VERSION = "0.27.0+crwv.1"
FLAGS = (
    *("attention-config", "compilation-config", "enable-expert-parallel", "enable-prefix-caching"),
    *("kv-cache-dtype", "max-model-len", "max-num-batched-tokens", "max-num-seqs", "moe-backend"),
    "speculative-config",
)
VARIABLES = ("VLLM_ALLREDUCE_USE_FLASHINFER", "VLLM_USE_V2_MODEL_RUNNER")
_HTTP = {3: 400, 5: 404, 6: 409, 7: 403, 8: 429, 9: 400, 14: 503, 16: 401}


def _message(*required, **fields):
    return {
        "type": "object",
        "additionalProperties": False,
        "required": list(required),
        "properties": fields,
    }


def _text(pattern=".+"):
    return {"type": "string", "pattern": f"^({pattern})$"}


def _number(least, most=2**31):
    return {"type": "integer", "minimum": least, "maximum": most}


def _list(items, **limits):
    return {"type": "array", "items": items, **limits}


def _one_of(*names):
    return {"oneOf": [{"required": [name]} for name in names]}


_UUID = _text("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LABEL = _text("[A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?")
_TEXT_MAP = {"type": "object", "additionalProperties": {"type": "string"}}
_SCHEMAS = {
    "gateway": _message(
        "name",
        id=_UUID,
        name=_LABEL | {"maxLength": 38},
        zones=_list(_text(), minItems=1, maxItems=1),
        coreWeaveAuth=_message(),
        weightsAndBiasesAuth={"type": "object"},
        bodyBasedRouting=_message("apiType", apiType={"const": "API_TYPE_OPENAI"}),
        headerBasedRouting=_message("headerName", headerName=_text(".{1,100}")),
        pathBasedRouting=_message(),
        endpointConfiguration=_message(allowedSourceIpRanges=_list(_text(), maxItems=50)),
    )
    | {
        "allOf": [
            _one_of("coreWeaveAuth", "weightsAndBiasesAuth"),
            _one_of("bodyBasedRouting", "headerBasedRouting", "pathBasedRouting"),
        ]
    },
    "deployment": _message(
        *("name", "gatewayIds", "runtime", "resources", "model", "autoscaling", "traffic"),
        id=_UUID,
        name=_LABEL,
        gatewayIds=_list(_UUID, minItems=1),
        runtime=_message(
            *("engine", "version"),
            engine=_text(),
            version=_text(),
            engineConfig=_TEXT_MAP,
            engineEnv=_TEXT_MAP,
        ),
        resources=_message(
            "instanceType", "gpuCount", instanceType=_text(), gpuCount={"enum": [1, 2, 4, 8, 16]}
        ),
        model=_message(
            *("name", "bucket", "path"),
            name=_text("[A-Za-z0-9._:/-]{4,63}"),
            bucket=_text(),
            path=_text(),
        ),
        autoscaling=_message(
            *("min", "max"),
            min=_number(1),
            max=_number(1),
            priority=_number(0, 1000),
            concurrency=_number(1),
            claims=_list(_UUID),
            capacityClasses=_list(
                {"enum": ["CAPACITY_CLASS_RESERVED", "CAPACITY_CLASS_ON_DEMAND"]}
            ),
        ),
        traffic=_message(weight=_number(0, 1000)),
        disabled={"type": "boolean"},
        hotLoad={},
    ),
}


class Rejected(Exception):
    def __init__(self, code, message):
        self.status, self.content = _HTTP[code], {"code": code, "message": message, "details": []}


def _require(holds, message, code=3):
    if not holds:
        raise Rejected(code, message)


def _no_floats(text):
    raise Rejected(3, f"invalid value for an integer field: {text}")


def _without_zeros(value):
    """As protobuf's JSON does. Entries of a map stay, and so does an empty message."""
    if isinstance(value, list):
        return [_without_zeros(item) for item in value]
    if not isinstance(value, dict):
        return value
    maps = ("engineConfig", "engineEnv")
    return {
        key: item if key in maps else _without_zeros(item)
        for key, item in value.items()
        if item or (item == {} and key not in maps)
    }


@dataclass
class Item:
    spec: dict
    timeline: list = field(default_factory=list)
    """(from when, status, the revision that answers or None). Status None is gone."""
    revision: int = 1

    def now(self):
        return [step for step in self.timeline if step[0] <= time.monotonic()][-1][1:]

    def go_through(self, *steps):
        """Each step is (seconds from now, status, the revision that answers)."""
        self.timeline = [(time.monotonic() + after, *rest) for after, *rest in steps]


class MockCoreWeave:
    """`storage` is a `MockStorage`. Without one, every bucket counts as filled and readable."""

    def __init__(self, storage=None):
        self.storage = storage
        self.tokens = {TOKEN}
        self.gpu_quota = 32
        self.instance_types = ["gb300-4x", "gd-8xh100ib-i128"]
        self.versions = {VERSION: "LIFECYCLE_STABLE", "0.20.0": "LIFECYCLE_DEPRECATED"}
        self.load_seconds = 0.2
        self.loading_status = None
        """Shown while loading, in place of CREATING or UPDATING."""
        self.final_status = "STATUS_READY"
        self.stale_seconds = 0
        """For how long after a PATCH the old READY is shown, and the old revision answers."""
        self.gateway_lag = 0
        """How many connections the gateway drops, as it does until its certificate exists."""
        self.answer = "Paris."
        self.endpoint = None
        self.requests = []
        self.answered_by = []
        """The revision behind each completion."""
        self._items = {"gateway": {}, "deployment": {}}
        self._faults = []
        self._lock = threading.RLock()
        self._servers = [
            Server(("127.0.0.1", 0), type("Routes", (routes,), {"mock": self}))
            for routes in (_ApiRoutes, _GatewayRoutes)
        ]
        self.url, self.gateway_url = (server.url for server in self._servers)

    def __enter__(self):
        for server in self._servers:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.stop()

    @property
    def env(self):
        # With no storage, S3 calls come here too, and are refused.
        storage = self.storage.url if self.storage else self.url
        return {"CW_API_TOKEN": TOKEN, "CW_BASE_URL": self.url, "CW_STORAGE_URL": storage}

    def live(self, kind):
        return {id_: item for id_, item in list(self._items[kind].items()) if item.now()[0]}

    def only(self, kind):
        (item,) = self.live(kind).values()
        return item

    def by_hand(self, kind, body):
        """Create it as someone with curl would, and return its id."""
        return self.route("POST", f"/v1alpha1/inference/{kind}s", body)[kind]["spec"]["id"]

    def count(self, method, route=""):
        return sum(seen == method and route in path for seen, path in self.requests)

    def fail(self, method, route, fault, times=1):
        """`fault` is a (status, body) given in place of the work, or `lost` or a function, which
        come after it: the first drops the answer, and the second is called before it is sent."""
        self._faults += [(method, route, fault)] * times

    def take_fault(self, method, path):
        with self._lock:
            for entry in self._faults:
                if entry[0] == method and entry[1] in path:
                    self._faults.remove(entry)
                    return entry[2]

    def route(self, method, path, body):
        if (method, path) == ("GET", "/v1/cwobject/temporary-credentials/api-token"):
            _require(self.storage, "no access to object storage", 7)
            return self.storage.keys | {
                "Expiration": (datetime.now(UTC) + timedelta(hours=1)).isoformat()
            }
        found = re.fullmatch("/v1alpha1/inference/(gateway|deployment)s(?:/([^/]+))?", path)
        _require(found, "no such route", 5)
        kind, id_ = found.groups()
        with self._lock:
            if (method, id_) == ("GET", "parameters"):
                return self._parameters(kind)
            if (method, id_) == ("GET", None):
                return _without_zeros(
                    {"items": [self._shown(kind, i) for i in self.live(kind).values()]}
                )
            if (method, id_) == ("POST", None):
                return {kind: self._shown(kind, self._create(kind, body), just_created=True)}
            item = self.live(kind).get(id_)
            _require(item, f"{kind} not found", 5)
            if method == "PATCH":
                self._update(kind, item, body)
            elif method == "DELETE":
                self._delete(kind, item)
            return {kind: self._shown(kind, item)}

    def _parameters(self, kind):
        if kind == "gateway":
            return {"zones": [ZONE, "US-WEST-01A"]}
        options = {
            "configOptions": {name: {} for name in FLAGS},
            "envOptions": {name: {} for name in VARIABLES},
        }
        versions = {name: options | {"lifecycle": stage} for name, stage in self.versions.items()}
        gateways = list(self.live("gateway"))
        return _without_zeros(
            {
                "gatewayIds": gateways,
                "resourceParameters": {"instanceTypes": self.instance_types if gateways else []},
                "runtimeParameters": {
                    "runtimeEngineOptions": {"dynamo-vllm": {"versions": versions}}
                },
            }
        )

    def _shown(self, kind, item, just_created=False):
        state = None if just_created else item.now()[0]
        ready = state == "STATUS_READY"
        condition = {"type": "Ready", "status": "STATUS_TRUE"}
        if not ready:
            condition |= {"status": "STATUS_FALSE", "reason": "Loading", "message": "0 of 1 ready"}
        status = {"status": state, "conditions": [condition] if state else []}
        if kind == "deployment":
            status["specRevision"] = str(item.revision)
        elif ready:
            status["endpoints"] = [self.endpoint or self.gateway_url]
        return _without_zeros({"spec": item.spec | {"organizationId": ORG}, "status": status})

    def _create(self, kind, body):
        _validate_shape(kind, body)
        spec = {"id": str(uuid.uuid4()), **copy.deepcopy(body)}
        names = [item.spec["name"] for item in self.live(kind).values()]
        _require(
            spec["id"] not in self._items[kind] and spec["name"] not in names, "already exists", 6
        )
        self._validate(kind, spec, {})
        item = Item(spec)
        seconds, final = (
            (0.1, "STATUS_READY") if kind == "gateway" else (self.load_seconds, self.final_status)
        )
        item.go_through((0, self.loading_status or "STATUS_CREATING", None), (seconds, final, 1))
        self._items[kind][spec["id"]] = item
        return item

    def _update(self, kind, item, body):
        _validate_shape(kind, body)
        for key in ("id", "name", "hotLoad"):
            _require(body.get(key) == item.spec.get(key), f"{key} must be sent unchanged")
        self._validate(kind, body, item.spec)
        restarts = any(
            body.get(key) != item.spec.get(key) for key in ("runtime", "model", "disabled")
        )
        item.spec, item.revision = copy.deepcopy(body), item.revision + 1
        if restarts:
            item.go_through(
                (0, *item.now()),
                (self.stale_seconds, self.loading_status or "STATUS_UPDATING", None),
                (self.stale_seconds + self.load_seconds, self.final_status, item.revision),
            )

    def _delete(self, kind, item):
        users = [
            d for d in self.live("deployment").values() if item.spec["id"] in d.spec["gatewayIds"]
        ]
        _require(not users, "gateway has deployments", 9)
        if item.now()[0] != "STATUS_DELETING":
            item.go_through((0, "STATUS_DELETING", None), (0.2, None, None))

    def _validate(self, kind, spec, before):
        if kind == "gateway":
            _require(set(spec["zones"]) <= set(self._parameters(kind)["zones"]), "unknown zone")
            return
        runtime, scaling, model = spec["runtime"], spec["autoscaling"], spec["model"]
        _require(set(spec["gatewayIds"]) <= set(self.live("gateway")), "gateway not found")
        _require(runtime["engine"] == "dynamo-vllm", "unknown engine")
        stage = self.versions.get(runtime["version"])
        _require(stage and (before or stage != "LIFECYCLE_DEPRECATED"), "version not available")
        _require(set(runtime.get("engineConfig", {})) <= set(FLAGS), "config key not allowed")
        _require(set(runtime.get("engineEnv", {})) <= set(VARIABLES), "env name not allowed")
        _require(spec["resources"]["instanceType"] in self.instance_types, "unknown instance type")
        _require(scaling["max"] >= scaling["min"], "max is below min")
        others = [d.spec for id_, d in self.live(kind).items() if id_ != spec["id"]]
        held = sum(s["resources"]["gpuCount"] * s["autoscaling"]["min"] for s in [*others, spec])
        _require(held <= self.gpu_quota, "organization has no GPU quota for gb300-4x", 8)
        if self.storage:
            _require(
                self.storage.inference_may_read(model["bucket"]), "model bucket is not accessible"
            )
            _require(
                self.storage.objects(model["bucket"], model["path"] + "/"),
                "model path has no objects",
            )

    def complete(self, request):
        for item in self.live("deployment").values():
            model, revision = item.spec["model"], item.now()[1]
            if model["name"] != request.get("model") or not revision or item.spec.get("disabled"):
                continue
            config = item.spec["runtime"].get("engineConfig", {}).get("speculative-config", "{}")
            draft = (
                json.loads(config).get("model", "/tmp/model").replace("/tmp/model", model["path"])
            )
            if self.storage and not self.storage.objects(model["bucket"], f"{draft}/config.json"):
                return 500, {"error": f"no model at {draft}"}
            self.answered_by.append(revision)
            return 200, {
                "choices": [{"message": {"content": self.answer}, "finish_reason": "stop"}]
            }
        return 503, {"error": "no healthy upstream"}


def _validate_shape(kind, body):
    error = jsonschema.exceptions.best_match(
        jsonschema.Draft7Validator(_SCHEMAS[kind]).iter_errors(body)
    )
    _require(error is None, error and f"{error.json_path}: {error.message}")


class _Routes(Handler):
    mock: MockCoreWeave

    def is_authorized(self):
        return self.headers.get("Authorization") in [
            f"Bearer {token}" for token in self.mock.tokens
        ]


class _ApiRoutes(_Routes):
    def do_GET(self):
        raw = self.body()
        self.mock.requests.append((self.command, self.path))
        fault = self.mock.take_fault(self.command, self.path)
        if isinstance(fault, tuple):
            return self.reply(*fault)
        try:
            _require(self.is_authorized(), "invalid token", 16)
            body = json.loads(raw, parse_float=_no_floats) if raw else None
            answer = 200, self.mock.route(self.command, self.path, body)
        except Rejected as rejection:
            answer = rejection.status, rejection.content
        if callable(fault):
            fault()
        if fault == "lost":
            self.close_connection = True
        else:
            self.reply(*answer)

    do_POST = do_PATCH = do_DELETE = do_GET


class _GatewayRoutes(_Routes):
    def do_GET(self):
        raw = self.body()
        if self.mock.gateway_lag:
            self.mock.gateway_lag -= 1
            self.close_connection = True
        elif not self.is_authorized():
            self.reply(401, {"error": "invalid token"})
        elif (self.command, self.path) == ("POST", "/v1/chat/completions"):
            self.reply(*self.mock.complete(json.loads(raw)))
        else:
            self.reply(404, {"error": "the body names no model"})

    do_POST = do_GET
