"""A claim that is the user's own. It is only ever mounted."""

from typing import TYPE_CHECKING, Any, ClassVar

from ...kube._client import CLAIM
from ...kube._objects import KubeObject, dig
from ...recipes._problems import Refused
from .args import Attached, CacheDefaults, ModelCacheArgs
from .settings import AccessMode

if TYPE_CHECKING:
    from .resource import Site


class ExistingCacheArgs(ModelCacheArgs):
    """`name` is the claim's."""

    keys: ClassVar[tuple[str, ...]] = ("claim", "user")

    access_mode: AccessMode | None = None

    @classmethod
    def fields_from(cls, given: dict[str, Any], defaults: CacheDefaults) -> dict[str, Any]:
        if "claim" not in given:
            raise Refused.because("cache.claim", "is required. Set it to your claim's name.")
        return {"name": given["claim"], "user": given.get("user")}

    @property
    def is_created(self) -> bool:
        return False

    def objects(self) -> list[KubeObject]:
        return []

    def attach(self, site: "Site") -> Attached:
        live = site.live(CLAIM, self.name)
        return Attached(self.volume.as_claimed(live), dig(live, "metadata", "uid", default=""))
