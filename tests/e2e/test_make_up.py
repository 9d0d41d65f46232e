"""What a new user does, in a copy of the checkout: make setup, make up, pulumi up, make down."""

import json
import re
import subprocess
import sys
import sysconfig

import openai
import psutil
import pytest

from kimi_serving.rehearsal._embedded import EmbeddedCluster
from kimi_serving.rehearsal._processes import session_members
from kimi_serving.rehearsal._workspace import pulumi_env
from tests.checkout import copy_of_checkout, env_with_own_cluster


class Checkout:
    def __init__(self, folder):
        self.path = copy_of_checkout(folder / "checkout")
        self.env = env_with_own_cluster(folder / "cache")
        self.cluster = EmbeddedCluster(folder / "cache" / "cluster")
        self._lend_packages()

    def _lend_packages(self):
        """`make setup` then installs the copy itself, and finds the libraries already there."""
        self.run(sys.executable, "-m", "venv", ".venv")
        own = next((self.path / ".venv" / "lib").glob("*/site-packages"))
        (own / "zz-lent.pth").write_text(sysconfig.get_path("purelib"))

    def run(self, *command, env=None):
        done = subprocess.run(
            command, cwd=self.path, env=env or self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    copy = Checkout(tmp_path_factory.mktemp("user"))
    yield copy
    copy.cluster.stop()


def test_make_up_prints_an_answer_and_a_curl_line_that_works(checkout):
    printed = checkout.run("make", "up")

    assert re.search(r"^Answer: .*Paris", printed, re.MULTILINE)
    curl = re.search(r"^curl .*", printed, re.MULTILINE)[0]
    reply = json.loads(checkout.run("sh", "-c", curl))
    assert "Paris" in reply["choices"][0]["message"]["content"]

    base_url = curl.split()[1].removesuffix("/chat/completions")
    stream = openai.OpenAI(base_url=base_url, api_key="none").chat.completions.create(
        model="smollm2",
        messages=[{"role": "user", "content": "What is the capital of France?"}],
        temperature=0,
        max_tokens=16,
        stream=True,
    )
    pieces = [chunk.choices[0].delta.content or "" for chunk in stream]
    assert len(pieces) > 3
    assert "Paris" in "".join(pieces)


def test_make_up_rehearses_the_real_mi355x_stack_file_and_changes_no_file(checkout):
    printed = checkout.run("make", "up", "STACK=mi355x-pd")

    assert re.search(r"^Answer: .*Paris", printed, re.MULTILINE)
    assert "This was a rehearsal" in printed
    assert "InferaDeployment" in printed
    assert checkout.run("git", "status", "--porcelain") == ""


def test_a_start_after_a_crash_clears_what_was_left(checkout):
    session = checkout.cluster.start().folder.session
    before = session_members(session)
    psutil.Process(json.loads(session.read_text())["leader"]).kill()

    checkout.cluster.start()

    assert len(before) >= 5
    assert not _alive(before)
    assert checkout.cluster.client.request("GET", "/version")["major"] == "1"


def test_plain_pulumi_up_needs_only_a_kubeconfig(checkout, tmp_path):
    checkout.run("make", "setup")
    env = pulumi_env(checkout.cluster.start().folder)
    del env["PULUMI_BACKEND_URL"]

    checkout.run("pulumi", "login", f"file://{tmp_path}", env=env)
    checkout.run("pulumi", "stack", "init", "dev", "--secrets-provider", "passphrase", env=env)
    checkout.run("pulumi", "up", "--stack", "dev", "--yes", env=env)

    outputs = json.loads(checkout.run("pulumi", "stack", "output", "--json", env=env))
    assert outputs["endpoint"] == "http://dev.kimi-serving-dev.svc:8000/v1"
    client = openai.OpenAI(base_url=checkout.cluster.local_url(outputs["endpoint"]), api_key="none")
    assert [model.id for model in client.models.list()] == [f"{outputs['servedModel']}:latest"]


def test_make_down_leaves_no_process(checkout):
    running = session_members(checkout.cluster.start().folder.session)

    checkout.run("make", "down")

    assert len(running) >= 5
    assert not _alive(running)
    assert not checkout.cluster.folder.root.exists()


def _alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
