"""Stand-ins for the vendors' operators, with the quirks that a deployment has to survive."""

from .base import StandIn
from .dra import DraDriver
from .dynamo import Dynamo
from .infera import Infera
from .lws import LeaderWorkerSet

STAND_INS: tuple[type[StandIn], ...] = (Infera, Dynamo, DraDriver, LeaderWorkerSet)
