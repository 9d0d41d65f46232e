"""What the vendors published: YAML data, its schema and the catalogue."""

from .catalogue import Catalogue
from .problems import Problem, Refused
from .schema import Target

__all__ = ["Catalogue", "Problem", "Refused", "Target"]
