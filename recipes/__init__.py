"""What the vendors published: YAML data, its schema and the catalogue."""

from ..inputs._problems import Problem, Refused
from ._catalogue import Catalogue
from ._schema import Target

__all__ = ["Catalogue", "Problem", "Refused", "Target"]
