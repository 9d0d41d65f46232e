import base64
import hashlib
import json
import random

import pytest

from kimi_serving.components._scripts.bench.bench_inputs import stage_trace
from kimi_serving.components._scripts.job_io import Fatal
from kimi_serving.operations._bench import traces
from kimi_serving.operations._bench.traces import fetch_trace, read_trace, trace_parts
from kimi_serving.operations._bench.workloads import KnownTrace, workloads
from kimi_serving.recipes import Refused
from kimi_serving.rehearsal._web import Handler, Server

CHAT = workloads()["chat"]
LINE = b'{"input_length": 600, "output_length": 5, "hash_ids": [1, 2]}\n'
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:b122\nsize 894687\n"


def _file(folder, content, name="own.jsonl"):
    (folder / name).write_bytes(content)
    return folder / name


@pytest.fixture
def host(monkeypatch):
    """A local host of `files`, and a workload whose 15% trace there is three lines."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    files = {}

    class Files(Handler):
        def do_GET(self):
            self.reply(200 if self.path in files else 404, files.get(self.path, b""))

    server = Server(("127.0.0.1", 0), Files).start()
    known = {"15": KnownTrace(file="short.jsonl", sha256=hashlib.sha256(LINE * 3).hexdigest())}
    yield files, CHAT.model_copy(update={"trace_folder": server.url, "traces": known})
    server.stop()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (POINTER, "Git LFS pointer"),
        (b"\n\n", "holds no request"),
        (LINE + b"\n" + LINE[:20], "line 3 .* not a JSON object"),
        (b"\x1f\x8b\xff", "line 1 .* not a JSON object"),
        (b"[" * 100_000, "not a JSON object"),
        (b'{"output_length": 5}', "no input_length"),
        (b'{"input_length": 600, "hash_ids": [1]}', "needs 2 hash_ids"),
        (b'{"timestamp": 0, "input_length": 6}', "has a timestamp"),
    ],
    ids=range(8),
)
def test_what_is_not_a_trace_is_refused(tmp_path, content, message):
    with pytest.raises(Refused, match=f"--trace: .*{message}"):
        read_trace(_file(tmp_path, content), CHAT)


def test_a_file_is_the_published_trace_by_its_hash_and_not_its_name(tmp_path, host):
    _, workload = host
    assert read_trace(_file(tmp_path, LINE * 3, "renamed"), workload).subset == "15"
    own = read_trace(_file(tmp_path, LINE + b"\n" + LINE.strip()), workload)
    assert (own.subset, own.requests) == (None, 2)
    with pytest.raises(Refused, match="the published trace has"):
        read_trace(_file(tmp_path, LINE, "short.jsonl"), workload)


def test_only_a_verified_download_is_kept_and_it_is_fetched_once(tmp_path, host):
    files, workload = host
    with pytest.raises(Refused, match="HTTP 404"):
        fetch_trace(workload, "15", tmp_path)
    for content, message in ((POINTER, "Git LFS pointer"), (LINE * 2, "the published trace has")):
        files["/short.jsonl"] = content
        with pytest.raises(Refused, match=message):
            fetch_trace(workload, "15", tmp_path)
    assert list(tmp_path.iterdir()) == []

    files["/short.jsonl"] = LINE * 3
    fetched = fetch_trace(workload, "15", tmp_path)
    files.clear()
    assert (fetched.requests, fetched.subset) == (3, "15")
    assert fetch_trace(workload, "15", tmp_path) == fetched


def test_a_trace_survives_being_cut_into_config_maps(tmp_path, monkeypatch):
    monkeypatch.setattr(traces, "_PART_BYTES", 100)
    line = {"text_input": random.Random(0).randbytes(1500).hex()}
    trace = read_trace(_file(tmp_path, json.dumps(line).encode()), CHAT)
    parts = trace_parts(trace, "name", "namespace")
    assert len(parts) > 11  # So that 10 must sort after 9.
    for number, part in enumerate(parts):
        (tmp_path / "parts" / str(number)).mkdir(parents=True)
        _file(
            tmp_path / "parts" / str(number), base64.b64decode(part["binaryData"]["part"]), "part"
        )

    staged = stage_trace(tmp_path / "parts", trace.sha256, tmp_path / "cache")
    assert staged.read_bytes() == trace.path.read_bytes()
    (tmp_path / "parts" / "4" / "part").unlink()
    with pytest.raises(Fatal, match="did not arrive whole"):
        stage_trace(tmp_path / "parts", trace.sha256, tmp_path / "cache")


def test_a_trace_past_a_limit_is_refused(tmp_path, monkeypatch):
    trace = read_trace(_file(tmp_path, LINE * 9), CHAT)
    monkeypatch.setattr(traces, "MOST_PACKED_BYTES", 10)
    with pytest.raises(Refused, match="with --url"):
        trace_parts(trace, "name", "namespace")
    monkeypatch.setattr(traces, "MOST_BYTES", 100)
    with pytest.raises(Refused, match="is over"):
        read_trace(trace.path, CHAT)
