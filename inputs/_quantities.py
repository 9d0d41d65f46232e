"""Reads Kubernetes quantities, and sizes as people spell them."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator

from ._values import Text

_NUMBER = r"(?:[0-9]{1,19}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})"
_SUFFIXES = {
    "": Decimal(1),
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate("kMGTPE", 1)},
    **{suffix: Decimal(1000) ** -power for power, suffix in enumerate("mun", 1)},
    **{f"{suffix}i": Decimal(1024) ** power for power, suffix in enumerate("KMGTPE", 1)},
}


_QUANTITY = re.compile(r"\+?((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)([A-Za-z]*)")


def quantity(text: str | int | float) -> Decimal:
    """The value of a Kubernetes quantity such as 500m or 2Ti. Raises ValueError."""
    match = _QUANTITY.fullmatch(str(text))
    if not match or match[2] not in _SUFFIXES:
        raise ValueError(f"got {text!r}. Give a quantity such as 500m, 64Gi or 2Ti.")
    return Decimal(match[1]) * _SUFFIXES[match[2]]


def canonical_quantity(text: str) -> str:
    """The API server's spelling. Operators write it back, so any other would show as a diff."""
    value = quantity(text)
    binary = text.endswith("i") and value % 1 == 0
    units = [suffix for suffix in _SUFFIXES if not suffix or suffix.endswith("i") == binary]
    for suffix in sorted(units, key=_SUFFIXES.__getitem__, reverse=True):
        if value and value % _SUFFIXES[suffix] == 0:
            return f"{int(value / _SUFFIXES[suffix])}{suffix}"
    return "0"


def amount(text: str, in_bytes: bool) -> str:
    """A Kubernetes quantity. Bytes may be in any usual spelling: 2TB is 2T, and 2tib is 2Ti."""
    text = text.strip()
    if in_bytes and re.fullmatch(rf"{_NUMBER} ?m", text):
        raise ValueError(f"got {text!r}, which Kubernetes reads as thousandths. Use M or Mi.")
    if in_bytes and (size := re.fullmatch(rf"({_NUMBER}) ?([kmgtp]i?)b?", text.lower())):
        return size[1] + ("k" if size[2] == "k" else size[2].capitalize())
    if not re.fullmatch(rf"{_NUMBER}([eE][-+]?[0-9]|[mkMGTP]|[KMGTP]i)?", text):
        example = "64Gi or 2TB" if in_bytes else "8 or 500m"
        raise ValueError(f"got {text[:80]!r}. Give a quantity such as {example}.")
    return text


def _size(text: str) -> str:
    match = re.fullmatch(r"\s*([0-9]{1,15}(?:\.[0-9]{1,6})?)\s*([kmgtp]i?)b?\s*", text.lower())
    if not match or not float(match[1]):
        raise ValueError(f"got {text!r}. Give a size with its unit, such as 200Gi, 2Ti or 2TB.")
    unit = "k" if match[2] == "k" else match[2].capitalize()
    size = canonical_quantity(match[1] + unit)
    if quantity(size) >= 2**63:
        raise ValueError(f"got {text!r}, which is more than Kubernetes can count. Give less.")
    return size


Size = Annotated[Text, AfterValidator(_size)]
"""Bytes, in any usual spelling. T and TB are powers of 1000; Ti and TiB are powers of 1024."""
