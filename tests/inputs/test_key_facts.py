from typing import Annotated

import pytest

from kimi_serving.inputs._key_facts import (
    NotInArgs,
    NotOn,
    OnCoreWeave,
    Only,
    keys_not_in_args,
    unusable_keys,
)
from kimi_serving.inputs._model import Model


class Section(Model):
    plain: int = 0
    everywhere: Annotated[int, OnCoreWeave()] = 0
    not_on_nim: Annotated[int, NotOn("nim", "NIM has none", "Use `plain`.")] = 0
    mode: Annotated[str, NotInArgs("needs a stack.", value="slow")] = ""


class Config(Model):
    for_nim: Annotated[int, Only("nim")] = 0
    partly: Annotated[Section, OnCoreWeave(in_part=True)] = Section()
    wholly: Annotated[Section, OnCoreWeave()] = Section()


SECTION = {"plain": 1, "everywhere": 1, "notOnNim": 1}
CONFIG = Config.parse({"forNim": 1, "partly": SECTION, "wholly": SECTION})


@pytest.mark.parametrize(
    ("platform", "refused"),
    [
        ("nim", ["partly.notOnNim", "wholly.notOnNim"]),
        ("infera", ["forNim"]),
        ("coreweave", ["forNim", "partly.plain", "partly.notOnNim"]),
    ],
)
def test_a_platform_refuses_what_the_fields_say_and_only_if_it_was_typed(platform, refused):
    opt_in = platform == "coreweave"
    assert [problem.key for problem in unusable_keys(CONFIG, platform, opt_in)] == refused
    assert not list(unusable_keys(Config(), platform, opt_in))


def test_the_refusal_gives_the_reason_and_the_next_step():
    assert (
        next(unusable_keys(CONFIG, "nim")).message == "NIM has none. Remove the key. Use `plain`."
    )
    assert (
        next(unusable_keys(CONFIG, "infera")).message
        == "the platform infera cannot use it. Remove the key."
    )


def test_one_value_of_a_key_can_be_kept_from_args():
    slow, fast = (Config.parse({"partly": {"mode": mode}}) for mode in ("slow", "fast"))
    assert list(map(str, keys_not_in_args(slow))) == ["partly.mode: slow needs a stack."]
    assert not list(keys_not_in_args(fast))
