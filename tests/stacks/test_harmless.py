import pytest

from kimi_serving.stacks._checks.harmless import is_harmless_variable


@pytest.mark.parametrize("prefix", ["VLLM_", "SGLANG_", "NCCL_"])
@pytest.mark.parametrize(("rest", "is_shown"), [("BACKEND", True), ("", False), ("a.b", False)])
def test_a_prefix_alone_does_not_make_a_tuning_variable(prefix, rest, is_shown):
    assert is_harmless_variable(prefix + rest, "Flash-Attn,Triton") is is_shown
