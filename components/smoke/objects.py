from ..jobs import ScriptJob, script_job
from .args import SmokeTestArgs

_DEADLINE_SECONDS = 3600


def smoke_job(args: SmokeTestArgs) -> ScriptJob:
    env = {"BASE_URL": args.base_url, "MODEL": args.model, "CHECKS": ",".join(args.checks)}
    return script_job(args, "smoke", "smoke", env, _DEADLINE_SECONDS)
