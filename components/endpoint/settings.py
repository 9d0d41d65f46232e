"""The keys of stack config that say who can reach the endpoint, and who watches it."""

from typing import Literal

from ...recipes.model import Model


class ExposeSettings(Model):
    type: Literal["ingress", "gateway", "loadBalancer"]


class NetworkPolicy(Model):
    pass


class Monitoring(Model):
    pass
