"""Real AIPerf, in both releases, against a local endpoint whose pace is known."""

import json
import os
import re
import subprocess

import pytest

from kimi_serving.components._scripts.bench import bench as script
from kimi_serving.components._scripts.bench.bench_commands import (
    DATASET_REPO,
    RELEASES,
    BenchTarget,
    scenario_config,
)
from kimi_serving.components._scripts.bench.bench_inputs import link_tokenizer
from kimi_serving.inputs._yaml import to_yaml
from kimi_serving.operations._bench.on_cluster import bench_job
from kimi_serving.operations._bench.workloads import Load, workloads
from kimi_serving.rehearsal._toolchain.aiperf import aiperf_python
from kimi_serving.rehearsal._toolchain.small_model import small_model_folder
from kimi_serving.rehearsal._web import Handler, Server
from tests.mocks.paced_endpoint import FIRST_TOKEN_SECONDS, MOST_TOKENS, PacedEndpoint
from tests.support import K26, cli, plan_of

pytestmark = pytest.mark.e2e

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


def _bench(tmp_path, env, endpoint, *options, config=K26):
    file = tmp_path / "Pulumi.url.yaml"
    file.write_text(to_yaml({"config": {f"kimi-serving:{k}": v for k, v in config.items()}}))
    out = ["--out", tmp_path / "out", "--json"]
    return cli("bench", file, "--url", endpoint.url, *out, *options, env=env)


def _aiperf(tmp_path, env, config, *words):
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    command = [aiperf_python(RELEASES["0.13.0"]), "-m", "aiperf", *words, "config.yaml"]
    return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)


def test_aiperf_accepts_the_agentx_config(tmp_path, env):
    config = scenario_config(BenchTarget("http://127.0.0.1:8000/v1", MODEL, MODEL, 32), 1200, "out")
    done = _aiperf(tmp_path, env, config, "config", "validate")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.long
def test_aiperf_would_refuse_a_misspelt_config(tmp_path, env):
    config = scenario_config(BenchTarget("http://127.0.0.1:8000/v1", MODEL, MODEL, 32), 1200, "out")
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
    prompts = [
        json.dumps(request["messages"]) for request in endpoint.requests if "stream" in request
    ]
    assert len(prompts) == len(set(prompts)) == 7  # One is the warm-up.
    written = [file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert len(written) > 5
    assert not any(KEY.encode() in text for text in [*written, done.stderr.encode()])


@pytest.mark.long
def test_a_second_benchmark_sends_no_prompt_of_the_first(tmp_path, env):
    load = ["--workload", "small", "--concurrency", "1", "--requests", "2"]
    with PacedEndpoint(MODEL, KEY) as endpoint:
        for folder in (tmp_path / "first", tmp_path / "second"):
            folder.mkdir()
            done = _bench(folder, env, endpoint, *load)
            assert done.returncode == 0, done.stderr

    starts = [r["messages"][0]["content"][:60] for r in endpoint.requests if "stream" in r]
    assert len(starts) == len(set(starts)) == 6


@pytest.mark.long
def test_this_machine_runs_the_tokenizer_of_the_commit_that_the_stack_pins(tmp_path, env):
    (ref,) = (tmp_path / "home").glob("hub/*/refs/main")
    ref.write_text("b" * 40)  # The branch has moved on, to code that must not run.
    pinned = {**K26, "weights": {"revision": "a" * 40}}
    load = ["--workload", "small", "--concurrency", "1", "--requests", "1"]
    with PacedEndpoint(MODEL, KEY) as endpoint:
        done = _bench(tmp_path, env, endpoint, *load, config=pinned)
    assert done.returncode == 0, done.stderr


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


def _dataset_hub(asked):
    """A hub with a made-up AgentX dataset, on which all else is gated."""
    turns = [
        {"t": n / 2, "type": "n", "model": "m", "in": 64 * n, "out": 8, "hash_ids": list(range(n))}
        for n in range(1, 9)
    ]
    session = {"models": ["m"], "block_size": 64, "hash_id_scope": "local", "requests": turns}
    content = "\n".join(json.dumps({"id": f"session-{n}", **session}) for n in range(4)).encode()
    commit, name, oid = "b" * 40, "traces.jsonl", "c" * 40

    class Hub(Handler):
        def do_GET(self):
            asked.append(self.path)
            if self.path.startswith(f"/api/datasets/{DATASET_REPO}/revision/"):
                self.reply(
                    200, {"id": DATASET_REPO, "sha": commit, "siblings": [{"rfilename": name}]}
                )
            elif self.path.startswith(f"/api/datasets/{DATASET_REPO}/tree/"):
                self.reply(200, [{"type": "file", "path": name, "size": len(content), "oid": oid}])
            elif self.path == f"/datasets/{DATASET_REPO}/resolve/{commit}/{name}":
                self.reply(200, content, {"ETag": f'"{oid}"', "X-Repo-Commit": commit})
            else:
                self.reply(401, {"error": "gated"}, {"X-Error-Code": "GatedRepo"})

        do_HEAD = do_GET

    return Server(("127.0.0.1", 0), Hub).start()


@pytest.mark.long
def test_the_jobs_script_runs_agentx_with_no_token(tmp_path, env, monkeypatch):
    def for_five_seconds(*arguments):
        config = scenario_config(*arguments)
        config["benchmark"]["unsafeOverride"] = True  # The scenario wants 900.
        return config

    asked = []
    hub = _dataset_hub(asked)
    monkeypatch.setattr(script, "scenario_config", for_five_seconds)
    python = aiperf_python(RELEASES["0.13.0"])
    monkeypatch.setattr(script, "_python_with", lambda *_: python)
    with PacedEndpoint(MODEL) as endpoint:
        job = bench_job(plan_of(K26), Load(workloads()["agentx"], seconds=5), 60)
        for name, value in job.env(2, "run").items():
            if value is not None:
                monkeypatch.setenv(name, re.sub("^/", f"{tmp_path}/", str(value)))
        monkeypatch.setenv("BENCH_SERVED_HOME", str(tmp_path / "served"))
        monkeypatch.setenv("BENCH_URL", endpoint.url)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        try:
            figures = script.main()["figures"]
        finally:
            hub.stop()

    assert figures["requests"] > 2
    assert figures["userTokensPerSecond"] > 0
    assert "invalid" in figures["invalid"]
    assert all(request["ignore_eos"] for request in endpoint.requests[1:])
    assert not [path for path in asked if MODEL in path]
