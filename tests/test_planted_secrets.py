"""Secrets are planted in config and in manifests, and looked for in all that comes out.

tests/e2e/test_planted_secrets.py does the same under the real Pulumi CLI.
"""

import itertools
import json
import random
import subprocess
import sys

import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kimi_serving.inputs._yaml import to_yaml
from kimi_serving.kube._drift import Drift, Edit
from kimi_serving.operations._check import check_file
from kimi_serving.operations._import.importer import import_manifests
from kimi_serving.recipes import Refused
from kimi_serving.stacks._checks.kubernetes.drift import drift_lines
from kimi_serving.stacks._checks.kubernetes.role_changes import role_changes
from kimi_serving.stacks._checks.redaction import without_secrets
from kimi_serving.stacks._config.stack import SECRET_KEYS
from tests.planted_secrets import (
    API_KEY_FORMS,
    AWKWARD_KEY_FORMS,
    HIDING_PLACES,
    KEY_HIDING_PLACES,
    Planter,
    generated_key,
    leaks,
    manifests,
    password,
)
from tests.support import DEV, GB300_PD, INFERA, K26, NIM_B300, ROOT

PLAIN = {**K26, "platform": "kubernetes"}
NIM = {key: value for key, value in NIM_B300.items() if key not in SECRET_KEYS}
COREWEAVE = {
    "model": "kimi-k3",
    "gpu": "gb300",
    "platform": "coreweave",
    "coreweave": {"zone": "US-EAST-04A", "bucket": "acme-weights", "orgId": "abc123"},
}
KINDS = ("Deployment", "LeaderWorkerSet", "other ranks", "DynamoGraphDeployment")
PLACES = HIDING_PLACES | KEY_HIDING_PLACES
# Only the flag that uses it makes a secret of that variable.
SELF_CONTAINED = [name for name in PLACES if name != "key by way of a variable"]


def _secret_for(place, source):
    return (generated_key if place in KEY_HIDING_PLACES else password)(source)


def _imported(folder, documents):
    """All that an import writes and says, and then what `check` says of the new stack."""
    file = folder / "manifest.txt"
    file.write_text(yaml.safe_dump_all(documents))
    try:
        done = import_manifests([file], stack="s", folder=folder)
    except Refused as refusal:
        return {"refusal": str(refusal)}
    written = {name: (folder / name).read_text() for name in done.files}
    summary = check_file(folder / "Pulumi.s.yaml", offline=True).json()
    return {**written, "output": repr(done), "summary": summary}


@pytest.mark.parametrize("place", PLACES)
def test_an_import_writes_and_shows_no_secret(place, tmp_path):
    secret = _secret_for(place, random.Random(place))
    documents = manifests([PLACES[place](secret)])
    assert leaks([secret], {"manifest": json.dumps(documents)}) == ["manifest"]
    found = _imported(tmp_path, documents)
    assert leaks([secret], found) == []
    assert ("refusal" in found) == (place == "model")


@settings(max_examples=40, phases=[Phase.generate])
@given(
    st.lists(st.sampled_from(SELF_CONTAINED), min_size=2, max_size=6, unique=True),
    st.sampled_from(KINDS),
    st.integers(0, 2**32),
)
def test_nor_several_in_any_kind_of_manifest(tmp_path_factory, places, kind, seed):
    source = random.Random(seed)
    secrets = {place: _secret_for(place, source) for place in places}
    documents = manifests([PLACES[place](secret) for place, secret in secrets.items()], kind)
    assert leaks(secrets.values(), _imported(tmp_path_factory.mktemp("i"), documents)) == []


def test_a_password_that_yaml_read_as_a_number_is_not_quoted_back(tmp_path):
    found = _imported(tmp_path, manifests([HIDING_PLACES["variable"](739184620557)]))
    assert "PGPASSWORD" in found["refusal"] and "739184620557" not in found["refusal"]


@pytest.mark.parametrize("place", SELF_CONTAINED)
def test_a_summary_shows_no_secret_that_a_running_pod_has(place):
    """A person may have put it there by hand, so that it is in no file of the pull request."""
    secret = _secret_for(place, random.Random(place))
    before, after = (manifests([part])[0] for part in (PLACES[place](secret), PLACES[place]("x")))
    for item in (before, after):
        item["spec"]["template"]["metadata"]["labels"]["kimi-serving/role"] = "worker"
    changes = role_changes("worker", before, after, lambda name: None, lambda name: None)
    by_hand = [Edit(*found) for found in _differences(after["spec"], before["spec"], ("spec",))]
    lines = [*map(without_secrets, changes), *drift_lines([Drift(after, before, tuple(by_hand))])]
    assert leaks([secret], {line: line for line in lines}) == []


def _differences(wanted, found, path):
    """As the API server tracks them: named items one by one, and other lists whole."""
    if isinstance(wanted, dict):
        for key in wanted:
            yield from _differences(wanted[key], found[key], (*path, key))
    elif isinstance(wanted, list) and all(isinstance(i, dict) and "name" in i for i in wanted):
        for ours, theirs in zip(wanted, found, strict=True):
            yield from _differences(ours, theirs, (*path, {"name": ours["name"]}))
    elif wanted != found:
        yield path, wanted, found


def _cases(planter):
    """Each platform, each form of `apiKeys`, as stack config and as a program's `Output`s."""
    expose = {"type": "ingress", "host": "kimi.example.com", "tlsSecret": "tls"}
    stacks = itertools.cycle([DEV, PLAIN | {"expose": expose}, INFERA, GB300_PD, NIM])
    forms = (API_KEY_FORMS | AWKWARD_KEY_FORMS).items()
    for as_outputs, (name, form) in itertools.product((False, True), forms):
        config, start = next(stacks), len(planter.planted)
        secrets = {"apiKeys": form(planter.key), "hfToken": planter.key()}
        secrets |= {"ngcApiKey": planter.key()} if config is NIM else {}
        yield name, planter.planted[start:], config, secrets, as_outputs
    yield "one", [], COREWEAVE, {"hfToken": planter.key()}, False
    # Under keys that take no secret.
    yield "misplaced", [], PLAIN, {"workers": {"env": {"A": planter.key()}}}, False
    yield "misplaced", [], PLAIN, {"hfToken": [planter.key()], "apiKey": planter.key()}, False


def test_a_secret_in_config_reaches_pulumi_only_encrypted():
    planter = Planter(random.Random(23))
    cases = list(_cases(planter))
    assert {key for case in cases for key in case[3]} >= set(SECRET_KEYS)
    given = [
        {"config": config | {"cluster": {"offline": True}}, "secrets": secrets, "as_outputs": form}
        for _, _, config, secrets, form in cases
    ]
    command = [sys.executable, "-m", "tests.plain_state"]
    done = subprocess.run(
        command, input=json.dumps(given), capture_output=True, text=True, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr
    assert "Departs from the published recipe" in done.stderr  # The log has the summaries.
    assert leaks(planter.planted, {"log": done.stderr}) == []
    for (name, own, *_), sent in zip(cases, json.loads(done.stdout), strict=True):
        encrypted = sent.pop("encrypted")
        assert leaks(planter.planted, sent) == [], name
        if name in API_KEY_FORMS:
            assert sent["refusal"] == ""
            assert all(leaks([key], {"encrypted": encrypted}) for key in own), name


def _patched_env(name, value):
    return {"patch": {"containers": [{"name": "main", "env": [{"name": name, "value": value}]}]}}


IN_PLAIN_TEXT = {
    **{key: lambda s, key=key: {key: s} for key in SECRET_KEYS},
    "a named key": lambda s: {"apiKeys": {"alice": {"secure": "v1:x"}, "bob": s}},
    "a variable": lambda s: {"workers": {"env": {"PGPASSWORD": s}}},
    "a cloud's key": lambda s: {"workers": {"env": {"AWS_SECRET_ACCESS_KEY": s}}},
    "a canary's variable": lambda s: {"canary": {"weight": 5, "workers": {"env": {"A_TOKEN": s}}}},
    "a patch": lambda s: {"workers": _patched_env("DB_PASSWORD", s)},
    "a flag": lambda s: {"workers": {"args": {"hf-token": s}}},
    "a flag's JSON": lambda s: {"workers": {"args": {"additional-config": {"password": s}}}},
    "an address": lambda s: {"workers": {"env": {"CACHE_URL": f"redis://:{s}@cache"}}},
    "a proxy": lambda s: {"weights": {"proxy": f"http://me:{s}@proxy.example"}},
    "a Helm value": lambda s: {"operators": {"dynamo": {"values": {"etcd": {"rootPassword": s}}}}},
}


@pytest.mark.parametrize("place", IN_PLAIN_TEXT)
def test_a_secret_in_plain_text_is_refused_before_it_reaches_the_state(place, tmp_path):
    secret, file = password(random.Random(place)), tmp_path / "Pulumi.prod.yaml"
    guarded = {"apiKeys": {"secure": "v1:x"}, "rollout": {"strategy": "blueGreen"}}
    file.write_text(to_yaml({"config": K26 | guarded}))
    assert check_file(file, offline=True).errors == []
    file.write_text(to_yaml({"config": K26 | guarded | IN_PLAIN_TEXT[place](secret)}))

    report = check_file(file, offline=True)

    (error,) = report.errors
    assert "plain text" in error.message or "password" in error.message
    said = {"text": report.text() + report.problem_text(), "json": report.json()}
    assert leaks([secret], said | {"markdown": report.markdown()}) == []


@pytest.mark.parametrize(
    "config",
    [
        {"workers": {"env": {"PASSWORD_FILE": "/run/password", "DB_PASSWORD": "$(OTHER)"}}},
        {"workers": {"env": {"EOS_TOKEN": "<|im_end|>", "VLLM_USE_TOKEN": "1", "A_KEY": "name"}}},
        {"workers": {"env": {"TLS_SECRET": {"valueFrom": {"secretKeyRef": {"key": "password"}}}}}},
        {"operators": {"dynamo": {"values": {"existingSecret": "mine", "usePassword": True}}}},
        {"weights": {"tokenSecret": "hub-token"}},
    ],
    ids=str,
)
def test_what_only_names_a_secret_is_not_taken_for_one(config, tmp_path):
    file = tmp_path / "Pulumi.prod.yaml"
    file.write_text(to_yaml({"config": K26 | config}))
    assert [p for p in check_file(file, offline=True).errors if p.check == "plain-token"] == []
