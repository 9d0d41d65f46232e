from typing import Literal

from ...recipes.model import Model
from ...recipes.values import DnsLabel
from ..names import Name

PORT = 8000


class EndpointArgs(Model):
    name: Name
    namespace: DnsLabel
    selector: dict[str, str]
    target_port: int

    @property
    def internal_url(self) -> str:
        return f"http://{self.name}.{self.namespace}.svc:{PORT}/v1"

    @property
    def auth(self) -> Literal["none", "bearer"]:
        return "none"
