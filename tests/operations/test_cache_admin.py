"""`cache list` and `cache remove`, with the real script on a folder in place of the Job."""

import json
import shutil

import pytest

from kimi_serving.components._scripts import layout
from kimi_serving.components._scripts.store import Store
from kimi_serving.kube._client import POD
from kimi_serving.operations import _cache_admin as tending
from kimi_serving.recipes import Refused
from tests.download_pods import Pod, is_present, viewed
from tests.mocks.hub import MockHub
from tests.support import GB300, INFERA, env_of, plan_of

REPO = "moonshotai/Kimi-K3"
SHARED = {"a.safetensors": b"weights"}


class Cluster:
    def __init__(self):
        self.pods, self.jobs = [], []

    def each(self, kind, namespace):
        return self.pods if kind == POD else self.jobs

    def deploy(self, config, revision, paused=False):
        weights = {"repo": REPO, "revision": revision}
        plan = plan_of(config, weights=weights, speculation="none", cache={"name": "shared"})
        if paused:
            self.jobs += [item for item in plan.documents() if item["kind"] == "Job"]
        else:
            self.pods += [
                {"metadata": {"name": g.role}, "spec": g.spec} for g in plan.workload.groups
            ]


@pytest.fixture
def cluster_view():
    return Cluster()


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    with MockHub() as hub:
        for revision, config in (("v1", b"1"), ("alias", b"1"), ("v10", b"10")):
            hub.publish(REPO, {**SHARED, "config.json": config}, revision)
            Pod(folder, hub.url, [(REPO, revision)]).result()
    return folder


@pytest.fixture
def cache(filled, tmp_path, cluster_view, monkeypatch):
    def run_once(client, objects, *_):
        env = env_of(objects[-1]["spec"]["template"]["spec"]["containers"][0])
        own = {key: env[key] for key in ("REMOVE", "OFFSET") if key in env}
        message = json.dumps(Pod(tmp_path, "", [], "cache_admin", own).result())
        assert len(message) <= 4096
        return [message]

    monkeypatch.setattr(tending, "run_once", run_once)
    shutil.copytree(filled, tmp_path, symlinks=True, dirs_exist_ok=True)
    download = plan_of(INFERA, cache={"name": "shared"}).weights.download
    return tending.DeployedCache(cluster_view, download, "shared")


def test_files_go_with_the_last_name_of_their_commit(cache, tmp_path):
    commit = Store(tmp_path).commit_of(REPO, "v1")
    removal = cache.plan_removal(f"{REPO}@v1")
    assert "stay, as alias" in removal.description
    cache.remove(removal)
    assert not is_present(tmp_path, REPO, "v1")
    assert not (tmp_path / layout.home([(REPO, "v1")])).exists()
    assert viewed(tmp_path, REPO, "alias")["config.json"] == b"1"
    cache.remove(cache.plan_removal(f"{REPO}@{commit}"))
    assert not list(tmp_path.rglob(f"{commit}*"))
    assert viewed(tmp_path, REPO, "v10") == {**SHARED, "config.json": b"10"}
    assert [(e.revisions, e.bytes, e.complete) for e in cache.list().entries] == [
        (["v10"], 9, True)
    ]


@pytest.mark.parametrize(
    ("config", "paused", "user"),
    [
        (INFERA, False, "pod worker"),
        (GB300, False, "pod worker"),
        (INFERA, True, "deployment test"),
    ],
    ids=["folder", "hub-cache", "paused"],
)
def test_a_revision_in_use_is_refused(cache, cluster_view, tmp_path, config, paused, user):
    removal = cache.plan_removal(f"{REPO}@v10")
    cluster_view.deploy(config, "v10", paused)
    with pytest.raises(Refused, match=user):
        cache.remove(removal)
    with pytest.raises(Refused, match=user):
        cache.plan_removal(f"{REPO}@{removal.entries[0].commit}")
    assert is_present(tmp_path, REPO, "v10")
    assert cache.plan_removal(f"{REPO}@v1").entries


def test_a_list_longer_than_a_termination_message_arrives_whole(cache, tmp_path):
    for number in range(150):
        Store(tmp_path).pin(REPO, f"r{number}", f"{pow(7, number + 99, 16**40):040x}")
    entries = cache.list().entries
    assert (len(entries), sum(entry.complete for entry in entries)) == (152, 2)
    for named, says in [
        ("v1", "REPO@REVISION"),
        (f"{REPO}@../x", "branch"),
        (f"{REPO}@V10", "mean"),
    ]:
        with pytest.raises(Refused, match=says):
            cache.plan_removal(named)
