"""The init container that hands rclone to a download gets the real program."""

from ....components._weights.objects import RCLONE_IN_IMAGE
from ..._toolchain.packages import RCLONE
from ..container import Container
from .base import Finished, Program


def start(container: Container) -> Program | None:
    if len(container.argv) != 3 or container.argv[:2] != ["cp", RCLONE_IN_IMAGE]:
        return None
    copy = container.path(container.argv[2])
    copy.unlink(missing_ok=True)
    copy.symlink_to(RCLONE.program("rclone"))
    return Finished(0)
