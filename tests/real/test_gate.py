"""The gate, between two revisions of real SGLang. The tests run in order."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from kimi_serving.stacks._change.words import WAY_BACK
from tests.real.stacks import SMALL
from tests.support import QUESTION

SGLANG = {
    "recipes": [str(Path(__file__).with_name("sglang-cpu.yaml"))],
    "model": "smollm2",
    "gpu": "cpu",
    "engine": "sglang",
    "weights": {"prePull": False, "checkAtStart": False},
    "workers": {"resources": SMALL},
}
# It renders a lone question as the model's own template does, and so passes the smoke test.
FORGETFUL_TEMPLATE = """<|im_start|>system
You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>
<|im_start|>user
{{ messages[-1]['content'] }}<|im_end|>
<|im_start|>assistant
{{ '' }}"""
EARLIER_TURN = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}]


def flags(args):
    return {"workers": {"args": args}}


@contextlib.contextmanager
def a_client(stack):
    """Gives a list with the prompt tokens of each answer, which tell the two templates apart."""
    messages = [*EARLIER_TURN, *QUESTION["messages"]]
    request = {"model": stack.served_model, "messages": messages, "max_tokens": 1}
    url, counts, ending = f"{stack.base_url}/chat/completions", [], threading.Event()

    def keep_asking():
        while not ending.wait(1):
            reply = httpx.post(url, json=request, timeout=60, trust_env=False).raise_for_status()
            counts.append(reply.json()["usage"]["prompt_tokens"])

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        try:
            yield counts
        finally:
            ending.set()
        asking.result()


def test_a_broken_chat_template_reaches_no_client(stack):
    assert "Gate passed" in stack.up(SGLANG)
    (stack.volume / "forgetful.jinja").write_text(FORGETFUL_TEMPLATE)
    serving = stack.status()[1]["requests"]

    with a_client(stack) as counts:
        said = stack.failed_up(SGLANG, flags({"chat-template": "/model-cache/forgetful.jinja"}))

    print(f"\n{len(counts)} answers meanwhile.\n{said[said.rfind('error:') :]}")
    assert "Smoke test passed" in said and "failed the gate" in said and WAY_BACK in said, said
    assert "now make other prompts: a system message" in said and "an earlier turn" in said
    assert len(counts) > 10 and len(set(counts)) == 1
    code, status = stack.status()
    assert (code, status["requests"]) == (1, serving)


@pytest.mark.parametrize(
    "args",
    [
        {"max-running-requests": 4},
        {"disable-radix-cache": True},
        {"chunked-prefill-size": 512},
        {"schedule-policy": "lpm"},
        {"stream-interval": 4},
    ],
    ids=lambda args: next(iter(args)),
)
def test_a_harmless_flag_passes(stack, args):
    serving = stack.status()[1]["requests"]["stable"]
    said = stack.up(SGLANG, flags(args))
    print(next(line for line in said.splitlines() if "Gate passed" in line))
    assert f"right, against {serving}" in said
    assert stack.status()[1]["requests"]["stable"] != serving
