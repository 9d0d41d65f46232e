"""A claim that is the user's own. It is only ever mounted."""

from typing import Any, ClassVar

from ...inputs._problems import Refused
from ...kube._objects import KubeObject
from .args import CacheDefaults, ModelCacheArgs
from .settings import AccessMode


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
