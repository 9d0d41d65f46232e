import json
import os

from tests.mocks.scripted_endpoint import ScriptedEndpoint, completion
from tests.support import ROOT, cli


def test_any_url_is_asked_for_what_a_stack_file_claims():
    with ScriptedEndpoint() as endpoint:
        arguments = (ROOT / "Pulumi.mi355x-pd.yaml", "--url", endpoint.url, "--model", "kimi")
        done = cli("smoke", *arguments, "--json", env=os.environ | {"KIMI_SERVING_API_KEY": "k-1"})
    assert done.returncode == 0, done.stderr
    asked = list(json.loads(done.stdout)["checks"])
    assert asked == ["text", "streaming", "tools", "reasoning", "image"]
    assert {header for _, _, header in endpoint.requests} == {"Bearer k-1"}


def test_a_failed_check_exits_1_and_a_wrong_call_2():
    with ScriptedEndpoint() as endpoint:
        endpoint.script["tools"] = completion("Sunny.")
        failed = cli("smoke", "--url", endpoint.url, "--check", "text,tools")
        wrong = cli("smoke", "--url", endpoint.url, "--check", "tool")
    assert (failed.returncode, wrong.returncode) == (1, 2)
    assert "tool call parser" in failed.stderr
    assert "Did you mean tools?" in wrong.stderr
    assert "Traceback" not in failed.stderr + wrong.stderr
