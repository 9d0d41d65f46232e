"""What the vendors published: YAML data, its schema and the catalogue."""

from ._catalogue import Catalogue
from ._problems import Problem, Refused
from ._schema import Target

__all__ = ["Catalogue", "Problem", "Refused", "Target"]
