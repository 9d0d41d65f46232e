"""`cache list` and `cache remove`, with the real script on a folder in place of the Job."""

import json
import shutil

import pytest
import yaml
from typer.testing import CliRunner

from kimi_serving.cli._commands import cache as cache_commands
from kimi_serving.components._base.names import metadata
from kimi_serving.components._scripts.weights import layout
from kimi_serving.components._scripts.weights.store import Store
from kimi_serving.kube._client import CLAIM, CONFIG_MAP, JOB, POD
from kimi_serving.kube._objects import name_of
from kimi_serving.operations import _cache_admin, _cache_verify
from kimi_serving.recipes import Refused
from kimi_serving.stacks._plan.kubernetes.plan import KubernetesPlan
from kimi_serving.stacks._plan.kubernetes.record import record_object
from tests.download_pods import Pod, is_present, viewed
from tests.mocks.hub import MockHub
from tests.support import GB300, INFERA, K26, NIM_H20, env_of, plan_of

REPO = "moonshotai/Kimi-K3"
SHARED = {"a.safetensors": b"weights"}


class Cluster:
    def __init__(self):
        self.pods, self.jobs, self.records, self.engines = [], [], [], []

    def each(self, kind, namespace, *_):
        engines = [item for item in self.engines if item["kind"] == kind.kind]
        return {POD: self.pods, JOB: self.jobs, CONFIG_MAP: self.records}.get(kind, engines)

    def get(self, kind, name, namespace):
        if kind == CLAIM:
            return {"metadata": {"uid": "our-claim"}}
        return next((item for item in self.each(kind, namespace) if name_of(item) == name), None)

    def deploy(self, config, revision, paused=False, cache=None):
        weights, cache = {"repo": REPO, "revision": revision}, cache or {"name": "shared"}
        plan = plan_of(config, weights=weights, speculation="none", cache=cache)
        if paused:
            jobs = [item for item in plan.documents() if item["kind"] == "Job"]
            self.jobs += jobs
            self.records += [{"metadata": j["metadata"], "data": {"results": "[]"}} for j in jobs]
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

    monkeypatch.setattr(_cache_admin, "run_once", run_once)
    shutil.copytree(filled, tmp_path, symlinks=True, dirs_exist_ok=True)
    download = plan_of(INFERA, cache={"name": "shared"}).weights.download
    return _cache_admin.DeployedCache(cluster_view, download, "shared", "our-claim")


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
    assert [(e.revisions, e.bytes, e.state) for e in cache.list().entries] == [
        (["v10"], 9, "verified")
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
    removal = cache.plan_removal(f"{REPO}@v10", force=True)
    cluster_view.deploy(config, "v10", paused)
    with pytest.raises(Refused, match=user):
        cache.remove(removal)
    with pytest.raises(Refused, match=user):
        cache.plan_removal(f"{REPO}@{Store(tmp_path).commit_of(REPO, 'v10')}")
    assert is_present(tmp_path, REPO, "v10")
    assert cache.plan_removal(f"{REPO}@v1").effects


def test_a_paused_stack_keeps_its_revision_once_its_jobs_are_pruned(cache, cluster_view):
    cluster_view.deploy(INFERA, "v10", paused=True)
    cluster_view.deploy({**INFERA, "name": "apart"}, "v1", paused=True, cache={"name": "other"})
    cluster_view.jobs.clear()
    with pytest.raises(Refused, match=r"deployment test\."):
        cache.plan_removal(f"{REPO}@v10", force=True)
    assert cache.plan_removal(f"{REPO}@v1").effects


@pytest.mark.parametrize(
    "config", [INFERA, GB300, NIM_H20, {**K26, "platform": "kubernetes"}], ids=str
)
def test_an_engine_with_no_pod_keeps_its_revision(cache, cluster_view, config):
    """As an old one that a failed update left, or one whose pods a quota refuses."""
    weights = {"repo": REPO, "revision": "v10", "checkAtStart": False}
    plan = plan_of(config, weights=weights, speculation="none", cache={"name": "shared"})
    cluster_view.engines.append(plan.workload.engine)
    with pytest.raises(Refused, match=plan.workload.name):
        cache.plan_removal(f"{REPO}@v10", force=True)
    assert cache.plan_removal(f"{REPO}@v1").effects


@pytest.mark.parametrize("canary", [{"revision": "v10"}, {"draftRevision": "v10"}], ids=str)
def test_a_paused_stack_keeps_what_its_canary_names(
    cache, cluster_view, tmp_path, monkeypatch, canary
):
    """With no Job or result of the canary's download, which an earlier pause deleted."""
    is_draft = "draftRevision" in canary
    draft = {"args": {"speculative-config": {"model": REPO}}} if is_draft else {}
    config = {
        **K26,
        "cache": {"name": "shared"},
        "weights": {} if is_draft else {"repo": REPO, "revision": "v1"},
        "workers": draft,
        "apiKeys": {"secure": "v1:not-decrypted"},
        "rollout": {"strategy": "blueGreen"},
        "canary": {"weight": 5, "weights": canary},
        "paused": True,
    }
    (file := tmp_path / "Pulumi.test.yaml").write_text(yaml.safe_dump({"config": config}))
    monkeypatch.setattr(KubernetesPlan, "connect", lambda plan: cluster_view)
    assert _cache_admin.open_cache(file).plan_removal(f"{REPO}@v10").effects, "once destroyed"
    cluster_view.records.append(record_object(plan_of(K26).record))
    with pytest.raises(Refused, match="deployment test-canary"):
        _cache_admin.open_cache(file).plan_removal(f"{REPO}@v10", force=True)


def test_verify_covers_the_canary_s_weights(cache, cluster_view, tmp_path, monkeypatch):
    def run_once(client, objects, *_):
        env = env_of(objects[-1]["spec"]["template"]["spec"]["containers"][0])
        own = {"CHECKPOINTS": env["CHECKPOINTS"]}
        return [json.dumps(Pod(tmp_path, "", [], "verify", own).result())]

    config = {
        **INFERA,
        "cache": {"name": "shared"},
        "weights": {"revision": "v1", "parallelism": 1},
        "apiKeys": {"secure": "v1:not-decrypted"},
        "rollout": {"strategy": "blueGreen"},
        "canary": {"weight": 5, "weights": {"revision": "v10"}},
    }
    (file := tmp_path / "Pulumi.test.yaml").write_text(yaml.safe_dump({"config": config}))
    monkeypatch.setattr(KubernetesPlan, "connect", lambda plan: cluster_view)
    monkeypatch.setattr(_cache_verify, "run_once", run_once)
    (tmp_path / layout.view(REPO, "v10") / "config.json").write_bytes(b"11")
    done = CliRunner().invoke(cache_commands.app, ["verify", str(file), "--json"])
    assert done.exit_code == 1, done.output
    assert [(v["canary"], v["wrong"]) for v in json.loads(done.stdout)] == [(False, 0), (True, 1)]


def test_two_stacks_of_one_name_each_keep_their_revision(cache, cluster_view):
    on_nodes = {"type": "hostPath", "path": "/mnt/nvme", "nodes": ["a"]}
    for namespace, revision in (("one", "v1"), ("two", "v10")):
        cluster_view.deploy({**INFERA, "namespace": namespace}, revision, True, on_nodes)
    args = plan_of(INFERA, cache=on_nodes).weights.download
    for namespace, revision in (("one", "v1"), ("two", "v10")):
        with pytest.raises(Refused, match=f"deployment {namespace}/test"):
            _cache_admin.DeployedCache(cluster_view, args, None).plan_removal(f"{REPO}@{revision}")


def test_a_user_that_may_be_gone_is_overruled_only_on_request(cache, cluster_view, tmp_path):
    for claim, revision in (("in-another-cluster", "v10"), ("our-claim", "alias")):
        env = {"CLAIM_UID": claim, "DEPLOYMENT": "kimi-serving/test"}
        Pod(tmp_path, "", [(REPO, revision)], env=env).result()
    assert cache.plan_removal(f"{REPO}@alias").effects
    # As an earlier release left it, which did not say on which volume.
    commit = Store(tmp_path).commit_of(REPO, "v1")
    results = json.dumps([{"commits": {REPO: commit}}])
    place = metadata("old-download-123456-7890", "kimi-serving", "old")
    cluster_view.records.append({"metadata": place, "data": {"results": results}})
    for revision, user in (("v10", "through another claim"), (commit, "deployment old")):
        with pytest.raises(Refused, match=f"{user}.*--force"):
            cache.plan_removal(f"{REPO}@{revision}")
        cache.remove(cache.plan_removal(f"{REPO}@{revision}", force=True))
    assert cache.list().entries == []


def test_kernels_are_listed_and_removed(cache, tmp_path):
    for key in ("h200-0123456789", "b200-0123456789"):
        (folder := tmp_path / layout.KERNELS / key / "print").mkdir(parents=True)
        (folder / "a.tar").write_bytes(b"12345")
    with pytest.raises(Refused, match="not in the cache"):
        cache.plan_removal("kernels@..")
    cache.remove(cache.plan_removal("kernels@h200-0123456789"))
    listing = cache.list()
    assert [(item.key, item.bytes) for item in listing.kernels] == [("b200-0123456789", 5)]
    assert len(listing.entries) == 2


def test_a_list_longer_than_a_termination_message_arrives_whole(cache, tmp_path):
    for number in range(150):
        Store(tmp_path).pin(REPO, f"r{number}", f"{pow(7, number + 99, 16**40):040x}")
    entries = cache.list().entries
    assert (len(entries), sum(entry.as_json()["complete"] for entry in entries)) == (152, 2)
    for named, says in [
        ("v1", "REPO@REVISION"),
        (f"{REPO}@../x", "branch"),
        (f"{REPO}@V10", "mean"),
    ]:
        with pytest.raises(Refused, match=says):
            cache.plan_removal(named)
