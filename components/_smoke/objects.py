from .._base.jobs import ScriptJob, script_job
from .._base.pod_parts import from_secret
from .._engine.guard import KEY_ENTRY
from .args import SmokeTestArgs

_START_SECONDS = 1800  # To find a node and pull the image.
_REQUESTS_PER_CHECK = 2


def smoke_job(args: SmokeTestArgs) -> ScriptJob:
    env = {
        "BASE_URL": args.base_url,
        "MODEL": args.model and args.model.replace("$", "$$"),
        "CHECKS": ",".join(args.checks),
        "SETTLE_SECONDS": args.settle_seconds,
        "REQUEST_SECONDS": args.request_seconds,
        "JUDGE_CONTENT": None if args.judge_content else "no",
        "ENGINE": args.engine_name,
        "ENGINE_KEY": args.engine_key_secret and from_secret(args.engine_key_secret, KEY_ENTRY),
        "PROXY_URL": args.proxy_url,
        "KEYS_FILE": args.key_secret and "/keys/keys",
        "TRACK": args.track,
    }
    pod = None
    if args.key_secret:
        name, entry = args.key_secret
        keys = {"secretName": name, "items": [{"key": entry, "path": "keys"}]}
        mount = {"name": "keys", "mountPath": "/keys", "readOnly": True}
        pod = {
            "containers": [{"name": "main", "volumeMounts": [mount]}],
            "volumes": [{"name": "keys", "secret": keys}],
        }
    questions = len(args.checks) + bool(args.proxy_url)
    asking = questions * _REQUESTS_PER_CHECK * args.request_seconds
    timeout = _START_SECONDS + args.settle_seconds + asking
    purpose = "canary" if args.track == "canary" else "smoke"
    return script_job(args, purpose, "smoke", env, timeout, pod=pod)
