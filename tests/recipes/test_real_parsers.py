"""Our command lines, given to the engines' real argument parsers. `make test-engines` runs it.

KIMI_SERVING_VLLM_PYTHON and KIMI_SERVING_SGLANG_PYTHON each name a Python that has that engine.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from kimi_serving.components._base.pod_parts import flag_words
from kimi_serving.kube._objects import main_container, values_under
from kimi_serving.recipes import Catalogue
from kimi_serving.recipes._engines.registry import ENGINES
from tests.support import K26, ROOT, config_for, main_of, plan_of, problems_of

pytestmark = [pytest.mark.long, pytest.mark.parametrize("engine", ["vllm", "sglang"])]

SCRIPT = Path(__file__).with_name("engine_parser.py")
FROM_LWS = {"LWS_GROUP_SIZE": "2", "LWS_WORKER_INDEX": "1", "LWS_LEADER_ADDRESS": "leader"}
COREWEAVE = {"coreweave": {"zone": "US-EAST-04A", "bucket": "weights", "orgId": "abc123"}}


def ask(mode, engine, given=None):
    variable = f"KIMI_SERVING_{engine.upper()}_PYTHON"
    python = os.environ.get(variable) or pytest.skip(f"{variable} is not set")
    quiet = {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1"}
    command, env = [python, SCRIPT, mode, engine], os.environ | quiet
    return subprocess.check_output(command, input=json.dumps(given), text=True, env=env)


def parsed(engine, command_lines):
    return json.loads(ask("parse", engine, command_lines))


def command_lines(target):
    """The whole of what the engine is given, where it runs alone. Elsewhere, the engine's part."""
    plan = plan_of(config_for(target), **(COREWEAVE if target.platform == "coreweave" else {}))
    if target.platform == "kubernetes":
        specs = [{"containers": c} for c in values_under(plan.workload.engine, "containers")]
        for spec in specs:
            words = main_container(spec)["args"]
            for name, value in FROM_LWS.items():
                words = [word.replace(f"$({name})", value) for word in words]
            yield words
        return
    for role in map(plan.recipe.role, plan.recipe.worker_roles):
        own = {flag: v for flag, v in role.args.items() if flag not in plan.recipe.image_flags}
        yield ["--model", "m", *flag_words(own)]


def test_the_list_of_flags_is_the_parsers(engine):
    file, listed = ROOT / "recipes" / "_engines" / f"{engine}.json", ask("list", engine)
    if os.environ.get("KIMI_SERVING_REGENERATE"):
        file.write_text(listed)
    assert file.read_text() == listed


def test_the_flags_of_every_target_are_accepted_or_listed_as_the_images_own(engine):
    targets = [target for target in Catalogue.load().targets if target.engine == engine]
    cases = [(str(target), words) for target in targets for words in command_lines(target)]
    wrong = ("a misspelt flag", ["--model", "m", "--max-num-sqs", "1"])
    verdicts = parsed(engine, [words for _, words in [*cases, wrong]])
    print(f"{engine}: {len(targets)} targets, {len(cases)} command lines")
    errors = {
        name: v["error"]
        for (name, _), v in zip([*cases, wrong], verdicts, strict=True)
        if "error" in v
    }
    assert list(errors) == ["a misspelt flag"], errors


def test_no_flag_that_is_listed_as_an_images_own_is_the_engines(engine):
    catalogue = Catalogue.load()
    fragments = [name for t in catalogue.targets if t.engine == engine for name in t.fragments]
    own = {flag for name in fragments for flag in catalogue.fragments[name].image_flags}
    assert own and not own & set(json.loads(ask("list", engine))["flags"])


OVERRIDES = {
    "vllm": [
        ({"-tp": 8, "-pp": 1, "max_num_seqs": 3}, "max_num_seqs", 3),
        ({"-O2": True}, "optimization_level", "2"),
        ({"disable-prefix-caching": True}, "enable_prefix_caching", False),
        ({"max-model-len": "8k"}, "max_model_len", 8000),
        (
            {"speculative-config.num_speculative_tokens": 5},
            "speculative_config",
            {
                "model": "lightseekorg/kimi-k2.6-eagle3-mla",
                "method": "eagle3",
                "num_speculative_tokens": 5,
            },
        ),
        *(({"max-num-seqs": value}, None, None) for value in ("many", 1.5, True, [1, 2])),
        ({"enforce-eager": 1}, None, None),
    ],
    "sglang": [
        ({"page_size": 16, "tensor_parallel_size": 8}, "page_size", 16),
        ({"pp": 1, "dp": 1, "dcp": 2}, "dcp_size", 2),
        ({"mem-fraction-static": "85%"}, None, None),
        ({"cuda-graph-bs-decode": [1, "two"]}, None, None),
    ],
}


def test_the_parser_reads_an_override_as_we_do_and_refuses_what_we_refuse(engine):
    config = {**K26, "platform": "kubernetes", "engine": ENGINES[engine].name}
    cases = OVERRIDES[engine]
    plans = [plan_of(config, workers={"args": args}) for args, _, _ in cases]
    verdicts = parsed(engine, [main_of(plan, "worker")["args"] for plan in plans])
    for (args, field, value), verdict in zip(cases, verdicts, strict=True):
        is_refused = bool(problems_of(config, workers={"args": args}))
        assert ("error" in verdict) == is_refused == (field is None), (args, verdict.get("error"))
        assert field is None or verdict["values"][field] == value
