"""The proxy's discovery runs for real, against the API server and with its own account's token."""

import sys

from ....components._endpoint.proxy import ACCOUNT_FOLDER
from ....components._scripts.proxy.discovery import DNS_PORT
from ..container import Container
from .base import Process, Program
from .job_script import account_env, is_our_script


def start(container: Container) -> Program | None:
    if container.argv[-1:] != ["job.discovery"] or not is_our_script(container):
        return None
    env = account_env(container, container.path(ACCOUNT_FOLDER))
    # Here all pods share one loopback.
    env |= {"DNS_HOST": container.ip, "DNS_PORT": str(DNS_PORT)}
    return Process(container, [sys.executable, "-B", *container.argv[1:]], env)
