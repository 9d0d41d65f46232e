"""`kimi-serving bench` with real AIPerf as the Job, against the small model."""

import json
import os
import random

import pytest

from kimi_serving.inputs._yaml import to_yaml
from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CONFIG_MAP, JOB, POD
from kimi_serving.kube._objects import name_of
from tests.support import GB300, K26, cli

pytestmark = pytest.mark.e2e


def _bench(cluster, stack_file, out, *options):
    env = os.environ | {"KUBECONFIG": str(cluster.folder.kubeconfig)}
    return cli("bench", stack_file, "--out", out, *options, env=env, input="")


def _on_cache(cluster, run):
    (folder,) = cluster.folder.part("volumes").glob(f"*/{run['artifacts'].split()[0]}")
    return folder


def _pods(cluster, namespace, role):
    return {
        pod["metadata"]["uid"] for pod in cluster.client.each(POD, namespace, {labels.ROLE: role})
    }


def test_the_report_comes_from_the_export_and_is_never_kimis(cluster, rehearse, tmp_path):
    config = {**GB300, "namespace": "bench-job"}
    rehearse("measured", config).up()
    # The user's own file, and not the one that the rehearsal made of it.
    stack_file = tmp_path / "Pulumi.measured.yaml"
    stack_file.write_text(to_yaml({"config": {f"kimi-serving:{k}": v for k, v in config.items()}}))

    short = ["--requests", "2", "--output-tokens", "4", "--fail-under", "user=0.01"]
    done = _bench(cluster, stack_file, tmp_path / "out", *short)

    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    (run,) = report["runs"]
    export = json.loads((_on_cache(cluster, run) / "profile_export_aiperf.json").read_text())
    assert export["aiperf_version"] == report["aiperf"] == "0.13.0"
    assert (run["requests"], run["errors"]) == (2, 0)
    assert run["userTokensPerSecond"] == export["output_token_throughput_per_user"]["p50"] > 0
    assert run["ttftMs"] == export["time_to_first_token"]["p50"] > 0
    assert report["rehearsal"]
    assert report["published"] is run["tokensPerSecondPerGpu"] is None
    for text in (done.stdout, json.dumps(report), (tmp_path / "out" / "report.html").read_text()):
        assert "This was a rehearsal" in text
        assert not any(word in text.lower() for word in ("k3.1", "gb300", "76.7"))
    assert not [job for job in cluster.client.each(JOB, "bench-job") if "-bench-" in name_of(job)]


@pytest.mark.long
def test_a_sweep_over_a_users_trace_restarts_only_the_workers(cluster, rehearse, tmp_path):
    namespace = "bench-sweep"
    stack = rehearse("swept", {**K26, "namespace": namespace})
    stack.up()
    # The padding does not compress, so the trace needs three ConfigMaps.
    padding = random.Random(0).randbytes
    lines = [
        {"input_length": 40, "output_length": 3, "hash_ids": [n], "note": padding(400_000).hex()}
        for n in range(4)
    ]
    trace = tmp_path / "own.jsonl"
    trace.write_text("".join(json.dumps(line) + "\n" for line in lines))
    sweep = ["--trace", trace, "--concurrency", "1,2"]
    workers, frontend = _pods(cluster, namespace, "worker"), _pods(cluster, namespace, "frontend")

    by_url = ["--url", stack.base_url, "--fail-under", "90%"]
    compared = _bench(
        cluster, stack.stack_file, tmp_path / "out", "--trace", trace, "--concurrency", "1", *by_url
    )
    assert "a rehearsal is never compared" in compared.stderr

    unasked = _bench(cluster, stack.stack_file, tmp_path / "out", *sweep)
    assert unasked.returncode == 1
    assert "Give --restart or --no-restart" in unasked.stderr
    assert _pods(cluster, namespace, "worker") == workers

    done = _bench(cluster, stack.stack_file, tmp_path / "out", *sweep, "--restart", "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    runs = [(run["concurrency"], run["requests"], run["afterRestart"]) for run in report["runs"]]
    assert runs == [(1, 4, False), (2, 4, True)]
    export = _on_cache(cluster, report["runs"][1]) / "profile_export_aiperf.json"
    assert json.loads(export.read_text())["aiperf_version"] == "0.10.0"
    (staged,) = cluster.folder.part("volumes").glob(f"*/*/bench/traces/{report['traceSha256']}.*")
    assert staged.read_bytes() == trace.read_bytes()
    after = _pods(cluster, namespace, "worker")
    assert len(after) == len(workers)
    assert not after & workers
    assert _pods(cluster, namespace, "frontend") == frontend
    assert not [m for m in cluster.client.each(CONFIG_MAP, namespace) if "trace" in name_of(m)]
    stack.require("preview", "--expect-no-changes")

    rehearse("swept", {**K26, "namespace": namespace, "workers": {"replicas": 2}})
    unapplied = _bench(cluster, stack.stack_file, tmp_path / "later")
    assert unapplied.returncode == 1
    assert "worker 1/2" in unapplied.stderr
