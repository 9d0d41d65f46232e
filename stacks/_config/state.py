"""What Pulumi's state says about a stack, beyond its outputs."""

from dataclasses import dataclass

STACK_ID = "stackId"


@dataclass(frozen=True)
class StackState:
    id: str
    """Random, and kept in the state. It tells two stacks of one project and name apart."""
    uids: frozenset[str] = frozenset()
    """Of the Kubernetes objects in the state. A record that has no id yet is known by its uid."""
    name: str | None = None
    namespace: str | None = None
    """Where its record is, if it has got as far as writing one."""
    cluster_id: str | None = None
    coreweave_owner: str | None = None
    """The mark of its CoreWeave ids, which must not change once there are some."""
