"""Stand-ins for the vendors' operators, with the quirks that a deployment has to survive."""

from .base import StandIn
from .dra import DraDriver
from .dynamo import DynamoOperator
from .infera import InferaOperator
from .lws import LeaderWorkerSet

STAND_INS: tuple[type[StandIn], ...] = (InferaOperator, DynamoOperator, DraDriver, LeaderWorkerSet)
