"""Outcomes that the product does not reach yet. Once it does, the test fails until unmarked."""

import pytest


class WrongOutcome(Exception):
    """Apart from AssertionError, so that a scenario which breaks on the way is a real failure."""


def known_fault(today):
    return pytest.mark.xfail(reason=today, strict=True, raises=WrongOutcome)


def expect(is_right, seen):
    if not is_right:
        raise WrongOutcome(seen)
