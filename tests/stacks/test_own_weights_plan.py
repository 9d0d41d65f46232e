"""Sources, draft models, the parallel reader and kept kernels, as they are rendered."""

import json

import pytest

from kimi_serving.components._scripts.weights import layout
from kimi_serving.components._weights.args import Checkpoint
from kimi_serving.kube._objects import containers_of, name_of, values_under
from kimi_serving.stacks._checks.review import review
from kimi_serving.stacks._config.secrets import Secret
from kimi_serving.stacks._plan.explain import departures
from tests.mocks.coreweave import COREWEAVE, with_own
from tests.support import (
    DEV,
    GB300,
    INFERA,
    INFERA_PD,
    K26,
    KUBERNETES_TARGETS,
    config_for,
    env_of,
    main_of,
    plan_of,
    pod_of,
    problems_of,
    target_id,
)

BUCKET = {"source": "s3://acme/kimi/v1"}
DRAFT = {"args": {"speculative-config": {"model": "acme/draft", "num_speculative_tokens": 3}}}
PLAIN_SGLANG = {**K26, "platform": "kubernetes", "engine": "sglang"}
SPLIT = {"rollout": {"strategy": "blueGreen"}, "apiKeys": Secret("k" * 32)}
GPU_TARGETS = [target for target in KUBERNETES_TARGETS if target.gpu != "cpu"]


def download_pod(plan):
    jobs = [item for item in plan.documents() if item["kind"] == "Job"]
    return next(job for job in jobs if "-download-" in name_of(job))["spec"]["template"]["spec"]


def fetched(plan):
    return json.loads(env_of(download_pod(plan)["containers"][0])["CHECKPOINTS"])


def warnings_of(config, **more):
    found = review(plan_of(config, **more), offline=True).problems
    return {problem.key: problem.message for problem in found if problem.severity == "warning"}


def words_of(main):
    return [*main.get("command", []), *main.get("args", [])]


def test_a_source_s_name_on_the_volume_never_changes_and_is_never_the_hub_s():
    def revision(**weights):
        return fetched(plan_of(INFERA, weights=weights))[0]["revision"]

    made = revision(**BUCKET)
    assert made == "7570cfb61d1b74e77fefe4a9e4d8baa71a9d8ebf"
    assert made == revision(source=" S3://acme/kimi/v1/") == revision(**BUCKET, revision=made)
    others = [
        revision(source="s3://acme/kimi/v2"),
        revision(**BUCKET, revision="v2"),
        revision(**BUCKET, revision="a" * 40),
    ]
    assert len({made, "a" * 40, *others}) == 5
    assert revision(source="tuned/v1/") == revision(source="/tuned/v1")


def test_a_bucket_s_keys_reach_the_download_alone_and_only_by_reference():
    s3 = {"endpoint": "https://minio.example.com", "credentialsSecret": "reader"}
    plan = plan_of(K26, weights={**BUCKET, "s3": s3}, images={"registry": "mirror.example.com"})
    pod = download_pod(plan)
    env = env_of(pod["containers"][0])
    assert env["AWS_SECRET_ACCESS_KEY"]["secretKeyRef"]["name"] == "reader"
    assert json.loads(env["S3"])["addressing"] == "path"
    assert pod["initContainers"][0]["image"].startswith("mirror.example.com/rclone/rclone:")
    assert "reader" not in json.dumps(plan.workload.engine)
    assert [item.get("source") for item in fetched(plan)] == [BUCKET["source"], None]
    assert dict(departures(plan.recipe))["weights.source"][0].after == "s3://acme/kimi/v1"


def test_a_folder_or_the_hub_needs_no_second_image():
    assert "initContainers" not in download_pod(plan_of(INFERA, weights={"source": "/tuned"}))
    assert "initContainers" not in download_pod(plan_of(INFERA))


def test_own_weights_need_no_hub_token():
    assert "hfToken" in warnings_of(INFERA)
    assert "hfToken" not in warnings_of(INFERA, weights=BUCKET)
    assert "weights.tokenSecret" in warnings_of(INFERA, weights={**BUCKET, "tokenSecret": "hub"})


def test_the_size_key_sizes_the_claim_and_the_check():
    weights = {**BUCKET, "size": "400GB"}
    assert plan_of(INFERA, weights=weights).weights.cache.size == "800Gi"
    assert problems_of(INFERA, weights=weights, cache={"size": "500Gi"}) == {}
    assert "373Gi" in problems_of(INFERA, weights=weights, cache={"size": "300Gi"})["cache.size"]
    assert (
        "weights.size" in warnings_of(INFERA, weights=BUCKET, cache={"size": "1Ti"})["cache.size"]
    )


@pytest.mark.parametrize(
    ("config", "more", "key"),
    [
        *(
            (INFERA, {"weights": {"source": source}}, "weights.source")
            for source in (
                *(
                    "gs://acme/kimi",
                    "https://acme.s3.amazonaws.com/k",
                    "s3://",
                    "s3://a b/c",
                ),
                *("s3://[BUCKET-NAME]/k", "/a/../b", "kimi-serving/store", "s3://acme/$(X)", "~/m"),
            )
        ),
        (INFERA, {"weights": {"s3": {"region": "us-east-1"}}}, "weights.s3"),
        (INFERA, {"weights": {"draftSource": "s3://acme/draft"}}, "weights.draftSource"),
        (DEV, {"weights": {"loader": "parallel"}}, "weights.loader"),
        (
            K26 | SPLIT | {"weights": {"checkAtStart": False}},
            {"canary": {"weight": 5, "weights": {"checkAtStart": True}}},
            "canary.weights.checkAtStart",
        ),
        (DEV, {"cache": {"kernels": True}}, "cache.kernels"),
        (
            K26,
            {"weights": {"loader": "parallel"}, "workers": {"args": {"load_format": "pt"}}},
            "workers.args.load_format",
        ),
        (
            K26,
            {"cache": {"kernels": True}, "workers": {"env": {"TRITON_CACHE_DIR": "/x"}}},
            "workers.env.TRITON_CACHE_DIR",
        ),
        (K26, {"workers": {"args": {"tokenizer": "acme/tokenizer"}}}, "workers.args.tokenizer"),
        (
            INFERA,
            {"workers": {"args": {"lora-modules": ["a=acme/a"]}}},
            "workers.args.lora-modules",
        ),
        (COREWEAVE, {"weights": {"source": "/tuned"}}, "weights.source"),
        (with_own(upload=False), {"weights": BUCKET}, "weights.source"),
        (
            COREWEAVE,
            {"weights": {**BUCKET, "s3": {"credentialsSecret": "reader"}}},
            "weights.s3.credentialsSecret",
        ),
        (COREWEAVE, {"weights": {"loader": "parallel"}}, "weights.loader"),
        (COREWEAVE, {"speculation": "none", "workers": DRAFT}, "weights.draftRevision"),
    ],
)
def test_a_mistake_is_refused_under_its_key(config, more, key):
    assert key in problems_of(config, **more)


def test_a_draft_that_a_flag_names_is_fetched_and_mounted_on_infera():
    plan = plan_of(INFERA_PD, workers=DRAFT, weights={"draftRevision": "v3"})
    assert fetched(plan)[1:] == [{"repo": "acme/draft", "revision": "v3"}]
    for role in ("prefill", "decode"):
        main = main_of(plan, role)
        words = words_of(main)
        config = json.loads(words[words.index("--speculative-config") + 1])
        views = {mount["mountPath"]: mount.get("subPath") for mount in main["volumeMounts"]}
        assert views[config["model"]] == str(layout.view("acme/draft", "v3"))
        assert views["/models/Kimi-K3"] == str(layout.view("moonshotai/Kimi-K3", "main"))
        assert config["num_speculative_tokens"] == 3
    assert problems_of(INFERA_PD, workers=DRAFT, cache={"size": "1600Gi"}) == {}


@pytest.mark.parametrize(
    ("config", "flags"),
    [
        (K26, DRAFT["args"]),
        (K26, {"speculative-config.model": "acme/draft"}),
        (GB300, {"speculative-config": json.dumps({"model": "acme/draft"})}),
        (GB300, {"speculative_config": {"model": "acme/draft"}}),
        (GB300, {"-sc.model": "acme/draft"}),
        (PLAIN_SGLANG, {"speculative-draft-model": "acme/draft"}),
        (PLAIN_SGLANG, {"speculative-draft-model-path": "acme/draft"}),
    ],
)
def test_a_draft_that_a_flag_names_takes_the_place_of_the_recipe_s(config, flags):
    plan = plan_of(config, workers={"args": flags}, weights={"draftSource": "/drafts/mine"})
    served, draft = (Checkpoint(**item) for item in fetched(plan))
    assert (draft.repo, draft.source) == ("acme/draft", "/drafts/mine")
    home = layout.home([(item.repo, item.revision) for item in (served, draft)])
    assert env_of(main_of(plan, "worker"))["HF_HOME"].endswith(str(home))


@pytest.mark.parametrize(
    ("workers", "says"),
    [
        ({**DRAFT, "env": {"HF_HUB_OFFLINE": None}}, "left to the engine"),
        ({**DRAFT, "env": {"HF_HOME": "/mine"}}, "left to the engine"),
        ({"args": {"speculative-config": {"model": "/mine/draft"}}}, "no volume is mounted"),
    ],
)
def test_a_draft_that_the_user_provides_is_left_as_it_was_released(workers, says):
    plan = plan_of(INFERA, workers=workers)
    assert len(fetched(plan)) == 1
    assert "/drafts/" not in json.dumps(pod_of(plan, "worker"))
    assert says in warnings_of(INFERA, workers=workers)["workers.args.speculative-config"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (K26, "--load-format fastsafetensors"),
        (INFERA, "--load-format runai_streamer"),
        (PLAIN_SGLANG, "--weight-loader-prefetch-checkpoints"),
    ],
)
def test_the_parallel_reader_is_the_engine_s_own_and_a_departure(config, words):
    plan = plan_of(config, weights={"loader": "parallel"})
    assert words in " ".join(words_of(main_of(plan, "worker")))
    assert words not in " ".join(words_of(main_of(plan_of(config), "worker")))
    ((section, flags),) = departures(plan.recipe)
    assert section == "weights.loader" and words.split()[0] in [flag.name for flag in flags]


def test_a_recipe_that_reads_in_parallel_already_restarts_nothing_and_says_so():
    weights = {"loader": "parallel"}
    assert plan_of(GB300, weights=weights).workload == plan_of(GB300).workload
    assert "changes nothing" in warnings_of(GB300, weights=weights)["weights.loader"]


@pytest.mark.parametrize("target", GPU_TARGETS, ids=target_id)
def test_every_target_takes_every_key_and_mounts_its_claim_once(target):
    weights = {**BUCKET, "loader": "parallel"}
    more = {"cache": {"kernels": True}, "weights": weights}
    assert problems_of(config_for(target), **more) == {}
    plan = plan_of(config_for(target), **more)
    assert "cache.kernels" in dict(departures(plan.recipe))
    maps = {name_of(item) for item in plan.documents() if item["kind"] == "ConfigMap"}
    for group in (group for group in plan.workload.groups if group.role != "frontend"):
        containers = {item["name"]: item for item in containers_of(group.spec)}
        assert {"check-weights", "restore-kernels", "save-kernels"} <= containers.keys()
        assert env_of(containers["main"])["TRITON_CACHE_DIR"] == "/kernels/triton"
        assert [*values_under(group.spec, "claimName")].count(plan.weights.cache.claim) == 1
        scripts = [v["configMap"]["name"] for v in group.spec["volumes"] if "script" in v["name"]]
        assert set(scripts) <= maps
        users = [item.get("securityContext", {}).get("runAsUser") for item in containers.values()]
        by_name = dict(zip(containers, users, strict=True))
        assert by_name["save-kernels"] == by_name["restore-kernels"] == by_name["main"]


def test_kernels_are_kept_apart_by_image_and_gpu_and_not_by_flags():
    def place(**more):
        pod = pod_of(plan_of(K26, cache={"kernels": True}, **more), "worker")
        return env_of(next(c for c in pod["containers"] if c["name"] != "main"))["SHARED_DIR"]

    patched = {"patch": {"containers": [{"name": "main", "image": "engine:3"}]}}
    others = [place(gpu="b200"), place(workers={"image": "engine:2"}), place(workers=patched)]
    assert len({place(), *others}) == 4
    assert place() == place(workers={"args": {"max-num-seqs": 8}}, name="other")


def test_a_canary_can_try_own_weights_and_the_reader_beside_the_hub_s():
    canary = {"weight": 5, "weights": {**BUCKET, "loader": "parallel"}}
    plan = plan_of(K26 | SPLIT, canary=canary, cache={"kernels": True})
    assert [each.weights.download.checkpoints[0].source for each in (plan, plan.canary)] == [
        None,
        BUCKET["source"],
    ]
    assert "fastsafetensors" in words_of(main_of(plan.canary, "worker"))
    maps = {name_of(item) for item in plan.documents() if item["kind"] == "ConfigMap"}
    assert {m["name"] for m in values_under(pod_of(plan.canary, "worker"), "configMap")} <= maps


def test_on_coreweave_a_source_has_a_path_of_its_own():
    plan = plan_of(COREWEAVE, weights={**BUCKET, "draftSource": "s3://acme/draft"})
    assert plan.staging.path != plan_of(COREWEAVE).staging.path
    config = json.loads(plan.deployment.engine_config["speculative-config"])
    assert config["model"].endswith(plan.staging.draft.commit)
