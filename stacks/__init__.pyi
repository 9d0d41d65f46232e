from ._config.settings import Settings as Settings
from ._deploy.program import run as run
from ._deploy.recipe_args import RecipeArgs as RecipeArgs
from ._deploy.recipe_args import recipe_args as recipe_args
from ._deploy.serving import KimiServing as KimiServing
