"""The lines that `make up` prints, from the engine's events."""

import io
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import pytest
from rich.console import Console

from kimi_serving.rehearsal._engine_events import follow_up
from kimi_serving.rehearsal._phases import UpdatePhases
from kimi_serving.rehearsal._progress import Display, step
from tests.support import ROOT, eventually

JOB, MAP = "kubernetes:batch/v1:Job", "kubernetes:core/v1:ConfigMap"


def urn(name, component, token=None):
    chain = ["kimi-serving:index:KimiServing", f"kimi-serving:index:{component}", token]
    return f"urn:pulumi:dev::kimi-serving::{'$'.join(filter(None, chain))}::kimi-{name}"


def resource(name, component, token=None, op="create", event="resourcePreEvent"):
    parent = urn(name.partition("-")[0], component)
    metadata = {"urn": urn(name, component, token), "op": op, "new": {"parent": parent}}
    return {event: {"metadata": metadata}}


def done(*what):
    return resource(*what, event="resOutputsEvent")


def said(text, severity="info", **more):
    return {"diagnosticEvent": {"message": f"{text}\n", "severity": severity, **more}}


REVIEW = said("Checks: passed\nCluster: here\nDownload: k3, 1,560 GB\nRestarts: none\nGPUs: 0 -> 8")
DOWNLOAD = resource("weights-job", "WeightDownload", JOB)
ENGINE = resource("engine-workload", "PlainDeployment", "kubernetes:apps/v1:Deployment")
PROXY = resource("endpoint-proxy", "Endpoint", "kubernetes:apps/v1:Deployment")
SMOKE = resource("smoke-job", "SmokeTest", JOB)


def shown(*events, fails=False):
    """The lines without their times, and the cause."""
    screen = io.StringIO()
    display = Display(console=Console(file=screen, force_terminal=False)).__enter__()
    phases = UpdatePhases(display, "272 MB", is_stand_in=True)
    for event in events:
        phases.on_event(event)
    if not fails:
        phases.succeed()
    display.__exit__(RuntimeError if fails else None)
    lines = screen.getvalue().splitlines()
    return [" ".join(re.sub(r"\d\.\d s", "", line).split()) for line in lines], phases.cause


def test_phases_that_overlap_end_each_in_its_own_time():
    release = "kubernetes:helm.sh/v3:Release"
    lines, _ = shown(
        REVIEW,
        said("gpu: [bold]not validated\x1b[2J", "warning"),
        resource("dra", "Operator"),
        resource("dynamo", "Operator"),
        resource("smoke-job-scripts-1", "SmokeTest", MAP),
        DOWNLOAD,
        resource("dra-release", "Operator", release),
        done("dra-release", "Operator", release),
        resource("dynamo-release", "Operator", release),
        done("weights", "WeightDownload"),
        done("dynamo-release", "Operator", release),
        *(PROXY, ENGINE, SMOKE, said("Smoke test passed: text")),
        resource("engine-workload-old", "PlainDeployment", MAP, op="delete"),
    )

    assert lines == [
        "✓ Checks passed",
        "Download on a real cluster: k3, 1,560 GB",
        "GPUs: 0 -> 8",
        r"Warning: gpu: [bold]not validated\x1b[2J",
        "✓ Download 272 MB, verified",
        "✓ Operators dra, dynamo (simulated)",
        "✓ Proxy",
        "✓ Engine ready",
        "✓ Smoke test passed: text",
        "✓ Clean-up",
    ]


def test_a_second_run_claims_no_download():
    same = resource("weights-job", "WeightDownload", JOB, op="same")

    assert "✓ Download already in the cache" in shown(REVIEW, same, ENGINE)[0]


def test_a_failure_marks_its_phase_and_keeps_only_the_cause():
    lines, cause = shown(
        *(REVIEW, ENGINE, said("0 of 1 ready", ephemeral=True), resource("pull", "Pull", JOB)),
        said("Skipping await logic", ephemeral=True, urn=urn("pull", "Pull", JOB)),
        said("The image cannot be pulled.\n  Next: check it.", "error"),
        PROXY,
        said("an unhandled error occurred: Program exited with non-zero exit code: 1", "error"),
        said("update failed", "error"),
        fails=True,
    )

    assert lines[-1] == "✗ Engine 0 of 1 ready"
    assert cause == "The image cannot be pulled.\n  Next: check it."


def test_a_refusal_fails_the_checks_and_states_no_cost():
    lines, _ = shown(said("Checks: refused, 1 error\nGPUs: 0 -> 8"), fails=True)

    assert lines == ["✗ Checks refused, 1 error"]


def test_a_crash_is_its_own_cause():
    events = said("Traceback", "info#err"), said("KeyError", "info#err")

    assert shown(*events, said("update failed", "error"), fails=True)[1] == "Traceback\nKeyError"


def test_a_terminal_shows_the_steps_of_several_threads_at_once():
    screen, together = io.StringIO(), Barrier(2)
    console = Console(file=screen, force_terminal=True, force_interactive=True, _environ={})

    def install(title):
        with step(title):
            together.wait()
            eventually(
                lambda: re.search(r"Installing \w \(.*\n.*Installing", screen.getvalue()), 10
            )

    with Display(console=console) as display, display.phase("Tools"), ThreadPoolExecutor() as pool:
        list(pool.map(install, ["Installing a", "Installing b"]))

    assert "Installing" not in screen.getvalue().rpartition("✓")[2]


SLOW_TO_STOP = """
import signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
with open(sys.argv[-1], "w", buffering=1) as events:
    events.write('{"n"'); events.flush(); time.sleep(0.3); events.write(': 1}\\n')
    signal.sigwait([signal.SIGINT])
    time.sleep(0.5)
    print("told twice" if signal.sigpending() else "saved")
    events.write('{"n": 2}\\n')
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_reaches_pulumi_once_and_it_is_waited_for(tmp_path, number, request):
    # A shell starts a job in the background with SIGINT ignored.
    before = signal.signal(number, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(number, before))
    workspace = SimpleNamespace(
        path=tmp_path, env={}, command=lambda *words: [sys.executable, "-c", SLOW_TO_STOP, *words]
    )
    seen = []

    def on_event(event):
        seen.append(event)
        if len(seen) == 1:
            os.kill(os.getpid(), number)

    with pytest.raises(KeyboardInterrupt):
        follow_up(workspace, tmp_path / "log", on_event, lambda: seen.append("stopping"))

    assert seen == [{"n": 1}, "stopping", {"n": 2}]
    assert (tmp_path / "log").read_text() == "saved\n"


def test_the_readmes_picture_needs_no_other_host_and_names_no_local_path():
    picture = (ROOT / "docs" / "first-run.svg").read_text()

    assert "Paris" in picture
    assert set(re.findall(r"https?://(?!127\.)([^/]+)", picture)) == {"www.w3.org"}
    assert not re.search(r"/(tmp|home|root|work)/", picture)
