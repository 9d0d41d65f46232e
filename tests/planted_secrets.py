"""Made-up secrets, the forms in which one could leak, and manifests that hide them."""

import base64
import hashlib
import json
import string
from urllib.parse import quote

from tests.operations.test_import import config_map, deployment

SERVE = ["acme/Chat-70B", "-tp", "4"]
_ALPHANUMERIC = string.ascii_letters + string.digits


def generated_key(random):
    """Of no vendor's shape, so that only care can keep it out of sight."""
    return "k7Q" + "".join(random.choices(_ALPHANUMERIC, k=29))


def password(random):
    """What a person would choose: nothing about it says that it is a secret."""
    word = "".join(random.choices(string.ascii_lowercase, k=random.randint(8, 12)))
    return f"zq{word}{random.choice(['', '7', '2024'])}"


def leaks(secrets, places):
    """The names of those `places` whose text holds a secret, or one encoded or hashed."""
    forms = [form for secret in secrets for form in _forms(secret)]
    return [name for name, text in places.items() if any(form in text for form in forms)]


def _forms(secret):
    content = secret.encode()
    # At each alignment that it can have inside a longer value.
    encoded = [base64.b64encode(content[shift:]).decode()[:-4] for shift in range(3)]
    digest = hashlib.sha256(content).hexdigest()[:16]
    ends = [secret[:12], secret[-12:], secret.lower(), quote(secret)]
    return [*ends, digest, *(text for text in encoded if len(text) >= 8)]


def _variable(name, value):
    return {"env": [{"name": name, "value": value}]}


def _script(text):
    return {"command": ["sh", "-c"], "args": [text]}


def _sidecar(key="containers", **fields):
    return {"pod": {key: [{"name": "helper", "image": "helper:1", **fields}]}}


def _volume(**source):
    mounts = [{"name": "extra", "mountPath": "/extra"}]
    return {"pod": {"volumes": [{"name": "extra", **source}]}, "volumeMounts": mounts}


def _flags(*words):
    return {"args": [*SERVE, *words]}


_LAUNCH = " ".join(["vllm serve", *SERVE])
# Each puts a text into a Deployment. No name beside it need give it away.
HIDING_PLACES = {
    "variable": lambda s: _variable("PGPASSWORD", s),
    "innocent variable": lambda s: _variable("WAREHOUSE", s),
    "tuning variable": lambda s: _variable("LMCACHE_REDIS_PW", s),
    "address in a variable": lambda s: _variable("LMCACHE_REMOTE_URL", f"redis://:{s}@cache:6379"),
    "address with no scheme": lambda s: _variable("VLLM_STORE", f"me:{s}@tcp(db)/models"),
    "query in a variable": lambda s: _variable("HF_ENDPOINT", f"https://hub.example/?t={s}"),
    "connection string": lambda s: _variable("STORE", f"Server=db;Uid=me;Pwd={s}"),
    "header in a variable": lambda s: _variable("OTEL_EXPORTER_OTLP_HEADERS", f"x-team={s}"),
    "key flag": lambda s: _flags("--api-key", s, f"{s}2"),
    "key by way of a variable": lambda s: _flags("--api-key=$(VLLM_A)") | _variable("VLLM_A", s),
    "token flag": lambda s: _flags(f"--hf-token={s}"),
    "unknown flag": lambda s: _flags("--plugin-login", s),
    "flag from a variable": lambda s: _flags("--plugin-login", "$(A)") | _variable("A", s),
    "JSON flag": lambda s: _flags("--kv-transfer-config", json.dumps({"x": {"redisPassword": s}})),
    "dotted flag": lambda s: _flags("--model-loader-extra-config.auth.user", s),
    "address in a flag": lambda s: _flags("--otlp-traces-endpoint", f"https://o.example/v1?k={s}"),
    "model": lambda s: {"args": [f"https://files.example/m?sig={s}", *SERVE[1:]]},
    "exported": lambda s: _script(f"export WAREHOUSE={s}\n{_LAUNCH}"),
    "before the command": lambda s: _script(f"WAREHOUSE='{s}' {_LAUNCH}"),
    "default": lambda s: _script(f"{_LAUNCH} --plugin-login ${{LOGIN:-{s}}}"),
    "other command": lambda s: _script(f"mysql -p{s} && {_LAUNCH}"),
    "here-document": lambda s: _script(f"cat > /tmp/login <<EOF\n{s}\nEOF\n{_LAUNCH}"),
    "here-string": lambda s: _script(f"login <<< {s}; {_LAUNCH}"),
    "wrapper": lambda s: {"command": ["/bin/unseal", s, "vllm", "serve"]},
    "env command": lambda s: {"command": ["env", f"WAREHOUSE={s}", "vllm", "serve"]},
    "hook": lambda s: {"lifecycle": {"preStop": {"exec": {"command": ["leave", "-u", s]}}}},
    "probe header": lambda s: {
        "livenessProbe": {"httpGet": {"port": 1, "httpHeaders": [{"name": "X", "value": s}]}}
    },
    "probe query": lambda s: {"readinessProbe": {"httpGet": {"port": 1, "path": f"/?k={s}"}}},
    "sidecar variable": lambda s: _sidecar(**_variable("WAREHOUSE", s)),
    "sidecar flag": lambda s: _sidecar(args=["--requirepass", s]),
    "sidecar word": lambda s: _sidecar(command=["ship"], args=[s]),
    "sidecar's first argument": lambda s: _sidecar(args=[s]),
    "sidecar probe": lambda s: _sidecar(livenessProbe={"exec": {"command": ["ping", f"-a{s}"]}}),
    "init script": lambda s: _sidecar("initContainers", **_script(f"curl -u me:{s} http://a")),
    "volume": lambda s: _volume(csi={"driver": "d", "volumeAttributes": {"login": s}}),
    "mount option": lambda s: _volume(
        csi={"driver": "d", "volumeAttributes": {"mountOptions": f"user=me,pass={s}"}}
    ),
    "flexVolume": lambda s: _volume(flexVolume={"driver": "d", "options": {"login": s}}),
    "annotation": lambda s: {"metadata": {"annotations": {"example.com/login": s}}},
    "label": lambda s: {"metadata": {"labels": {"example.com/login": s}}},
    "ConfigMap": lambda s: {
        "envFrom": [{"configMapRef": {"name": "site"}}],
        "others": [config_map("site", {"WAREHOUSE": s})],
    },
    "config file": lambda s: {
        **_volume(configMap={"name": "options"}),
        **_flags("--config", "/extra/c.yaml"),
        "others": [config_map("options", {"c.yaml": f"api-key: {s}\nplugin-login: {s}"})],
    },
    "Secret": lambda s: {
        "others": [{"kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": s}}]
    },
}
# Where a word is an ordinary value, so that only a generated key can be told from one.
KEY_HIDING_PLACES = {
    "key in a tuning variable": lambda s: _variable("VLLM_LICENCE", s),
    "key in a path": lambda s: _variable("HOOK_PATH", f"/services/{s}"),
    "key in a known flag": lambda s: _flags("--otlp-traces-endpoint", f"https://o.example/{s}"),
    "key in JSON": lambda s: _flags("--kv-transfer-config", json.dumps({"x": {"y": [s]}})),
    "key for a controller": lambda s: {"metadata": {"annotations": {"prometheus.io/param_k": s}}},
}


def manifests(parts, kind="Deployment"):
    """The documents of one deployment with all of `parts`, as far as they go together."""
    main, pod, metadata, others = {}, {}, {}, []
    for part in map(dict, parts):
        others += part.pop("others", [])
        metadata |= part.pop("metadata", {})
        pod |= part.pop("pod", {})
        main |= part | {"env": [*main.get("env", []), *part.get("env", [])]}
    if "volumeMounts" in main:
        main["volumeMounts"] += [{"name": "weights", "mountPath": "/root/.cache/huggingface"}]
    item = deployment(pod, **main)
    template = item["spec"]["template"]
    template["metadata"] |= metadata
    # As `kubectl apply` leaves it.
    last = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(item)}
    item["metadata"]["annotations"] = last
    if kind == "DynamoGraphDeployment":
        frontend = {"spec": {"containers": [{"name": "main", "image": "runtime:1"}]}}
        components = [
            {"name": "Frontend", "type": "frontend", "podTemplate": frontend},
            {"name": "Worker", "podTemplate": template},
        ]
        item |= {"kind": kind, "spec": {"backendFramework": "vllm", "components": components}}
    elif kind != "Deployment":
        leader = deployment()["spec"]["template"] if kind == "other ranks" else template
        shape = {"size": 2, "leaderTemplate": leader, "workerTemplate": template}
        item |= {"kind": "LeaderWorkerSet", "spec": {"leaderWorkerTemplate": shape}}
    return [item, *others]


# Every form of `apiKeys`, from a function that makes a key.
API_KEY_FORMS = {
    "one": lambda key: key(),
    "commas": lambda key: f"{key()},{key()}",
    "named lines": lambda key: f"# ours\nalice:{key()}\r\nbob: {key()}  # rotated\n",
    "list": lambda key: [key(), f"carol:{key()}"],
    "map": lambda key: {"alice": key(), "bob": f"{key()}, {key()}"},
}
# These may be refused, and no refusal may quote one.
AWKWARD_KEY_FORMS = {
    "space": lambda key: f"{key()} {key()}",
    "hash": lambda key: {"alice": f"{key()}#{key()}"},
    "quote": lambda key: [f'{key()}"; }}'],
    "not ASCII": lambda key: f"{key()}é",
    "too long": lambda key: key() * 40,
    "nested": lambda key: {"alice": {"key": key()}},
    "key for a name": lambda key: {f"{key()}/": "alice"},
    "broken JSON": lambda key: f'{{"alice": "{key()}',
}


class Planter:
    """Makes keys, and remembers them."""

    def __init__(self, random):
        self.random, self.planted = random, []

    def key(self):
        self.planted.append(generated_key(self.random))
        return self.planted[-1]
