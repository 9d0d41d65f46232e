"""The client, the providers, the checks and the watch, against the mock of the inference API."""

import sys
import time

import pytest
import tenacity
from pulumi.output import Unknown

from kimi_serving.components._coreweave.providers import DeploymentProvider, GatewayProvider
from kimi_serving.components._platforms.coreweave import access, lifecycle, watch
from kimi_serving.components._platforms.coreweave import api as client
from kimi_serving.components._platforms.coreweave.access import CoreWeaveError
from kimi_serving.components._platforms.coreweave.api import Api, ApiError
from kimi_serving.components._platforms.coreweave.specs import DEPLOYMENT, GATEWAY
from kimi_serving.components._platforms.coreweave.storage import s3_client
from kimi_serving.stacks._checks.review import review as review_plan
from tests.mocks.coreweave import COREWEAVE, with_own
from tests.mocks.coreweave_api import TOKEN, VERSION, MockCoreWeave
from tests.support import plan_of

PLAN = plan_of(COREWEAVE)
OWNER = PLAN.stack.full_name


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setattr(client, "_BACKOFF", tenacity.wait_none())
    # A provider sets it for its own process, which here is pytest's.
    monkeypatch.setattr(sys, "tracebacklimit", 1000, raising=False)
    with MockCoreWeave() as mock:
        mock.load_seconds = 0
        for name, value in mock.env.items():
            monkeypatch.setenv(name, value)
        yield mock


@pytest.fixture
def gateway(mock):
    id_, _ = lifecycle.create(Api(), GATEWAY, OWNER, PLAN.gateway.body())
    mock.only("gateway").go_through((0, "STATUS_READY", 1))
    return id_


@pytest.fixture
def deployment(gateway):
    return create(gateway)


def create(gateway, owner=OWNER, **more):
    body = plan_of(COREWEAVE, **more).deployment.body(gateway)
    return lifecycle.create(Api(), DEPLOYMENT, owner, body)[0]


def props(gateway, config=COREWEAVE, **more):
    args = plan_of(config, **more).deployment
    return {"spec": args.body(gateway), "owner": OWNER, "adopt": args.adopt}


def review(config=COREWEAVE, skip=(), **more):
    return review_plan(
        plan_of(config, checks={"skip": ["bucket", "bucket-policy", "flags", *skip]}, **more)
    )


def answer(mock, deployment, changed_at=0, config=COREWEAVE, **more):
    lines = []
    args = plan_of(config, **more).deployment
    watch.wait_for_answer(args, deployment, f"{mock.gateway_url}/v1", changed_at, lines.append)
    return lines


@pytest.mark.parametrize(
    "url",
    [
        "http://api.coreweave.com",
        "https://api.coreweave.com.example.invalid",
        "https://api.coreweave.com@example.invalid",
        "http://127.0.0.1.example.invalid",
        "http://127.0.0.1:1@example.invalid",
        "http://localhost:1",
        "http://192.0.2.1",
    ],
)
def test_only_coreweave_and_loopback_are_accepted_as_addresses(monkeypatch, url):
    for variable, read in (("CW_STORAGE_URL", access.storage_url), ("CW_BASE_URL", access.api_url)):
        monkeypatch.setenv(variable, url)
        with pytest.raises(CoreWeaveError, match=variable):
            read()
    monkeypatch.delenv("CW_BASE_URL")
    with pytest.raises(CoreWeaveError, match="not CoreWeave's own"):
        access.trusted_gateway(url)


def test_a_mock_is_never_mixed_with_the_real_thing(mock, monkeypatch):
    real = "https://kimi.ab12cd.gw.cwinference.com"
    with pytest.raises(CoreWeaveError):
        access.trusted_gateway(real)
    monkeypatch.delenv("CW_STORAGE_URL")
    with pytest.raises(CoreWeaveError, match="both or neither"):
        access.storage_url()
    monkeypatch.delenv("CW_BASE_URL")
    assert access.trusted_gateway(real + "/") == real
    with pytest.raises(CoreWeaveError):
        access.trusted_gateway(mock.gateway_url)


def test_real_storage_is_addressed_by_virtual_host(monkeypatch, tmp_path):
    (tmp_path / "keys").write_text("[cw]\naws_access_key_id=a\naws_secret_access_key=b\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    s3 = s3_client(plan_of(with_own(profile="cw")).staging.bucket)
    # Signing sends nothing.
    url = s3.generate_presigned_url("get_object", {"Bucket": "acme", "Key": "a"})
    assert url.startswith("https://acme.cwobject.com/a?") and "AWS4-HMAC-SHA256" in url
    with pytest.raises(CoreWeaveError, match=r"coreweave\.profile"):
        s3_client(plan_of(with_own(profile="absent")).staging.bucket)


def test_without_a_token_nothing_is_sent(mock, monkeypatch):
    monkeypatch.setenv("COREWEAVE_API_TOKEN", "")
    monkeypatch.setenv("CW_API_TOKEN", "")
    (problem,) = review_plan(PLAN).problems
    assert problem.check == "reachable" and "CW_API_TOKEN" in problem.message
    assert mock.requests == []


def test_a_token_that_the_server_echoes_is_hidden(mock):
    mock.fail("GET", "gateways", (401, {"code": 16, "message": f"bad token {TOKEN}"}))
    with pytest.raises(ApiError, match=r"bad token \[token\]"):
        Api().each(GATEWAY)


@pytest.mark.parametrize(
    ("fault", "requests"),
    [
        ((503, b"<html>"), 3),
        ((500, {"code": 14}), 3),
        ((429, b"slow down"), 3),
        ((429, {"code": 8, "message": "gateway quota exceeded"}), 1),
        ((501, {"code": 12}), 1),
        ((403, {"code": 403}), 1),
        ((500, {"code": "not_found"}), 1),
    ],
)
def test_only_what_may_pass_is_tried_again(mock, fault, requests):
    mock.fail("GET", "gateways", fault, times=9)
    with pytest.raises(ApiError):
        Api(attempts=3).each(GATEWAY)
    assert len(mock.requests) == requests


@pytest.mark.parametrize(
    "change",
    [
        {"name": "kimi-k2.6"},
        {"spec": {}},
        {"traffic": {"weight": 100.0}},
        {"autoscaling": {"min": 0, "max": 1}},
        {"resources": {"instanceType": "gb300-4x", "gpuCount": 12}},
        {"runtime": {"engine": "dynamo-vllm", "version": VERSION, "engineConfig": {"a": ""}}},
    ],
)
def test_the_mock_rejects_what_the_api_rejects(gateway, change):
    with pytest.raises(ApiError, match="400"):
        Api().request("POST", "/v1alpha1/inference/deployments", props(gateway)["spec"] | change)


@pytest.mark.parametrize(
    "fault", ["lost", (502, b""), (400, {"code": 3, "message": "model bucket is not accessible"})]
)
def test_a_create_that_is_repeated_makes_one_deployment(mock, gateway, fault):
    mock.fail("POST", "deployments", fault)
    assert create(gateway) == create(gateway) == mock.only("deployment").spec["id"]


def test_a_name_that_is_someone_elses_is_never_taken_over(mock, gateway):
    theirs = create(gateway, owner="other/stack")
    with pytest.raises(CoreWeaveError, match=f"coreweave.deploymentId: {theirs}"):
        create(gateway)
    assert [p.check for p in review().problems if p.severity == "error"] == ["name-taken"]
    with pytest.raises(CoreWeaveError, match="not this stack's: test"):
        lifecycle.delete(Api(), GATEWAY, gateway, OWNER)
    assert mock.count("DELETE") == mock.count("PATCH") == 0
    assert review(with_own(deploymentId=theirs, gatewayId=gateway)).problems == []


def test_deleting_a_gateway_waits_for_its_deployments_to_go(mock, gateway):
    Api().delete(DEPLOYMENT, create(gateway, owner="other/stack"))
    lifecycle.delete(Api(), GATEWAY, gateway, OWNER)
    assert not mock.live("gateway") and mock.count("DELETE", "gateways") > 1


def test_an_update_keeps_an_address_list_that_was_set_by_hand(mock, gateway):
    allowed = {"allowedSourceIpRanges": ["192.0.2.0/24"]}
    mock.only("gateway").spec["endpointConfiguration"] = allowed
    moved = plan_of(with_own(zone="us-west-01a")).gateway.body()
    lifecycle.update(Api(), GATEWAY, gateway, moved)
    assert mock.only("gateway").spec == {"id": gateway, "endpointConfiguration": allowed, **moved}


def test_zero_values_that_the_api_leaves_out_are_no_drift(mock, gateway):
    provider, wanted = DeploymentProvider(), props(gateway, with_own(trafficWeight=0))
    made = provider.create(wanted)
    assert Api().get(DEPLOYMENT, made.id)["spec"]["traffic"] == {}
    assert provider.read(made.id, made.outs).outs == made.outs
    assert provider.diff(made.id, made.outs, wanted).changes is False


def test_what_updates_and_what_replaces(mock, gateway, deployment):
    def diff(**more):
        found = DeploymentProvider().diff(deployment, props(gateway), props(gateway, **more))
        return "replace" if found.replaces and found.delete_before_replace else found.changes

    assert diff() is False
    assert diff(servedModel="other") is diff(paused=True) is True
    assert diff(name="other") == "replace"
    mock.only("deployment").spec["disabled"] = True
    assert diff() is True
    mock.only("deployment").go_through((0, "STATUS_FAILED", None))
    assert diff() == "replace"
    mock.fail("GET", deployment, (503, b""), times=3)
    assert diff() is False, "an API that is down must never look like a deleted deployment"


def test_a_deployment_goes_before_a_gateway_that_is_deleted_first(gateway, deployment):
    olds = props(gateway)
    news = olds | {"spec": Unknown()}
    assert DeploymentProvider().diff(deployment, olds, news).replaces
    assert not DeploymentProvider().diff(deployment, olds, news | {"adopt": deployment}).replaces


def test_an_adopted_gateway_is_left_as_it_is_and_only_our_strays_go(mock, gateway, deployment):
    spec = plan_of(with_own(zone="US-WEST-01A"), name="other").gateway.body()
    made = GatewayProvider().create({"spec": spec, "owner": OWNER, "adopt": gateway})
    theirs = create(gateway, owner="other/stack", name="theirs")
    GatewayProvider().delete(made.id, made.outs)
    assert list(mock.live("gateway")) == [gateway] and mock.count("PATCH") == 0
    assert list(mock.live("deployment")) == [theirs]


@pytest.mark.parametrize(
    ("check", "key", "more"),
    [
        ("zone", "coreweave.zone", with_own(zone="EU-NORTH-09Z")),
        ("organization", "coreweave.orgId", with_own(orgId="other1")),
        ("engine-version", "coreweave.engineVersion", with_own(engineVersion="0.20.0")),
        ("engine-version", "coreweave.engineVersion", with_own(engineVersion="9.9.9")),
        ("engine-keys", "workers.args.max-num-sqs", {"workers": {"args": {"max-num-sqs": 1}}}),
        ("engine-keys", "workers.env.HOME", {"workers": {"env": {"HOME": "/"}}}),
        (
            "adoption",
            "coreweave.deploymentId",
            with_own(deploymentId="0000000a-0000-4000-8000-00000000000a"),
        ),
    ],
)
def test_each_check_refuses_by_name_and_can_be_skipped(mock, gateway, check, key, more):
    assert [(p.check, p.key) for p in review(COREWEAVE | more).problems] == [(check, key)]
    skipped = review(COREWEAVE | more, skip=[check])
    assert skipped.problems == [] and check in skipped.not_run
    assert mock.count("POST") == 1 and mock.count("PATCH") == 0


def test_instance_types_are_checked_only_once_a_gateway_exists(mock):
    mock.instance_types = ["gd-8xh100ib-i128"]
    assert review().problems == [] and "instance-type" in review().not_run
    lifecycle.create(Api(), GATEWAY, OWNER, PLAN.gateway.body())
    assert [problem.check for problem in review().problems] == ["instance-type"]


def test_a_gateway_with_other_authentication_never_gets_the_token(mock):
    body = {**PLAN.gateway.body(), "weightsAndBiasesAuth": {"apiKey": "theirs"}}
    del body["coreWeaveAuth"]
    id_ = mock.by_hand("gateway", body)
    assert [problem.check for problem in review(with_own(gatewayId=id_)).problems] == ["adoption"]
    with pytest.raises(CoreWeaveError, match="coreWeaveAuth"):
        watch.wait_for_gateway(id_, lambda line: None)


def test_a_version_deprecated_under_a_running_deployment_only_warns(mock, deployment):
    mock.versions[VERSION] = "LIFECYCLE_DEPRECATED"
    assert [problem.severity for problem in review().problems] == ["warning"]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({}, ["GPUs: 16 -> 16", "Outage: none"]),
        ({"paused": True}, ["GPUs: 16 -> 0", "until `paused` is removed"]),
        ({"name": "other"}, ["deleted, then created", "address may change", "up to 60 min"]),
        (with_own(path="other"), ["changes in: model.path.", "Outage: until the engine"]),
        (with_own(autoscaling={"min": 2, "max": 3}), ["16 -> 32", "up to 48", "one replica"]),
    ],
)
def test_the_summary_says_what_a_change_costs(deployment, more, words):
    said = "\n".join(review(COREWEAVE | more).summary)
    assert [word for word in words if word not in said] == []


def test_the_summary_says_that_a_failed_gateway_takes_the_deployment_along(mock, deployment):
    mock.only("gateway").go_through((0, "STATUS_FAILED", None))
    assert "The deployment test is deleted, then created." in review().summary


def test_the_watch_rides_out_errors_and_a_late_certificate(mock, deployment):
    mock.only("deployment").go_through((0, "STATUS_ERROR", None), (0.6, "STATUS_READY", 1))
    mock.fail("GET", deployment, (503, b""), times=2)
    mock.gateway_lag = 1
    lines = answer(mock, deployment)
    assert "deployment: STATUS_ERROR (Ready: Loading: 0 of 1 ready), 0 of 60 min" in lines
    assert mock.answered_by == [1]


def test_a_stale_ready_is_not_believed(mock, gateway, deployment):
    mock.stale_seconds, mock.load_seconds = 0.4, 0.6
    create(gateway, workers={"args": {"max-num-seqs": 16}})
    answer(mock, deployment, time.time())
    assert mock.answered_by == [2]


def test_a_change_that_restarts_nothing_is_done_after_the_settle_time(mock, deployment):
    lines = answer(mock, deployment, time.time(), with_own(settleTime="1s"))
    assert "may not be current" in lines[0] and mock.answered_by == [1]


@pytest.mark.parametrize(
    ("status", "reply", "words"),
    [
        ("STATUS_FAILED", "Paris.", "has failed: STATUS_FAILED (Ready: Loading"),
        ("STATUS_DELETING", "Paris.", "was deleted"),
        ("STATUS_ERROR", "Paris.", "not ready after 1 s: STATUS_ERROR"),
        ("STATUS_READY", "!!!!", "!!!!"),
    ],
)
def test_a_failure_gives_the_log_query_and_its_role(mock, deployment, status, reply, words):
    mock.only("deployment").go_through((0, status, 1))
    mock.answer = reply
    with pytest.raises(CoreWeaveError) as failure:
        answer(mock, deployment, loadTimeout="1s")
    query = f'{{cluster="cwinference", container="vllm-server", deployment="{deployment}"}}'
    assert all(part in str(failure.value) for part in (words, query, "Observability Viewer"))


# A proxy's page, a proxy's JSON, and the API's answer to a route that it does not have.
STRAY_404S = [
    (404, b"<html><h1>404 Not Found</h1></html>"),
    (404, {"code": 404, "message": "Not Found"}),
    (404, {"code": 5, "message": "Not Found", "details": []}),
]


@pytest.mark.parametrize("stray", STRAY_404S, ids=["html", "json", "no-route"])
class TestAStray404:
    @pytest.mark.parametrize("times", [1, 100])
    def test_replaces_nothing(self, mock, gateway, deployment, stray, times):
        mock.fail("GET", "deployments", stray, times)
        assert not DeploymentProvider().diff(deployment, props(gateway), props(gateway)).changes

    def test_drops_nothing_from_state(self, mock, gateway, deployment, stray):
        mock.fail("GET", "deployments", stray)
        assert DeploymentProvider().read(deployment, props(gateway)).id == deployment
        mock.fail("GET", "deployments", stray, times=100)
        with pytest.raises(CoreWeaveError, match="404"):
            DeploymentProvider().read(deployment, props(gateway))

    def test_does_not_pass_for_a_deletion(self, mock, gateway, deployment, stray):
        for method in ("GET", "DELETE"):
            mock.fail(method, deployment, stray)
        DeploymentProvider().delete(deployment, props(gateway))
        assert not mock.live("deployment")

    def test_fails_a_deletion_while_it_lasts(self, mock, gateway, deployment, stray):
        mock.fail("GET", "deployments", stray, times=100)
        with pytest.raises(CoreWeaveError, match="404"):
            DeploymentProvider().delete(deployment, props(gateway))

    def test_does_not_end_the_wait(self, mock, deployment, stray):
        mock.fail("GET", deployment, stray, times=3)
        answer(mock, deployment)
        assert mock.answered_by


def test_the_checks_ride_out_a_proxys_404(mock, deployment):
    mock.fail("GET", "deployments", STRAY_404S[0])
    assert review().problems == []


def test_what_the_api_itself_no_longer_has_is_gone(mock, gateway, deployment):
    provider, own = DeploymentProvider(), props(gateway)
    mock.only("deployment").go_through((0, None, None))
    assert provider.diff(deployment, own, own).replaces
    assert provider.read(deployment, own).id == ""
    provider.delete(deployment, own)
