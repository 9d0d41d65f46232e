"""What Dynamo's operator or Grove would reject, or silently get wrong."""

import re
from collections.abc import Iterator

from ....inputs._problems import Problem
from ....kube._objects import main_container, name_of
from ..._base.check import check
from ..._base.pod_parts import references
from ..._engine.pods import config_key
from ..._engine.workload import PodGroup, Workload
from .args import DynamoArgs
from .objects import GROVE_NAME_BUDGET, SHORTEST_GROVE_NAME, grove_room

_LABEL_LIMIT = 63


@check("names", "pods")
def _name_problems(args: DynamoArgs, workload: Workload) -> list[Problem]:
    """On Dynamo, a name too long for its labels or for Grove."""
    problems, graph = [], name_of(workload.engine)
    if (over := len(f"{args.namespace}-{graph}") - _LABEL_LIMIT) > 0:
        message = (
            f"Dynamo labels pods with {args.namespace}-{graph}, and a label holds {_LABEL_LIMIT} "
            f"characters. Shorten `name` or `namespace` by {over}."
        )
        problems.append(Problem("name", message))
    if grove_room(args) < SHORTEST_GROVE_NAME:
        message = (
            f"the component {args.worker_name} is over Grove's budget of {GROVE_NAME_BUDGET} "
            "characters for names. Keep `options.workerName` to 16."
        )
        problems.append(Problem("recipes", message))
    return problems


@check("image-tag", "pods")
def _image_problems(_: DynamoArgs, workload: Workload) -> Iterator[Problem]:
    """On Dynamo, an image whose tag is not a version."""
    for group in workload.groups:
        image = str(main_container(group.spec).get("image"))
        tag = image.partition("@")[0].rpartition("/")[2].partition(":")[2]
        if not re.match(r"v?\d+\.\d+\.\d+", tag):
            yield Problem(
                f"{config_key(group.role)}.image",
                f"got {image}. Dynamo reads the runtime's version from the tag and rejects any "
                "other, so use a tag that starts like 1.7.0.",
            )


def env_order_problems(group: PodGroup) -> list[Problem]:
    env = {
        item["name"]: item.get("value", "") for item in main_container(group.spec).get("env", [])
    }
    return [
        Problem(
            f"{config_key(group.role)}.env.{name}",
            f"Dynamo's operator sorts variables by name, so $({needed}) would not be expanded "
            f"here. Write the value out, or rename {needed} so that it sorts before {name}.",
        )
        for name, value in env.items()
        for needed in references(str(value))
        if needed in env and needed > name
    ]
