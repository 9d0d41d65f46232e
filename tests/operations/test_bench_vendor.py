"""What AIPerf is told, against the vendor's own benchmark Jobs."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from kimi_serving.components._scripts.bench import bench as script
from kimi_serving.components._scripts.bench.bench_commands import ENV_FOR, RELEASES
from kimi_serving.operations._bench.on_cluster import bench_job
from kimi_serving.operations._bench.workloads import Load, Trace, workloads
from tests.support import GB300, K26, env_of, plan_of, vendor_folder


def _vendor(recipe):
    text = (vendor_folder() / "dynamo" / recipe / "perf.yaml").read_text()
    return {item["kind"]: item for item in yaml.safe_load_all(text)}


def _container(job):
    return job["spec"]["template"]["spec"]["containers"][0]


def _options(words):
    names = [index for index, word in enumerate(words) if word.startswith("-")]
    ends = [*names[1:], len(words)]
    return {words[at]: words[at + 1 : end] for at, end in zip(names, ends, strict=True)}


def _tuning(container):
    return {k: v for k, v in env_of(container).items() if k.startswith("AIPERF_")}


def test_agentx_is_the_vendors_config_less_gpu_telemetry():
    vendor, workload = _vendor("kimi-k3.1-pro"), workloads()["agentx"]
    job = bench_job(plan_of(GB300), Load(workload, seconds=workload.seconds), 1)
    ours = _container(job.objects(workload.concurrency, "run")[-1])
    env = env_of(ours)
    places = {
        "ENDPOINT_URL": "http://test-stable.kimi-serving.svc:8000",
        "ARTIFACT_DIR": env["BENCH_RUN_DIR"],
    }
    text = vendor["ConfigMap"]["data"]["agentx.yaml"]
    expected = yaml.safe_load(re.sub(r"\$\{(\w+):(.*)\}", lambda m: places.get(m[1], m[2]), text))
    expected["benchmark"]["gpuTelemetry"] = {"enabled": False}

    assert script.config(env) == expected
    theirs = _container(vendor["Job"])
    steps = re.findall(r"^aiperf (.*) /config/agentx.yaml$", theirs["command"][-1], re.MULTILINE)
    assert [" ".join(words[:-1]) for words in script.commands(env).values()] == steps
    assert (ours["image"], ours["resources"]) == (theirs["image"], theirs["resources"])
    assert ours["image"].endswith(f":{workload.release}")
    assert ENV_FOR["scenario"] == _tuning(theirs)
    deadline = vendor["Job"]["spec"]["activeDeadlineSeconds"]
    assert workload.timeout_seconds + workload.seconds == deadline


@pytest.mark.parametrize("name", ["chat", "agentic"])
def test_a_trace_has_the_vendors_options_less_the_one_that_aiperf_refuses(name):
    theirs, workload = _container(_vendor("kimi-k2.6")["Job"]), workloads()[name]
    lengths = {"input_tokens": workload.input_tokens, "output_tokens": workload.output_tokens}
    load = Load(workload, **lengths, trace=Trace(Path("t"), "0" * 64, 1805, "15"))
    env = bench_job(plan_of(K26), load, 1).env(workload.concurrency, "run")
    shell = theirs["command"][-1].replace("\\\n", " ").replace('$(wc -l < "${TRACE_FILE}")', "1805")
    values = env_of(theirs) | {
        "ENDPOINT": "test-stable.kimi-serving.svc:8000",
        "TRACE_FILE": "the-trace",
        "RUN_DIR": env["BENCH_RUN_DIR"],
        "WARMUP_DIR": f"{env['BENCH_RUN_DIR']}/warmup",
    }
    expected = [
        _options(shlex.split(re.sub(r"\$\{(\w+)\}", lambda m: values[m[1]], line)))
        | {"--no-gpu-telemetry": []}
        for line in re.findall(r"^aiperf profile (.*)$", shell, re.MULTILINE)
    ]
    assert expected[1].pop("--prompt-input-tokens-block-size") == ["512"]

    assert [_options(words) for words in script.commands(env, "the-trace").values()] == expected
    assert RELEASES[workload.release] == shlex.split(re.findall("pip install (.*)", shell)[0])
    assert ENV_FOR["trace"] == _tuning(theirs)
    text = (vendor_folder() / "dynamo" / "kimi-k2.6" / "perf.yaml").read_text()
    assert f"/traces/{workload.traces['full'].file}" in text
