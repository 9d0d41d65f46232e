"""Config as people write it gives what clean config gives, or a problem that names the key."""

import json

import pytest

from kimi_serving.inputs._yaml import parse_yaml, to_yaml
from kimi_serving.recipes import Catalogue, Refused
from kimi_serving.stacks._config.file_warnings import file_warnings
from kimi_serving.stacks._config.stack import (
    parse_settings,
    pulumi_config,
    read_stack_file,
    stack_file_config,
)
from tests.support import DEV, INFERA, cli, env_of, main_of, plan_of

TARGET = "config:\n  kimi-serving:model: kimi-k3\n  kimi-serving:gpu: mi355x\n"
CLEAN = f"""{TARGET}\
  kimi-serving:topology: disaggregated
  kimi-serving:loadTimeout: 90m
  kimi-serving:cache: {{storageClass: shared, size: 4T}}
  kimi-serving:prefill: {{replicas: 2, nodes: [a], env: {{Mixed_Case: "1"}}}}
  kimi-serving:decode: {{replicas: 2, nodes: [a], env: {{Mixed_Case: "1"}}}}
  kimi-serving:paused: true
"""
TOKEN = "hf_" + "aB3" * 11
SECURE = "{secure: 'v1:abc'}"


@pytest.fixture
def stack_file(tmp_path):
    def write(content):
        path = tmp_path / "Pulumi.test.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def refusal_of(action, *arguments):
    with pytest.raises(Refused) as caught:
        action(*arguments)
    return caught.value


def keys_of(refusal):
    return sorted(problem.key for problem in refusal.problems)


AS_WRITTEN = {
    "no prefix": CLEAN.replace("kimi-serving:", ""),
    "prefix in capitals": CLEAN.replace("kimi-serving:", "Kimi-Serving:"),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "document marks": f"---\n{CLEAN}---\n",
    "key case": CLEAN.replace("storageClass", "StorageClass").replace(":model", ":MODEL"),
    "snake and kebab": CLEAN.replace("eClass", "e_class").replace("dTimeout", "d-timeout"),
    "word case": CLEAN.replace("mi355x", "' MI355X '").replace("disaggregated", "PD"),
    "size": CLEAN.replace("4T", "4 tb"),
    "duration": CLEAN.replace("90m", "1 hour 30 mins"),
    "seconds": CLEAN.replace("90m", "5400"),
    "quoted number": CLEAN.replace("replicas: 2", "replicas: '2'"),
    "unquoted number": CLEAN.replace('"1"', "1"),
    "boolean word": CLEAN.replace("true", "Yes"),
    "one for a list": CLEAN.replace("[a]", "a"),
    "JSON text": CLEAN.replace(
        "{storageClass: shared, size: 4T}", """'{"storageClass": "shared", "size": "4T"}'"""
    ),
    "anchors": CLEAN.replace("prefill: {", "prefill: &role {").replace(
        'decode: {replicas: 2, nodes: [a], env: {Mixed_Case: "1"}}',
        "decode: {<<: [*role, {replicas: 9}]}",
    ),
    "empty values": CLEAN.replace("4T}", "4T, name: ''}").replace("[a]", "[a, ~], image: ")
    + "  variant:\n  hfToken: ''\n  workers: {args: }\n  operators: {dra: }\n",
    "other providers": CLEAN + "  aws:region: us-east-1\n  platform-repo:name: x\n",
}


@pytest.mark.parametrize("content", AS_WRITTEN.values(), ids=AS_WRITTEN)
def test_it_is_the_same_as_clean_config(stack_file, content):
    clean = read_stack_file(stack_file(CLEAN)).settings
    assert (clean.load_timeout, clean.decode.env) == (5400, {"Mixed_Case": "1"})
    assert content != CLEAN
    written = read_stack_file(stack_file(content)).settings
    assert written == clean


def test_keys_come_back_canonical_and_free_maps_untouched(stack_file):
    free = {"Node_Selector": None, "imagePullPolicy": ""}
    workers = dict.fromkeys(("ENV", "Args", "node_selector", "PATCH"), free)
    config = {"Workers": workers, "operators": {"Infera": {"INSTALL": False}}}
    assert stack_file_config(stack_file(to_yaml({"config": config}))) == {
        "workers": dict.fromkeys(("env", "args", "nodeSelector", "patch"), free),
        "operators": {"infera": {"install": False}},
    }


@pytest.mark.parametrize(
    ("typed", "meant"), [("2T", "2T"), ("2TB", "2T"), ("2Ti", "2Ti"), ("2 tib", "2Ti")]
)
def test_a_size_keeps_its_true_meaning(typed, meant):
    plan = plan_of(
        INFERA, cache={"size": typed}, workers={"resources": {"limits": {"memory": typed}}}
    )
    assert plan.stack.settings.cache.size == meant
    assert main_of(plan, "worker")["resources"]["limits"]["memory"] == meant


def test_null_removes_where_it_can_and_is_unset_elsewhere():
    workers = {"image": None, "env": {"HF_HUB_OFFLINE": None, "EMPTY": ""}}
    published, changed = (main_of(plan_of(INFERA, workers=w), "worker") for w in ({}, workers))
    assert changed["image"] == published["image"]
    assert set(env_of(published)) - set(env_of(changed)) == {"HF_HUB_OFFLINE"}
    assert env_of(changed)["EMPTY"] == ""
    rdma = {"resource": None}
    assert parse_settings({"decode": {"rdma": rdma}}).decode.given() == {"rdma": rdma}


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("  kimi-serving:gpu: b200", "line 4: config.kimi-serving:gpu is set twice"),
        ("  cache: {size: 1T, size: 2T}", "config.cache.size is set twice"),
        ("  gpu: b200", "gpu: is set twice, as `kimi-serving:gpu` and as `gpu`"),
        ("  kimi-serving:GPU: b200", "gpu: is set twice"),
        ("  cache: {storageClass: a, storage_class: b}", "cache.storageClass: is set twice"),
        ("  operators: {infera: {}, Infera: {}}", "operators.infera: is set twice"),
        ("  workers: {env: {1: a, '1': b}}", "config.workers.env.1 is set twice"),
        ("  workers: {args: {seed: 1, --seed: 2}}", "workers.args: has seed twice"),
        ("""  cache: '{"size": "4T", "size": "5T"}'""", "cache: its JSON sets `size` twice"),
        ("  weights: {revision: 1234e5}", "weights.revision: YAML read this as 123400000"),
        ("  weights: {revision: 2025-01-31}", "weights.revision: YAML read this as a date"),
        ("  operators: {infera: {version: 1.10}}", "infera.version: YAML read this as 1.1"),
        ("  workers: {env: {A: .inf}}", "workers.env.A: is not a finite number"),
        ("  workers: {env: {A: 12345678901234567890}}", "workers.env.A: is too large"),
        ("  workers: {replicas: true}", "workers.replicas: got 'true'. Give a whole number"),
        ("  workers: {resources: {limits: {memory: 512m}}}", "limits.memory: got '512m', which"),
        ("  cache.size: 2T", "cache.size: unknown key. Nest the keys"),
        ("  kimi-servng:paused: true", "Did you mean kimi-serving:paused?"),
        ("kimi-serving:paused: true", "kimi-serving:paused: is outside `config:`"),
        ("---\nconfig: {}", "line 5: a second document"),
        ("  name: !!python/object/apply:os.getcwd []", "line 4: YAML tags are not read"),
        ("\tname: x", "It is indented with a tab"),
        ("  name:\N{NO-BREAK SPACE}x\n  paused: true", "There is a no-break space"),
        ("```", "Remove the Markdown fence"),
        ("  workers: {rdma: {resource: ib}}", "workers.rdma.resource: got 'ib'"),
        ("  workers: {args: {seed: [~]}}", "workers.args.seed: has an empty item"),
        ("  workers: {env: {A: {valueFrom: x}}}", "workers.env.A: needs one source"),
        ("  workers: {nodeSelector: {pool: a b}}", "workers.nodeSelector.pool: got 'a b'"),
        ("  workers: {tolerations: [{value: a}]}", "workers.tolerations.0: has no key"),
        (f"  workers: {{env: {{A: {SECURE}}}}}", "workers: holds a secret"),
        (f"  hfTokn: {SECURE}", "hfTokn: unknown key. Did you mean hfToken?"),
        (f"  hfToken: [{SECURE}]", "hfToken: takes one secret"),
        (f"  apiKeys: [{SECURE}, plain]", "apiKeys: one of its values is in plain text"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_by_name(stack_file, lines, said):
    refusal = refusal_of(read_stack_file, stack_file(f"{TARGET}{lines}\n"))
    assert said in str(refusal)
    assert len(refusal.problems) == 1


def test_digits_that_pulumi_changes_get_a_warning(stack_file):
    content = f"""{TARGET}\
  namespace: 010
  aws:maxRetries: 010
  kimi-serving:workers:
    env: {{CUDA: 12.10, QUOTED: "12.10", SAME: 12.1}}
    args: {{gpu-memory-utilization: 0.90, seed: 010}}
"""
    warnings = file_warnings(stack_file(content))
    assert [item.key for item in warnings] == ["namespace", "workers.env.CUDA", "workers.args.seed"]
    assert {item.severity for item in warnings} == {"warning"}
    assert "12.10 as 12.1" in warnings[1].message


def test_every_problem_comes_at_once(stack_file):
    content = f"""config:
  model: kimi-k4
  gpu: mi355x
  kimi-serving:gpu: mi355x
  cahce: {{}}
  hfToken: {TOKEN}
  jobs: {{env: {{A: {SECURE}}}}}
  workers: {{replicas: 0, env: {{DAY: 2025-01-31}}, tolerations: [{{efect: NoSchedule}}]}}
"""
    refusal = refusal_of(read_stack_file, stack_file(content))
    assert keys_of(refusal) == [
        *("cahce", "gpu", "hfToken", "jobs", "model"),
        *("workers.env.DAY", "workers.replicas", "workers.tolerations.0.efect"),
    ]
    assert "Did you mean effect?" in str(refusal)


@pytest.mark.parametrize(
    "line",
    [
        "hfToken: @",
        "hf_tokn: @",
        "weights: {token: @}",
        "weights: {tokenSecret: @}",
        "weights: {tokenSecret:@}",
        "weights: {mirror: 'https://me:@@hub.example'}",
        "apiKeys: [@]",
        "apiKeys: {alice: {key: @}}",
        "name: [@]",
        "loadTimeout: {token: @}",
        "hfToken: @: [",
        "hfToken: *@",
        "hfToken: !@ x",
    ],
)
@pytest.mark.parametrize("token", [TOKEN, "Of_No_Known_Shape"])
def test_no_problem_shows_a_token(stack_file, line, token):
    path = stack_file(f"{TARGET}  {line.replace('@', token, 1)}\n")
    assert token[3:].lower() not in str(refusal_of(read_stack_file, path)).lower()


@pytest.mark.parametrize("key", ["variant", "name", "paused", TOKEN])
def test_a_token_is_hidden_under_any_key(key):
    said = str(refusal_of(lambda: plan_of({**DEV, key: TOKEN})))
    assert "[hidden]" in said
    assert TOKEN[3:].lower() not in said.lower()


def test_the_program_reads_secrets_and_refuses_an_empty_one():
    config = {"kimi-serving:HFToken": f"{TOKEN}\n", "kimi-serving:apiKeys": '["a", "b"]'}
    settings = parse_settings(pulumi_config(config, list(config)))
    assert (settings.hf_token.value, settings.api_keys.value) == (TOKEN, ["a", "b"])
    assert TOKEN not in repr(settings) + json.dumps(settings.given())
    empty = {"kimi-serving:hfToken": ""}
    assert "hfToken: is an empty secret" in str(refusal_of(pulumi_config, empty, list(empty)))


def test_the_program_refuses_a_repeat_that_pulumi_hid(stack_file):
    delivered = {"kimi-serving:model": "kimi-k3", "kimi-serving:gpu": "mi355x"}
    assert pulumi_config(delivered, [], stack_file(TARGET)) == INFERA
    path = stack_file(TARGET + "  gpu: b200\n")
    assert keys_of(refusal_of(pulumi_config, delivered, [], path)) == ["gpu"]


def test_bare_keys_belong_to_another_project(stack_file, tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: platform\nruntime: python\n")
    stack = read_stack_file(stack_file(TARGET + "  team: search\n"))
    assert (stack.full_name, stack.settings.given()) == ("platform/test", INFERA)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 50))
PAST_A_LIMIT = {
    "large": ("#" * 1_000_001, "larger than 1 MB"),
    "deep": ("a: " + "[" * 400_000, "nested more than 64 deep"),
    "deep by alias": (
        "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99)),
        "nested more than 64 deep",
    ),
    "alias bomb": (BOMB, "aliases written out"),
    "text bomb": (f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 1000}]", "aliases written out"),
    "cycle": ("a: &a {b: *a}", "cycle"),
    "merge cycle": ("a: &a {<<: *a}", "cycle"),
    "not text": (b"a: \xff\xfe\x00", "not UTF-8"),
}


@pytest.mark.parametrize(("content", "said"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(stack_file, content, said):
    path = stack_file(content)
    assert said in str(refusal_of(read_stack_file, path))
    assert said in str(refusal_of(Catalogue.load, [path]))


def test_a_long_chain_of_variables_is_ordered_or_refused():
    def chain(length):
        return {"env": {f"A{n:04}": f"$(A{n + 1:04})" for n in range(length)}}

    names = list(env_of(main_of(plan_of(INFERA, workers=chain(380)), "worker")))
    assert names.index("A0379") < names.index("A0000")
    assert keys_of(refusal_of(parse_settings, {**INFERA, "workers": chain(401)})) == ["workers.env"]


def test_a_flood_of_problems_is_cut_short():
    refusal = refusal_of(parse_settings, {f"key{n}": 1 for n in range(5000)})
    assert len(refusal.problems) == 101
    assert str(refusal).endswith("There are more. Correct these first.")


def test_the_command_prints_problems_and_no_traceback(stack_file):
    done = cli("render", stack_file(BOMB))
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)


@pytest.mark.parametrize("text", ["010", "1e3", "1_0", "2025-1-2", "no", "y", "~", "", "<<", "0o7"])
def test_text_is_written_so_that_it_stays_text(text):
    assert parse_yaml(to_yaml({"a": text}).encode(), "", go_dates=True) == {"a": text}


RECIPE = """
fragments:
  mine: {workers: {sharedMemory: 2Gi, args: {seed: 7}}}
targets:
  - {model: smollm2, gpu: cpu, platform: kubernetes, engine: ollama, variant: mine,
     fragments: [smollm2, mine]}
"""


def test_a_recipe_is_read_as_leniently(tmp_path):
    written = RECIPE.replace("sharedMemory: 2Gi", "Shared_Memory: 2 GiB, image: ")
    (tmp_path / "clean.yaml").write_text(RECIPE)
    (tmp_path / "written.yaml").write_text(
        written.replace("cpu", "CPU").replace("targets", "Targets")
    )
    clean, other = (Catalogue.load([tmp_path / f"{n}.yaml"]) for n in ("clean", "written"))
    assert other == clean
    assert other.fragments["mine"].workers.given() == {"sharedMemory": "2Gi", "args": {"seed": 7}}


def test_a_folder_of_recipes_is_read_once_whatever_links_it_holds(tmp_path):
    (tmp_path / "mine.yaml").write_text(RECIPE)
    (tmp_path / "Pulumi.test.yaml").write_text(TARGET)
    (tmp_path / "again").symlink_to(tmp_path)
    catalogue = Catalogue.load([tmp_path, tmp_path / "again" / "again"])
    assert [target.variant for target in catalogue.targets].count("mine") == 1
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    assert "symbolic links" in str(refusal_of(Catalogue.load, [tmp_path / "loop"]))


def test_every_recipe_file_is_reported_and_a_repeated_target_refused(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.yaml").write_text("fragmnts: {}")
    assert len(refusal_of(Catalogue.load, [tmp_path]).problems) == 2
    (tmp_path / "a.yaml").write_text(RECIPE + RECIPE.partition("targets:")[2])
    assert "is defined twice" in str(refusal_of(Catalogue.load, [tmp_path / "a.yaml"]))
