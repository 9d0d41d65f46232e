"""A stack that moves to another cache gets the weights that it had, or none."""

import json
import shutil

import pytest

from kimi_serving.components._weights.args import Checkpoint
from tests.download_pods import Pod, is_present, viewed
from tests.mocks.hub import MockHub

REPO, DRAFT = "org/model", "org/draft"
BOTH = [(REPO, "main"), (DRAFT, "main")]
FILES = {"a.bin": b"weights", "config.json": b"{}"}
MOVED = {"a.bin": b"another", "config.json": b"{}"}


@pytest.fixture
def hub():
    """Both branches have moved since the stack resolved them to `had`."""
    with MockHub() as mock:
        mock.had = {f"{repo}@main": mock.publish(repo, FILES) for repo in (REPO, DRAFT)}
        mock.now = {repo: mock.publish(repo, MOVED) for repo in (REPO, DRAFT)}
        yield mock


def having(resolved):
    return {"RESOLVED": json.dumps(resolved)}


def test_a_new_cache_gets_the_commits_that_the_stack_had(hub, tmp_path):
    Pod(tmp_path, hub.url, BOTH, env=having(hub.had)).result()
    assert viewed(tmp_path, REPO) == viewed(tmp_path, DRAFT) == FILES


def test_new_nodes_agree_on_the_commit_that_the_stack_had(hub, tmp_path):
    choices = Pod(tmp_path, hub.url, BOTH, "resolve", having(hub.had)).result()["choices"]
    assert {f"{repo}@main": commit for repo, (_, commit) in choices.items()} == hub.had


def test_a_cache_in_which_the_branch_means_another_commit_is_refused(hub, tmp_path):
    Pod(tmp_path, hub.url, BOTH).result()
    refusal = Pod(tmp_path, hub.url, BOTH, env=having(hub.had)).fatal()
    assert hub.had[f"{REPO}@main"] in refusal and hub.now[REPO] in refusal
    assert "weights.revision" in refusal and viewed(tmp_path, REPO) == MOVED


def test_a_commit_that_the_hub_has_lost_is_not_swapped_for_the_branch(hub, tmp_path):
    refusal = Pod(tmp_path, hub.url, BOTH, env=having({f"{REPO}@main": "0" * 40})).fatal()
    assert f"The stack has {REPO}@main at {'0' * 40}" in refusal
    assert not is_present(tmp_path, REPO)


def test_a_source_that_has_changed_is_not_served_under_the_old_revision(tmp_path):
    (folder := tmp_path / "old/tuned").mkdir(parents=True)
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    own = Checkpoint(repo=REPO, source="/tuned")
    content = Pod(tmp_path / "old", "", [own]).result()["sources"]["/tuned"]["content"]
    env, new = having({f"{REPO}@{own.revision}": content}), tmp_path / "new"
    shutil.copytree(folder, new / "tuned")
    (new / "tuned/a.bin").write_bytes(MOVED["a.bin"])
    assert "to a new name" in Pod(new, "", [own], env=env).fatal()
    assert not is_present(new, REPO, own.revision)
    (new / "tuned/a.bin").write_bytes(FILES["a.bin"])
    Pod(new, "", [own], env=env).result()
    assert viewed(new, REPO, own.revision) == FILES
    assert (
        "to a new name" in Pod(new, "", [own], env=having({f"{REPO}@{own.revision}": "0"})).fatal()
    )
