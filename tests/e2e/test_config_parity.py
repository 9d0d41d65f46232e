"""`render` and `check` read a stack file as the real Pulumi CLI hands it to the program."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kimi_serving.inputs._yaml import read_yaml
from kimi_serving.recipes import Refused
from kimi_serving.rehearsal._toolchain.packages import pulumi_program
from kimi_serving.stacks._config.stack import read_stack_file

PROGRAM = """
import json
from pathlib import Path

from pulumi.runtime.config import get_config_env, get_config_secret_keys_env

from kimi_serving.recipes import Refused
from kimi_serving.stacks._config.stack import parse_settings, pulumi_config

try:
    settings = parse_settings(pulumi_config(get_config_env(), get_config_secret_keys_env()))
    seen = {"settings": settings.given(), "apiKeys": settings.api_keys.value}
except Refused as refusal:
    seen = {"problems": sorted(map(str, refusal.problems))}
Path("seen.json").write_text(json.dumps(seen))
"""
SCALARS = (
    "010 08 1e3 1.10 1.0 0x1F 0o17 1_000 +1 .5 1e21 1e-7 1e400 1:30 no True ~ '010' 2025-13-45"
)
WORDS = SCALARS.replace(" ~", "").replace(" ", ", ")
ACCEPTED = f"""
config:
  model: Kimi-K3
  Kimi-Serving:GPU: mi355x
  namespace: 010
  servedModel: 1.10
  loadTimeout: 1e3
  paused: yes
  variant:
  cache: '{{"storage_class": "shared"}}'
  workers: &role
    args: {{z: [{WORDS}], a: {{1: x, 1.10: y, true: z, b: 2.0}}}}
    env: {{{", ".join(f"V{index}: {text} " for index, text in enumerate(SCALARS.split()))}}}
    nodeSelector: {{010: 1e3}}
  frontend: {{<<: *role, replicas: "2"}}
"""
REFUSED = """
config:
  model: kimi-k4
  gpu: mi355x
  name: 010
  servedModel: 2025-01-31
  weights: {revision: 1234e5, draftRevision: 2025-1-31}
  workers: {env: {A: 2025-01-31T10:00:00.5+02:00, B: 2025-01-31 10:00:00, 1: x}}
"""


class Project:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / "Pulumi.test.yaml"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("PULUMI_")} | {
            "PATH": f"{Path(pulumi_program()).parent}{os.pathsep}{os.environ['PATH']}",
            "PULUMI_HOME": str(folder / "home"),
            "PULUMI_BACKEND_URL": f"file://{folder}",
            "PULUMI_CONFIG_PASSPHRASE": "test",
            "PULUMI_PYTHON_CMD": sys.executable,
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        }
        (folder / "__main__.py").write_text(PROGRAM)
        (folder / "Pulumi.yaml").write_text(
            "name: kimi-serving\nruntime: python\nconfig:\n"
            "  benchmarkOnly: true\n  engine: {default: vllm}\n"
            "  images: {value: {registry: a.example}}\n"
        )
        self.pulumi("stack", "init")
        self.salt = self.file.read_text()

    def pulumi(self, *arguments):
        command = [pulumi_program(), *arguments, "--stack", "test", "--non-interactive"]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def seen_by_the_program(self, config):
        self.file.write_text(self.salt + config)
        self.pulumi("preview")
        self.file.write_text(self.salt + config)
        return json.loads((self.folder / "seen.json").read_text())


def test_the_file_and_the_program_agree(tmp_path):
    project = Project(tmp_path)
    project.pulumi("config", "set", "--secret", "plain", "010")
    secure = f"{{secure: '{read_yaml(project.file)['config']['kimi-serving:plain']['secure']}'}}"

    for typed, value in ((f"[{secure}]", ["010"]), (f"{{team: {secure}}}", {"team": "010"})):
        seen = project.seen_by_the_program(f"{ACCEPTED}  hfToken: {secure}\n  apiKeys: {typed}\n")
        read = read_stack_file(project.file).settings
        assert json.dumps(read.given()) == json.dumps(seen["settings"])
        assert seen["apiKeys"] == value
    assert (read.namespace, read.served_model, read.gpu) == ("8", "1.1", "mi355x")
    assert (read.benchmark_only, read.images.registry) == (True, "a.example")
    assert [read.frontend.env[f"V{index}"] for index in range(4)] == ["8", "8", "1000", "1.1"]

    seen = project.seen_by_the_program(f"{REFUSED}  jobs: {{env: {{A: {secure}}}}}\n")
    with pytest.raises(Refused) as caught:
        read_stack_file(project.file)
    assert sorted(map(str, caught.value.problems)) == seen["problems"]
    assert {problem.key for problem in caught.value.problems} == {
        *("model", "name", "servedModel", "weights.revision", "weights.draftRevision", "jobs"),
        *("workers.env.A", "workers.env.B", "workers.env.1"),
    }
