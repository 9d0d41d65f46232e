from .._jobs import ScriptJob, script_job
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
    }
    asking = len(args.checks) * _REQUESTS_PER_CHECK * args.request_seconds
    return script_job(args, "smoke", "smoke", env, _START_SECONDS + args.settle_seconds + asking)
