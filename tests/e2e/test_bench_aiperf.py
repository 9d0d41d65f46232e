"""Real AIPerf, in both releases, against a local endpoint whose pace is known."""

import json
import os
import subprocess

import pytest

from kimi_serving.components.scripts.bench_commands import RELEASES, Subject, scenario_config
from kimi_serving.components.scripts.bench_export import read_export
from kimi_serving.components.scripts.bench_inputs import link_tokenizer
from kimi_serving.recipes.yaml_text import to_yaml
from kimi_serving.rehearsal.toolchain.aiperf import aiperf_python
from kimi_serving.rehearsal.toolchain.small_model import small_model_folder
from tests.mocks.paced_endpoint import FIRST_TOKEN_SECONDS, MOST_TOKENS, PacedEndpoint
from tests.support import K26, cli

MODEL = "moonshotai/Kimi-K2.6"
KEY = "a-key-for-this-test-only"


@pytest.fixture
def env(tmp_path):
    """Offline, with the small model's tokenizer in the hub cache under Kimi's name."""
    model = tmp_path / "served" / "hub" / "models--moonshotai--Kimi-K2.6"
    (model / "snapshots").mkdir(parents=True)
    (model / "snapshots" / ("a" * 40)).symlink_to(small_model_folder())
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text("a" * 40)
    link_tokenizer(tmp_path / "served", MODEL, tmp_path / "home")
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
    return os.environ | offline | {"HF_HOME": str(tmp_path / "home"), "KIMI_SERVING_API_KEY": KEY}


def _bench(tmp_path, env, endpoint, *options):
    file = tmp_path / "Pulumi.url.yaml"
    file.write_text(to_yaml({"config": {f"kimi-serving:{k}": v for k, v in K26.items()}}))
    out = ["--out", tmp_path / "out", "--json"]
    return cli("bench", file, "--url", endpoint.url, *out, *options, env=env)


def _aiperf(tmp_path, env, config, *words):
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    command = [aiperf_python(RELEASES["0.13.0"]), "-m", "aiperf", *words, "config.yaml"]
    return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)


def test_aiperf_accepts_the_agentx_config(tmp_path, env):
    config = scenario_config(Subject("http://127.0.0.1:8000/v1", MODEL, MODEL, 32), 1200, "out")
    done = _aiperf(tmp_path, env, config, "config", "validate")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.long
def test_aiperf_would_refuse_a_misspelt_config(tmp_path, env):
    config = scenario_config(Subject("http://127.0.0.1:8000/v1", MODEL, MODEL, 32), 1200, "out")
    config["benchmark"]["endpoint"]["streamin"] = True
    assert _aiperf(tmp_path, env, config, "config", "validate").returncode != 0


@pytest.mark.long
def test_a_url_is_measured_with_a_key_that_is_kept_nowhere(tmp_path, env):
    load = ["--workload", "synthetic", "--concurrency", "2", "--requests", "6"]
    with PacedEndpoint(MODEL, KEY, prefix="/team/v1") as endpoint:
        done = _bench(tmp_path, env, endpoint, *load, "--fail-under", "user=100000")

    assert done.returncode == 1, done.stderr
    report = json.loads(done.stdout)
    assert not report["gate"]["passed"]
    (run,) = report["runs"]
    assert (run["requests"], run["errors"], run["meanOutputTokens"]) == (6, 0, MOST_TOKENS)
    assert run["ttftMs"] >= FIRST_TOKEN_SECONDS * 1000
    assert run["tokensPerSecondPerGpu"] == run["tokensPerSecond"] / 8
    assert run["tokensPerSecond"] == pytest.approx(6 * MOST_TOKENS / run["seconds"], rel=0.2)
    prompts = [json.dumps(request["messages"]) for request in endpoint.requests[2:]]
    assert len(set(prompts)) == 6
    written = [file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert len(written) > 5
    assert not any(KEY.encode() in text for text in [*written, done.stderr.encode()])


@pytest.mark.long
def test_a_trace_is_replayed_in_blocks_of_512_and_errors_are_counted(tmp_path, env):
    blocks = {600: [1, 2], 700: [1, 3], 800: [4, 5], 20_480: list(range(10, 50))}
    lines = [{"input_length": n, "output_length": 9, "hash_ids": ids} for n, ids in blocks.items()]
    trace = tmp_path / "own.jsonl"
    trace.write_text("\n".join(map(json.dumps, lines)))  # No newline ends the last.
    with PacedEndpoint(MODEL, KEY, longest_prompt=15_000) as endpoint:
        done = _bench(tmp_path, env, endpoint, "--trace", trace, "--concurrency", "1")

    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    (run,) = report["runs"]
    assert (report["aiperf"], run["requests"], run["errors"]) == ("0.10.0", 3, 1)
    assert "longer than the context" in run["errorCauses"][0]
    assert report["published"] is None
    replayed = [request for request in endpoint.requests if request.get("ignore_eos")]
    first, second, third, _ = (request["messages"][0]["content"] for request in replayed)
    assert first[:1000] == second[:1000] != third[:1000]


@pytest.mark.long
def test_the_agentx_scenario_runs_on_a_local_dataset(tmp_path, env):
    # The dataset library reads a folder of the dataset's name before it would ask the hub.
    dataset = tmp_path / "semianalysisai" / "cc-traces-weka-062126"
    dataset.mkdir(parents=True)
    turns = [
        {"t": n / 2, "type": "n", "model": "m", "in": 64 * n, "out": 8, "hash_ids": list(range(n))}
        for n in range(1, 9)
    ]
    session = {"models": ["m"], "block_size": 64, "hash_id_scope": "local", "requests": turns}
    sessions = [json.dumps({"id": f"session-{n}", **session}) for n in range(4)]
    (dataset / "train.jsonl").write_text("\n".join(sessions))
    with PacedEndpoint(MODEL) as endpoint:
        config = scenario_config(Subject(endpoint.url, MODEL, MODEL, 2), 5, str(tmp_path / "out"))
        config["benchmark"]["unsafeOverride"] = True  # For five seconds in place of 900.
        done = _aiperf(tmp_path, env, config, "profile", "--config")

    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    figures = read_export(tmp_path / "out")
    assert figures["requests"] > 2
    assert figures["userTokensPerSecond"] > 0
    assert "invalid" in figures["invalid"]
    assert all(request["ignore_eos"] for request in endpoint.requests)
