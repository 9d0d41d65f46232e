import json
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kimi_serving.components._platforms.coreweave.policy import grants_access, merged_policy
from kimi_serving.stacks._checks.review import review as review_plan
from kimi_serving.stacks._config.secrets import Secret
from tests.mocks.coreweave import COREWEAVE, OWN, with_own
from tests.support import ROOT, cli, plan_of, problems_of, vendor_folder


def body_of(config=COREWEAVE, **more):
    return plan_of(config, **more).documents()[-1]


def test_the_rendered_bodies_equal_the_tutorials(tmp_path):
    page = (vendor_folder().parent / "sources" / "coreweave-kimi-k3.txt").read_text()
    filled = {
        "ZONE-NAME": OWN["zone"],
        "BUCKET-NAME": OWN["bucket"],
        "ORG-ID": OWN["orgId"],
        "MODEL-PATH": "models/k3",
        "DEPLOYMENT-NAME": "kimi-k3",
    }
    for placeholder, value in filled.items():
        page = page.replace(f"[{placeholder}]", value)
    gateway, deployment, _ = map(json.loads, re.findall(r"-d '(\{.*?\})'", page, re.S))
    policy, _ = json.JSONDecoder().raw_decode(page[page.index('{\n  "Version"') :])
    # The one departure: the tutorial's policy would end the owner's uploads.
    policy["Statement"][1]["Action"] = ["s3:*"]
    config = {f"kimi-serving:{key}": v for key, v in with_own(path="/models/k3/").items()}
    file = tmp_path / "Pulumi.kimi-k3.yaml"
    file.write_text(yaml.safe_dump({"config": config}))
    assert list(yaml.safe_load_all(cli("render", file).stdout)) == [policy, gateway, deployment]


def test_settings_reach_the_body():
    config = with_own(
        autoscaling={"min": 2, "max": 4, "concurrency": 8, "priority": 7},
        capacityClasses=["Reserved", "on-demand"],
        trafficWeight=10,
    )
    workers = {
        "args": {"--max-num-seqs": 8, "enable-prefix-caching": False, "moe-backend": None},
        "env": {"A": True, "VLLM_USE_V2_MODEL_RUNNER": None},
    }
    body = body_of(config, workers=workers, paused=True)
    flags = body["runtime"]["engineConfig"]
    assert flags["max-num-seqs"] == "8" and not {"enable-prefix-caching", "moe-backend"} & set(
        flags
    )
    assert body["runtime"]["engineEnv"] == {"VLLM_ALLREDUCE_USE_FLASHINFER": "1", "A": "true"}
    assert body["autoscaling"] == {
        "min": 2,
        "max": 4,
        "concurrency": 8,
        "priority": 7,
        "capacityClasses": ["CAPACITY_CLASS_RESERVED", "CAPACITY_CLASS_ON_DEMAND"],
    }
    assert (body["traffic"], body["disabled"]) == ({"weight": 10}, True)
    assert plan_of(COREWEAVE, workers={"replicas": 3}).gpus == 48


@pytest.mark.parametrize("own", [None, {"method": "dspark"}, '{"method": "dspark"}'])
def test_speculative_config_names_the_folder_that_the_draft_is_staged_in(own):
    args = {"speculative-config": own} if own else {}
    plan = plan_of(COREWEAVE, weights={"draftRevision": "d" * 40}, workers={"args": args})
    served, draft = plan.staging.snapshots
    config = json.loads(plan.deployment.engine_config["speculative-config"])
    assert config["model"] == draft.replace(served, "/tmp/model")
    assert draft == f"{served}/speculator/Inferact/Kimi-K3-DSpark/{'d' * 40}"


def test_without_speculation_no_draft_is_staged_or_named():
    plan = plan_of(COREWEAVE, speculation="none")
    assert len(plan.staging.snapshots) == 1
    assert "speculative-config" not in plan.deployment.engine_config


@pytest.mark.parametrize(
    ("key", "more"),
    [
        ("namespace", {"namespace": "a"}),
        ("cache", {"cache": {"storageClass": "a"}}),
        ("cluster.context", {"cluster": {"context": "a", "offline": True}}),
        ("jobs", {"jobs": {"image": "a"}}),
        ("images", {"images": {"registry": "a.example"}}),
        ("operators", {"operators": {"dynamo": {"install": False}}}),
        ("frontend", {"frontend": {"replicas": 2}}),
        ("decode", {"decode": {"replicas": 2}}),
        ("apiKeys", {"apiKeys": Secret()}),
        ("weights.tokenSecret", {"weights": {"tokenSecret": "a"}}),
        ("workers.image", {"workers": {"image": "a"}}),
        ("workers.nodeSelector", {"workers": {"nodeSelector": {"a": "b"}}}),
        ("workers.env.A", {"workers": {"env": {"A": {"valueFrom": {}}}}}),
        ("workers.args.a", {"workers": {"args": {"a": "$(POD_IP)"}}}),
        ("workers.args.a", {"workers": {"args": {"a": [1, 2]}}}),
        ("workers.args.speculative-config", {"workers": {"args": {"speculative-config": "x"}}}),
        (
            "workers.args.speculative-config",
            {"workers": {"args": {"speculative-config": {"model": "/x"}}}},
        ),
        ("weights.revision", {"weights": {"revision": "main"}}),
        ("weights.revision", {"weights": {"repo": "acme/tuned"}}),
        ("weights.draftRevision", {"weights": {"draftRevision": "main"}}),
        ("name", {"name": "kimi-k2.6"}),
        ("servedModel", {"servedModel": "k3"}),
        ("checks.skip", {"checks": {"skip": ["zones"]}}),
        ("smoke.checks", {"smoke": {"checks": ["roles"]}}),
        ("coreweave.bucket", with_own(bucket="[BUCKET-NAME]")),
        ("coreweave.bucket", with_own(bucket="cw-weights")),
        ("coreweave.bucket", with_own(bucket="a.b.c")),
        ("coreweave.orgId", with_own(orgId="*")),
        ("coreweave.path", with_own(path="a/../b")),
        ("coreweave.gatewayId", with_own(gatewayId="kimi-k3-gateway")),
        ("coreweave.autoscaling.min", with_own(autoscaling={"min": 0})),
        ("coreweave.autoscaling.max", with_own(autoscaling={"min": 2, "max": 1})),
        ("workers.replicas", with_own(autoscaling={"min": 2}) | {"workers": {"replicas": 2}}),
    ],
)
def test_a_mistake_is_refused_under_its_key(key, more):
    assert list(problems_of(COREWEAVE | more)) == [key]


def test_the_three_required_keys_are_named():
    missing = problems_of({**COREWEAVE, "coreweave": None})
    assert set(missing) == {"coreweave.zone", "coreweave.bucket", "coreweave.orgId"}


def test_a_long_name_still_gives_a_gateway_name_that_fits():
    names = {plan_of(COREWEAVE, name="a" * 35 + end).gateway.name for end in "bc"}
    assert len(names) == 2 and max(map(len, names)) <= 38


def test_offline_the_review_says_the_cost_and_what_it_could_not_check():
    review = review_plan(plan_of(COREWEAVE, workers={"replicas": 2}), {"gpus": 16.0}, offline=True)
    said = "\n".join(review.summary)
    assert "1.57 TB, will cross this machine" in said and "GPUs: 16 -> 32" in said
    assert review.problems == [] and "engine-keys" in review.not_run


def test_a_placeholder_and_a_token_in_plain_text_are_refused_and_never_shown():
    config = with_own(bucket="your-bucket-name") | {
        "workers": {"env": {"HF_TOKEN": "hf_" + "a" * 34}}
    }
    review = review_plan(plan_of(config), offline=True)
    assert {problem.check for problem in review.problems} == {"placeholders", "plain-token"}
    assert "hf_aaa" not in str(review)
    assert problems_of(config, checks={"skip": ["placeholders", "plain-token"]}) == {}


@given(st.lists(st.sampled_from(["AllowOrgUsers", "AllowInference", "Mine", None]), max_size=5))
def test_a_merged_policy_keeps_what_is_not_ours_and_is_never_public(sids):
    bucket = plan_of(COREWEAVE).staging.bucket
    present = {
        "Id": "p",
        "Statement": [{"Sid": sid} if sid else {"Effect": "Deny"} for sid in sids],
    }
    merged = merged_policy(bucket, present)
    assert grants_access(bucket, merged) and not grants_access(bucket, present)
    assert merged_policy(bucket, merged) == merged and merged["Id"] == "p"
    theirs = [each for each in present["Statement"] if each.get("Sid") in ("Mine", None)]
    assert [each for each in merged["Statement"] if each in theirs] == theirs
    wide = [each["Condition"] for each in merged["Statement"] if each.get("Principal") == "*"]
    is_own_policy = theirs and "AllowOrgUsers" not in sids
    organization = {"StringEquals": {"cw:PrincipalOrgID": [OWN["orgId"]]}}
    assert wide == ([] if is_own_policy else [organization])


def test_stage_refuses_a_kubernetes_stack():
    done = cli("stage", ROOT / "Pulumi.dev.yaml")
    assert done.returncode == 1 and "platform: coreweave" in done.stderr
