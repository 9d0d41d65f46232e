"""Choosing a load, comparing with the published row, the gate and the page."""

import json
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kimi_serving.components._scripts.bench import bench as script
from kimi_serving.kube._waiting import WaitFailed
from kimi_serving.operations._bench.choices import (
    Choices,
    choose_concurrencies,
    choose_load,
    choose_workload,
)
from kimi_serving.operations._bench.comparison import compare
from kimi_serving.operations._bench.gate import judge, parse_floors
from kimi_serving.operations._bench.page import page
from kimi_serving.operations._bench.plot import plot, ticks
from kimi_serving.operations._bench.report import BenchReport, Figures, Measured, begin_report
from kimi_serving.operations._bench.sweep import prepare_folder, save, sweep
from kimi_serving.operations._bench.terminal import summary
from kimi_serving.operations._bench.workloads import Load, Trace, workloads
from kimi_serving.recipes import Refused
from tests.support import (
    DEV,
    GB300,
    INFERA,
    K26,
    KUBERNETES_TARGETS,
    config_for,
    plan_of,
    target_id,
)

AGENTX = Load(workloads()["agentx"], seconds=1200)
PUBLISHED = [target for target in KUBERNETES_TARGETS if target.results]


def _load(name, subset="15"):
    if name == "agentx":
        return AGENTX
    return Load(workloads()[name], trace=Trace(Path("t.jsonl"), "0" * 64, 1000, subset))


def _figures(user=70.0, total=320.0, **more):
    figures = {"requests": 100, "errors": 0, "ttft_ms": 500, **more}
    return Figures(**figures, user_tokens_per_second=user, tokens_per_second=total)


def _report(runs=None, config=GB300, rehearsal=False):
    started = datetime(2026, 1, 1, tzinfo=UTC)
    report = begin_report(plan_of(config), AGENTX, list(runs or [32]), rehearsal, started)
    for users, figures in (runs or {}).items():
        report = report.with_run(figures, users, True, "somewhere")
    return report


@pytest.mark.parametrize(
    ("config", "rehearsal", "name", "users"),
    [
        (GB300, False, "agentx", 32),
        ({**GB300, "gpu": "vr200", "topology": "pd"}, False, "agentx", 174),
        ({**K26, "gpu": "b200", "variant": "agentic"}, False, "agentic", 64),
        (K26, False, "chat", 32),
        (INFERA, False, "synthetic", 16),
        (DEV, False, "small", 2),
        (GB300, True, "small", 2),
    ],
)
def test_the_recipe_supplies_the_workload_and_the_concurrency(config, rehearsal, name, users):
    plan = plan_of(config)
    workload = choose_workload(plan, Choices(), rehearsal)
    assert (workload.name, choose_concurrencies(plan, Choices(), workload)) == (name, [users])


@pytest.mark.parametrize(
    ("config", "choices", "message"),
    [
        (GB300, Choices(workload="agentz"), "--workload: .*Did you mean agentx"),
        (GB300, Choices(duration=60), "--duration: .*900"),
        (GB300, Choices(subset="15", requests=4), "(?s)--subset: does not.*--requests: does not"),
        (K26, Choices(subset="50%"), "--subset: .*full, 30, 15"),
        (K26, Choices(subset="15", trace=Path("t")), "--subset: "),
        (INFERA, Choices(requests=4), "--concurrency: 16 users cannot share 4"),
        *(
            (GB300, Choices(concurrency=c), "--concurrency: ")
            for c in ("", "0", "8,x", "-1", "10001")
        ),
    ],
)
def test_a_wrong_option_is_refused_under_its_name(config, choices, message, tmp_path):
    plan = plan_of(config)
    with pytest.raises(Refused, match=message):
        workload = choose_workload(plan, choices, False)
        choose_load(workload, choices, choose_concurrencies(plan, choices, workload), tmp_path)


def test_a_rehearsal_never_fetches_a_published_load():
    for name in ("agentx", "chat", "agentic"):
        with pytest.raises(Refused, match="rehearsal"):
            choose_workload(plan_of(K26), Choices(workload=name), True)


@pytest.mark.parametrize("target", PUBLISHED, ids=target_id)
def test_the_printed_config_lines_give_the_published_set_up(target):
    config, load, (row,) = config_for(target), _load(target.workload), target.results
    first = "prefill" if target.topology == "disaggregated" else "workers"
    config |= {first: {"replicas": 7}}
    before = compare(plan_of(config), load, [row.concurrency])
    assert f"{first}.replicas is 7" in before.differences[0]

    lines = yaml.safe_load("\n".join(before.config_lines))
    plan = plan_of(config | {key.partition(":")[2]: value for key, value in lines.items()})
    assert compare(plan, load, [row.concurrency]).differences == []
    assert plan.recipe.speculation == row.speculation
    assert {g.role: g.replicas for g in plan.workload.groups if g.gpus} == row.replicas


def test_another_load_gets_no_published_row_and_a_variation_is_named():
    plan = plan_of(K26, workers={"args": {"max-num-seqs": 4}})
    assert compare(plan, _load("agentic"), [32]) is None
    assert compare(plan, _load("chat", None), [32]) is None
    differences = " ".join(compare(plan, _load("chat", "full"), [8]).differences)
    assert all(part in differences for part in ("--subset is full", "workers.args", "32"))


def test_figures_stand_beside_the_published_row_and_the_goals():
    report = _report({32: _figures(69.03, 319.12), 64: _figures(40, 500, ttft_ms=2000)})
    rows = [" ".join(line.split()) for line in summary(report)]
    assert "Measured 32 69.03 (90%) 39.89 (100%) 500 0 of 100 meets the goal" in rows
    assert "Measured 64 40.00 62.50 2,000 0 of 100 misses user tok/s and TTFT" in rows
    assert "Published 32 76.70 39.89 428 -" in rows
    assert "Goal - >= 50 - < 2,000 -" in rows
    assert json.loads(report.as_json())["format"] == 1
    assert BenchReport.model_validate_json(report.as_json()) == report


def test_a_price_gives_the_cost_of_a_million_tokens():
    priced = {**GB300, "gpuHourPrice": 4.5}
    report = _report({32: _figures(total=1000), 64: _figures(total=None)}, priced)
    # 8 GPUs cost 36 an hour, in which they make 3.6 million tokens.
    assert [run.cost_per_million_tokens for run in report.runs] == [pytest.approx(10), None]
    rows = [" ".join(line.split()) for line in summary(report)]
    assert any(row.endswith("0 of 100 10.00 meets the goal") for row in rows)
    assert "Published 32 76.70 39.89 428 - -" in rows
    assert "<td>10.00</td>" in page(report) and "8 GPUs at 4.5 an hour" in page(report)
    for unpriced in (_report({32: _figures()}), report.as_rehearsal()):
        assert unpriced.runs[0].cost_per_million_tokens is None
        assert "cost" not in (page(unpriced) + "".join(summary(unpriced))).lower()


def test_a_report_from_before_prices_and_seeds_opens_whole():
    report = _report({32: _figures()})
    stored = json.loads(report.as_json())
    del stored["gpuHourPrice"], stored["runs"][0]["costPerMillionTokens"], stored["seed"]
    opened = BenchReport.model_validate_json(json.dumps(stored))
    assert opened == report.model_copy(update={"seed": None})
    assert "Measured" in page(opened)


def test_synthetic_acceptance_is_called_not_fit_to_serve():
    config = {**GB300, "gpu": "b200", "speculation": "synthetic", "benchmarkOnly": True}
    assert "Not fit to serve" in page(_report({48: _figures()}, config))


@pytest.mark.parametrize(
    ("floors", "runs", "passed"),
    [
        (["90%"], {32: _figures(69.1, 288)}, True),
        (["90"], {32: _figures(69.0, 288)}, False),
        (["90%"], {32: _figures(80, 287)}, False),
        (["user=50", "gpu=40"], {8: _figures(90, 100), 64: _figures(40, 500)}, False),
        (["user=50, GPU=40"], {8: _figures(90, 100), 48: _figures(50, 320)}, True),
        (["total=1"], {32: _figures(errors=12)}, False),
        (["total=1"], {32: _figures(errors=11)}, True),
        (["total=1"], {32: _figures(invalid="cancelled")}, False),
        (["user=1"], {32: _figures(user=None)}, False),
    ],
)
def test_the_gate_wants_one_sound_run_above_every_floor(floors, runs, passed):
    report = _report(runs)
    assert judge(report, parse_floors(floors, report)).passed is passed


@pytest.mark.parametrize(
    ("floor", "rehearsal"),
    [
        ("0.9", False),
        ("nan", False),
        ("ttft=5", False),
        ("", False),
        ("90%", True),
        ("gpu=1", True),
    ],
)
def test_a_gate_that_cannot_be_judged_is_refused_first(floor, rehearsal):
    with pytest.raises(Refused, match="--fail-under"):
        parse_floors([floor], _report(rehearsal=rehearsal))


class _Runner:
    def __init__(self, fingerprint=""):
        self.fingerprint, self.events = fingerprint, []

    def measure(self, users, say):
        self.events.append(users)
        if users > 50:
            raise WaitFailed("out of memory")
        return Measured(figures=_figures(), fingerprint=self.fingerprint)

    def artifacts(self, users):
        return f"c{users}"


def test_a_stand_in_found_only_by_its_answer_is_never_shown_as_kimi():
    (report,) = sweep(plan_of(GB300), _report(), _Runner("fp_ollama"), [32], {}, print)
    for text in (report.as_json(), page(report), "\n".join(summary(report))):
        assert "This was a rehearsal" in text
        assert not any(word in text.lower() for word in ("kimi", "gb300", "39.89", "per gpu"))


def test_a_sweep_restarts_between_runs_and_keeps_what_it_measured(tmp_path):
    runner = _Runner()
    restarts = {64: lambda say: runner.events.append("restart")}
    with pytest.raises(WaitFailed):
        for report in sweep(plan_of(GB300), _report(), runner, [8, 32, 64], restarts, print):
            save(report, tmp_path)
    assert runner.events == [8, 32, "restart", 64]
    kept = json.loads((tmp_path / "report.json").read_text())
    assert [run["concurrency"] for run in kept["runs"]] == [8, 32]
    assert "not restarted" in kept["warnings"][0]
    with pytest.raises(Refused, match="holds a report"):
        prepare_folder(tmp_path)


def test_the_page_stands_alone_and_keeps_a_servers_text_as_text():
    html = page(_report({32: _figures(errors=1, error_causes=["<script>$plot</script>"])}))
    assert "&lt;script&gt;$plot" in html
    assert not any(word in html for word in ("<script", "src=", "href=", "url(", "@import"))


EMPTY = _report()


@given(st.floats(0.001, 1e7), st.floats(0.001, 1e7))
def test_every_point_is_inside_the_plot(user, total):
    assert 4 <= len(ticks(user)) <= 9
    report = EMPTY.with_run(_figures(user, total), 32, False, "")
    (point,) = ElementTree.fromstring(plot(report)).iter("circle")
    assert 0 < float(point.get("cx")) < 800
    assert 0 < float(point.get("cy")) < 420


def _seed_sent(load, users):
    place = dict.fromkeys(("BENCH_URL", "BENCH_MODEL", "BENCH_TOKENIZER", "BENCH_RUN_DIR"), "x")
    words = script.commands(load.env(users) | place)["measuring"]
    return int(words[words.index("--random-seed") + 1])


@pytest.mark.parametrize("name", ["synthetic", "small"])
def test_no_two_synthetic_runs_share_a_seed_and_the_report_has_it(name, tmp_path):
    loads = [choose_load(workloads()[name], Choices(), [2, 4], tmp_path) for _ in range(2)]
    assert len({_seed_sent(load, users) for load in loads for users in (2, 4)}) == 4
    report = begin_report(plan_of(K26), loads[0], [2], False, datetime.now(UTC))
    assert json.loads(report.as_json())["seed"] + 2 == _seed_sent(loads[0], 2)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_trace_is_warned_of_unless_the_workers_restart_first(restarted):
    report = begin_report(plan_of(K26), _load("chat"), [32], False, datetime.now(UTC))
    assert any("--fresh" in text for text in report.warnings)  # Before any load is sent.
    report = report.with_run(_figures(), 32, restarted, "somewhere")
    report = report.with_run(_figures(), 48, True, "somewhere")
    assert any("prefix cache" in text for text in report.warnings) != restarted


@pytest.mark.parametrize(
    "config",
    [
        {
            **K26,
            "monitoring": {"namespace": "m"},
            "workers": {"autoscaling": {"max": 4, "requests": 8}},
        },
        {
            "model": "kimi-k3",
            "gpu": "gb300",
            "platform": "coreweave",
            "coreweave": {
                "zone": "US-EAST-04A",
                "bucket": "own",
                "orgId": "abc123",
                "autoscaling": {"max": 4},
            },
        },
    ],
    ids=["kubernetes", "coreweave"],
)
def test_a_stack_that_the_load_may_scale_up_gets_no_figure_per_gpu(config):
    report = _report({32: _figures()}, {**config, "gpuHourPrice": 4})
    (run,) = report.runs
    assert (run.tokens_per_second_per_gpu, run.cost_per_million_tokens) == (None, None)
    assert any("autoscaling" in text for text in report.warnings)
    with pytest.raises(Refused):
        parse_floors(["gpu=1"], report)
