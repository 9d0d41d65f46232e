"""Creates or finds an AWS file system, and puts a volume and a claim in front of it."""

from ....inputs._problems import Refused
from ....kube._client import Kind
from ....kube._objects import KubeObject
from ..builder import Attached, CacheBuilder, uid_of
from .account import Account, FileSystem
from .args import AwsCacheArgs, EfsCacheArgs, FsxCacheArgs
from .driver import install_driver
from .efs import efs_file_system
from .fsx import lustre_file_system


def attach_aws(args: AwsCacheArgs, builder: CacheBuilder, live: KubeObject | None) -> Attached:
    driver = builder.live(Kind("storage.k8s.io/v1", "CSIDriver"), args.driver, namespaced=False)
    account = Account(builder, args)
    if live and args.is_created and not account.found("file-system"):
        raise Refused.because(
            "cache",
            f"the claim {args.name} exists, and no file system in this account and region is "
            f"tagged {args.key}. Check `cache.region` and your AWS credentials. If it was "
            f"deleted, delete the claim and the volume {args.volume_name} too.",
        )
    if builder.cluster and not driver and not args.install_driver:
        account.warn(f"{args.driver} was not found. Install it, or set `cache.installDriver`.")
    system = _file_system(account, args)
    after = [*system.ready, *([install_driver(account)] if args.install_driver else [])]
    volume = builder.keep("volume", args.volume_object(system.handle, system.attributes), after)
    claim = args.static_claim()
    claim["metadata"] |= {"annotations": system.notes} if system.notes else {}
    return Attached(args.volume, uid_of(builder.keep("claim", claim, [volume])))


def _file_system(account: Account, args: AwsCacheArgs) -> FileSystem:
    if isinstance(args, FsxCacheArgs):
        return lustre_file_system(account, args)
    assert isinstance(args, EfsCacheArgs)
    return efs_file_system(account, args)
