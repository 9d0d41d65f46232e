"""What comes from NGC: the Secrets made from its key, and the Job that fetches tuning files."""

import base64
import json
from typing import Any

from ....kube._objects import KubeObject
from ..._base.jobs import JobOwner, ScriptJob, script_job
from ..._base.names import HIDDEN, digest, metadata, secret
from ..._base.pod_parts import from_secret
from .args import NimArgs

_KEY = "NGC_API_KEY"
_USER = "$oauthtoken"
_DEADLINE_SECONDS = 900
NIM_USER = 1000


def docker_config(api_key: str) -> str:
    key = api_key.strip()
    auth = base64.b64encode(f"{_USER}:{key}".encode()).decode()
    return json.dumps({"auths": {"nvcr.io": {"username": _USER, "password": key, "auth": auth}}})


def pull_secret_name(args: NimArgs) -> str:
    return f"{args.name}-ngc-pull"


def pull_secret(args: NimArgs, config: Any) -> KubeObject:
    item = secret(pull_secret_name(args), args.namespace, args.name, {".dockerconfigjson": config})
    return {**item, "type": "kubernetes.io/dockerconfigjson"}


def key_secret(args: NimArgs, api_key: Any) -> KubeObject:
    return secret(f"{args.name}-ngc-key", args.namespace, args.name, {_KEY: api_key})


def config_map_key(file: str) -> str:
    return file.rpartition("/")[2]


def tuning_map_name(args: NimArgs) -> str:
    """A version of an NGC resource never changes, so the request stands for the content."""
    return args.config_map or f"{args.name}-tuning-{digest([args.resource, args.tuning_files])}"


def tuning_map(args: NimArgs, data: Any) -> KubeObject:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata(tuning_map_name(args), args.namespace, args.name),
        "immutable": True,
        "data": data,
    }


def fetch_job(args: NimArgs) -> ScriptJob:
    env = {
        "NGC_RESOURCE": args.resource,
        "NGC_FILES": args.tuning_files,
        "NGC_ORG": args.org,
        "NGC_URL": args.mirror,
        _KEY: from_secret(args.api_key_secret or f"{args.name}-ngc-key", _KEY),
    }
    owner = JobOwner(name=args.name, namespace=args.namespace, jobs=args.jobs, images=args.images)
    return script_job(owner, "tuning", "ngc", env, _DEADLINE_SECONDS, user=NIM_USER)


def ngc_objects(args: NimArgs) -> list[KubeObject]:
    objects = [pull_secret(args, HIDDEN)] if args.has_api_key else []
    if args.config_map:
        return objects
    fetched = {config_map_key(file): "[fetched from NGC]" for file in args.tuning_files}
    key = [key_secret(args, HIDDEN)] if args.has_api_key else []
    return [*objects, *key, *fetch_job(args).objects(), tuning_map(args, fetched)]
