"""The commands that point a user's own shell at the embedded cluster."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from ..recipes._catalogue import Catalogue
from ._embedded import EmbeddedCluster
from ._folder import ClusterFolder
from ._operators.charts import write_chart
from ._toolchain.packages import CONTROL_PLANE, pulumi_program
from ._toolchain.small_model import small_model_folder
from ._workspace import is_withheld, pulumi_env

PROJECT_VARIABLE = "KIMI_SERVING_PROJECT"


def shell_commands(cluster: EmbeddedCluster, project: Path | None = None) -> str:
    """For a POSIX shell to `eval`. `project` is the generated project of a staged stack."""
    small_model_folder()  # Now, since the hub would keep its first caller waiting.
    wanted = pulumi_env(cluster.folder)
    exports = {
        name: value
        for name, value in wanted.items()
        if is_withheld(name) or value != os.environ.get(name)
    }
    exports |= {
        "PATH": _path(cluster.folder),
        # Without its variables, AWS's SDK would turn to the files in ~/.aws.
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "KIMI_SERVING_HUB": cluster.hub_url,
        **_charts(cluster.folder),
        **({PROJECT_VARIABLE: str(project)} if project else {}),
    }
    stale = [name for name in os.environ if name not in wanted or name == PROJECT_VARIABLE]
    return _script(exports, stale)


def _script(exports: Mapping[str, str], stale: list[str]) -> str:
    # A shell can neither read nor unset a variable whose name is not an identifier.
    unset = sorted(name for name in stale if name not in exports and name.isidentifier())
    lines = [shlex.join(["unset", *unset])] if unset else []
    lines += [f"export {name}={shlex.quote(value)}" for name, value in exports.items()]
    return "\n".join(lines)


def _path(folder: ClusterFolder) -> str:
    """Links to the two programs, since Pulumi's own folder has a `python` that hides the user's."""
    links = folder.part("bin")
    for program in (Path(pulumi_program()), Path(CONTROL_PLANE.program("kubectl"))):
        if program.parent != links:
            (links / program.name).unlink(missing_ok=True)
            (links / program.name).symlink_to(program)
    rest = [entry for entry in os.get_exec_path() if entry != str(links)]
    return os.pathsep.join([str(links), *rest])


def _charts(folder: ClusterFolder) -> dict[str, str]:
    return {
        f"KIMI_SERVING_CHART_{name.upper()}": str(
            write_chart(folder.part("charts"), name, chart.version)
        )
        for name, chart in Catalogue.load().operators.items()
    }
