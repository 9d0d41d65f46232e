"""Stand-ins for the vendors' operators, with the quirks that a deployment has to survive."""

from .base import StandIn
from .infera import Infera

STAND_INS: tuple[type[StandIn], ...] = (Infera,)
