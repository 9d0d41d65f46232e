"""A key is taken whole or refused. No piece of one ever opens the endpoint."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kimi_serving.components._endpoint.keys import keys_text, parse_keys
from kimi_serving.components._scripts.proxy.api_keys import is_usable, split_keys
from kimi_serving.recipes import Refused

ONE, TWO = "a1" * 16, "b2" * 16
WITH_A_SEPARATOR = [
    *("Xk#9fLq27sPw0vTz", "Xk,9fLq27sPw0vTz", "9fLq27sPw0vTz:Xk", "Xk #9fLq27sPw0vTz"),
    *(f"{ONE}#{TWO}", f"{ONE},{TWO}#x", f"{ONE},x", f"#{ONE}"),
]


def in_force(text):
    return [key for _, key in split_keys(text) if is_usable(key)]


@pytest.mark.parametrize("key", WITH_A_SEPARATOR)
@pytest.mark.parametrize(
    "form",
    [lambda key: {"team-a": key, "b": TWO}, lambda key: [TWO, key], str],
    ids=["map", "list", "text"],
)
def test_a_key_with_a_separator_in_it_is_refused(form, key):
    with pytest.raises(Refused) as refusal:
        parse_keys(form(key))
    assert [problem.key for problem in refusal.value.problems] == ["apiKeys"]
    assert not any(piece in str(refusal.value) for piece in ("Xk", "9fLq", ONE))


@pytest.mark.parametrize("key", WITH_A_SEPARATOR)
def test_in_an_existing_secret_it_opens_nothing(key):
    assert in_force(f"{key}\nb:{TWO}") == [TWO]


def test_a_named_key_is_not_named_again():
    with pytest.raises(Refused, match="key 1 cannot be used"):
        parse_keys({"team-a": f"user:{ONE}"})


@pytest.mark.parametrize(
    "text",
    [
        f"{ONE},{TWO}",
        f"a:{ONE},b:{TWO}",
        f"{ONE} #old\n{TWO}\t# new, since May",
        f"\ufeff# ours\r\n a : {ONE} \r\n\r\n{TWO},",
    ],
)
def test_separators_between_whole_keys_work(text):
    assert [key for _, key in parse_keys(text)] == in_force(text) == [ONE, TWO]


@given(st.text("ab#,:=", min_size=1, max_size=30).filter(lambda key: not key.endswith(",")))
def test_a_password_is_never_cut_short(password):
    try:
        stored = in_force(keys_text({"team-a": password}))
    except Refused:
        return
    assert stored == [password] or min(map(len, stored)) >= 16
