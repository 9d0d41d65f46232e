"""The workflow for users' repositories: linted, and its scripts run on a real git repository.

`kimi-serving` is the real one. `pulumi` and `gh` are stand-ins that record their arguments.
"""

import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kimi_serving.inputs._yaml import read_yaml
from kimi_serving.rehearsal._toolchain.packages import Package
from tests.support import ROOT
from tests.upgrade.releases import RELEASES, git

WORKFLOW = ROOT / "examples" / "pull-requests" / "kimi-serving.yml"
TOOLS = Package("workflow-tools", ("actionlint", "shellcheck", "jq"))
GOOD = "config: {model: smollm2, gpu: cpu}\n"
ODD_NAME = "Pulumi.a $(touch ran) `b`.yaml"


def steps_of(file):
    return [step for job in read_yaml(file)["jobs"].values() for step in job["steps"]]


def actionlint(file):
    command = [TOOLS.program("actionlint"), "-shellcheck", TOOLS.program("shellcheck"), file]
    return subprocess.run(command, capture_output=True, text=True)


def test_actionlint_passes_it_and_would_not_pass_an_unquoted_name(tmp_path):
    done = actionlint(WORKFLOW)
    assert (done.returncode, done.stdout) == (0, "")
    (tmp_path / "bad.yml").write_text(WORKFLOW.read_text().replace('"$file" >', "$file >"))
    assert "SC2086" in actionlint(tmp_path / "bad.yml").stdout


def test_no_script_holds_an_expression():
    scripts = [step["run"] for step in steps_of(WORKFLOW) if "run" in step]
    assert len(scripts) == 3
    assert not [script for script in scripts if "${{" in script]


class Runner:
    def __init__(self, folder):
        self.folder, self.repo = folder, folder / "repo"
        self.workflow = WORKFLOW
        self.repo.mkdir()
        (folder / "bin").mkdir()
        self.git("init")
        self.commit({"Pulumi.one.yaml": GOOD, "Pulumi.two.yaml": GOOD, "requirements.txt": ""})

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        subprocess.run(command, cwd=self.repo, check=True, capture_output=True)

    def commit(self, files):
        for name, text in files.items():
            (self.repo / name).unlink() if text is None else (self.repo / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-m", "change")

    def stand_in(self, name, script):
        program = self.folder / "bin" / name
        program.write_text(f'#!/bin/bash\necho "$*" >> "$RUNNER_TEMP/{name}.calls"\n{script}\n')
        program.chmod(0o755)

    def read(self, name):
        file = self.folder / name
        return file.read_text() if file.exists() else ""

    def run(self, step_id, **given):
        step = next(step for step in steps_of(self.workflow) if step.get("id") == step_id)
        folders = [self.folder / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        env = {
            **dict.fromkeys(step["env"], ""),
            "PATH": os.pathsep.join(map(str, folders)),
            "HOME": str(self.folder),
            "RUNNER_TEMP": str(self.folder),
            "GITHUB_OUTPUT": str(self.folder / "output"),
            "GITHUB_STEP_SUMMARY": str(self.folder / "job-summary"),
            "GITHUB_REPOSITORY": "team/infra",
            **given,
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(command, cwd=self.repo, env=env, capture_output=True, text=True)


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


def test_a_fork_is_checked_offline_and_its_text_stays_text(runner):
    runner.stand_in("pulumi", "")
    odd = 'config: {model: smollm2, gpu: cpu, "kimi-serving:```\\n::error::x\\n# @team": 1}\n'
    runner.commit({"Pulumi.one.yaml": GOOD + "# edited\n", ODD_NAME: odd})
    done = runner.run("preview")
    summary = runner.read("job-summary")
    assert done.returncode == 1, done.stderr
    assert "`Pulumi.one.yaml`: passed" in summary
    assert "Pulumi.two.yaml" not in summary
    assert f"`` {ODD_NAME} ``: refused" in summary
    assert "Checked offline" in summary
    assert "no credentials" in summary
    assert not runner.read("pulumi.calls")
    assert not (runner.repo / "ran").exists()
    first, *_, last = done.stdout.splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"
    (output,) = runner.read("output").splitlines()
    assert base64.b64decode(output.removeprefix("summary=")).decode() == summary


@pytest.mark.parametrize("release", RELEASES)
def test_a_copy_of_the_released_workflow_still_checks_a_stack(runner, release):
    runner.workflow = runner.folder / "released.yml"
    runner.workflow.write_text(git("show", f"{release}:{WORKFLOW.relative_to(ROOT)}"))
    runner.commit({"Pulumi.one.yaml": GOOD + "# edited\n", "Pulumi.two.yaml": "config: {gpu: 1}"})
    assert runner.run("preview").returncode == 1
    assert "`Pulumi.one.yaml`: passed" in runner.read("job-summary")
    assert "`Pulumi.two.yaml`: refused" in runner.read("job-summary")


def test_a_shared_change_previews_every_stack(runner):
    runner.stand_in("kimi-serving", 'cat "$KUBECONFIG" > "$RUNNER_TEMP/seen"; echo report')
    runner.stand_in("pulumi", '[[ "$*" != *two ]]')
    runner.commit({"requirements.txt": "newer"})
    done = runner.run("preview", KUBECONFIG_TEXT="kind: Config", PULUMI_ACCESS_TOKEN="made-up")
    assert done.returncode == 1
    assert runner.read("seen") == "kind: Config\n"
    assert "--offline" not in runner.read("kimi-serving.calls")
    stacks = [call.split()[-1] for call in runner.read("pulumi.calls").splitlines()]
    assert stacks == ["--stack=one", "--stack=two"]
    assert "preview passed" in runner.read("job-summary")
    assert "preview failed" in runner.read("job-summary")


def test_a_coreweave_token_is_a_credential_too(runner):
    runner.stand_in("kimi-serving", "echo report")
    runner.commit({"Pulumi.one.yaml": GOOD + "# edited\n"})
    assert runner.run("preview", CW_API_TOKEN="made-up").returncode == 0
    assert runner.read("kimi-serving.calls") == "check --markdown -- Pulumi.one.yaml\n"
    assert "no Pulumi credentials" in runner.read("job-summary")


def test_docs_alone_preview_nothing_and_a_deleted_stack_is_pointed_out(runner):
    runner.commit({"README.md": "words"})
    assert runner.run("preview").returncode == 0
    assert runner.read("output") == "summary=\n"
    runner.commit({"Pulumi.two.yaml": None})
    assert runner.run("preview").returncode == 0
    assert "keeps its GPUs" in runner.read("job-summary")


@pytest.mark.parametrize(
    ("author", "call"),
    [
        ("github-actions[bot]", "PATCH repos/team/infra/issues/comments/41 "),
        ("someone", "POST repos/team/infra/issues/7/comments "),
    ],
)
def test_it_keeps_one_comment_of_its_own(runner, author, call):
    listed = json.dumps([{"id": 41, "user": {"login": author}, "body": "<!-- kimi-serving -->"}])
    answer = f"""if [[ $4 == --jq ]]; then {TOOLS.program("jq")} "$5" <<< '{listed}'; fi"""
    runner.stand_in("gh", answer)
    text = "`$(touch ran)` é\n"
    done = runner.run("comment", NUMBER="7", SUMMARY=base64.b64encode(text.encode()).decode())
    assert done.returncode == 0, done.stderr
    assert call in runner.read("gh.calls")
    assert runner.read("comment.md") == f"<!-- kimi-serving -->\n{text}"


def test_a_yml_stack_is_previewed_and_so_is_one_whose_recipe_is_outside_the_project(runner):
    runner.stand_in("kimi-serving", "echo report")
    runner.stand_in("pulumi", "")
    (runner.repo / "infra").mkdir()
    stack = "config: {model: smollm2, gpu: cpu, recipes: [../own.yaml]}\n"
    runner.commit({"infra/Pulumi.three.yml": stack, "own.yaml": "fragments: {}\n"})
    runner.commit({"own.yaml": "targets: []\n"})
    runner.repo /= "infra"
    assert runner.run("preview", CW_API_TOKEN="a", PULUMI_ACCESS_TOKEN="b").returncode == 0
    assert runner.read("kimi-serving.calls") == "check --markdown -- Pulumi.three.yml\n"
    assert runner.read("pulumi.calls").split()[-1] == "--stack=three"
