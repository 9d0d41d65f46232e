from ._config.settings import Settings as Settings
from ._deploy.program import run as run
from ._deploy.serving import KimiServing as KimiServing
