"""The room that a second engine and a scaler need, against a real API server."""

from kimi_serving.stacks._checks.review import review
from kimi_serving.stacks._config.secrets import Secret
from tests.support import K26

PLAIN = {**K26, "platform": "kubernetes"}
BLUE_GREEN = {**PLAIN, "rollout": {"strategy": "blueGreen"}, "apiKeys": Secret()}
CHANGE = {"workers": {"args": {"max-num-seqs": 7}}}


def test_a_second_engine_needs_spare_gpus_and_the_peak_is_counted(site):
    site.node("n0", "h200")
    running = site.plan(BLUE_GREEN)
    site.serve(running)
    canary = {"canary": {"weight": 5, **CHANGE}}
    assert "no spare room" in site.found(BLUE_GREEN | CHANGE)["spare-gpus"]
    assert "canary worker pod" in site.found(BLUE_GREEN | canary)["capacity"]

    site.node("n1", "h200")
    assert site.found(BLUE_GREEN | CHANGE) == site.found(BLUE_GREEN | canary) == {}
    summary = "\n".join(review(site.plan(BLUE_GREEN | CHANGE)).summary)
    assert "spare GPUs 8, for a peak of 16; 1 load" in summary
    both = BLUE_GREEN | canary | {"workers": {"env": {"A": "1"}}}
    assert "no spare room" in site.found(both)["spare-gpus"]


def test_autoscaling_needs_keda_and_prometheus_and_says_whether_max_fits(site):
    site.nodes("h200", 2)

    def config(most):
        scaling = {"autoscaling": {"max": most, "requests": 8}}
        return {**PLAIN, "workers": scaling, "monitoring": {"namespace": site.namespace}}

    found = site.found(config(2))
    assert "workers.autoscaling: the cluster does not serve ScaledObject" in found["apis"]
    assert "no Service prometheus-operated" in found["autoscaling"]
    site.service("prometheus-operated")
    assert "autoscaling" not in site.found(config(2)) | site.found(config(2), "warning")
    assert "max: does not fit" in site.found(config(3), "warning")["autoscaling"]
