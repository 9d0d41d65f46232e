"""Keeping compiled kernels, with folders in place of the pods' disks and the volume."""

import contextlib
import os
import subprocess
import sys

import pytest

from kimi_serving.components._scripts.worker import kernels
from tests.support import eventually


class Worker:
    def __init__(self, root, name, chip="0x2335"):
        self.local, self.shared = root / name, root / "shared"
        self.local.mkdir()
        device = root / f"sys-{name}/bus/pci/devices/0"
        device.mkdir(parents=True)
        for file, text in {"vendor": "0x10de", "class": "0x030200", "device": chip}.items():
            (device / file).write_text(text)
        self._env = {
            "LOCAL_DIR": str(self.local),
            "SHARED_DIR": str(self.shared),
            "SYSFS_DIR": str(root / f"sys-{name}"),
            "QUIET_SECONDS": "0.05",
        }
        assert self._start("restore").wait() == 0

    def _start(self, step):
        command = [sys.executable, "-I", kernels.__file__]
        return subprocess.Popen(command, env={**self._env, "STEP": step}, stdout=subprocess.PIPE)

    def compile(self, files):
        for name, data in files.items():
            (self.local / name).parent.mkdir(parents=True, exist_ok=True)
            (self.local / name).write_bytes(data)
        return self

    @contextlib.contextmanager
    def saving(self):
        process = self._start("save")
        try:
            yield process.stdout
            assert process.poll() is None
        finally:
            process.terminate()
        assert process.wait() == 0

    def save(self):
        with self.saving() as log:
            assert log.readline().startswith(b"saved")

    @property
    def files(self):
        found = (f for f in self.local.rglob("*") if f.is_file() and f.name != ".saved.json")
        return {str(file.relative_to(self.local)): file.read_bytes() for file in found}


def archives(root):
    return sorted(root.glob("shared/*/*"))


def test_a_restart_gets_back_what_was_compiled_and_no_lock(tmp_path):
    first = Worker(tmp_path, "first").compile({"triton/a/k.cubin": b"k", "build/lock": b""})
    (first.local / "triton/latest").symlink_to("a")
    os.utime(first.local / "triton/a/k.cubin", ns=(1, 1_700_000_000_123_456_789))
    first.save()
    second = Worker(tmp_path, "second")
    assert second.files == {"triton/a/k.cubin": b"k"}
    assert (second.local / "triton/latest/k.cubin").stat().st_mtime_ns == 1_700_000_000_123_456_789
    second.compile({"triton/b": b"more"}).save()
    assert len(archives(tmp_path)) == 1
    assert Worker(tmp_path, "third").files == second.files


def test_ranks_that_start_together_lose_nothing_and_end_with_one_archive(tmp_path):
    compiled = [{f"rank_{n}/graph": bytes([n]) * 100_000, "common": b"same"} for n in range(4)]
    everything = {name: data for files in compiled for name, data in files.items()}
    for start in ("cold", "warm"):
        ranks = [Worker(tmp_path, f"{start}-{n}") for n in range(4)]
        for rank, files in zip(ranks, compiled, strict=True):
            assert rank.files == ({} if start == "cold" else everything)
            rank.compile(files if start == "cold" else {})
        with contextlib.ExitStack() as running:
            logs = [running.enter_context(rank.saving()) for rank in ranks]
            assert all(log.readline().startswith(b"saved") for log in logs)
        assert len(archives(tmp_path)) == (4 if start == "cold" else 1)


def test_another_gpu_under_the_same_name_gets_nothing(tmp_path):
    Worker(tmp_path, "hopper").compile({"k": b"sm90"}).save()
    assert Worker(tmp_path, "blackwell", chip="0x2901").files == {}


def test_another_image_under_the_same_tag_gets_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("site.getsitepackages", lambda: [tmp_path])
    (record := tmp_path / "vllm-1.0.dist-info" / "RECORD").parent.mkdir()
    prints = set()
    for text in ("vllm/_C.so,sha256=a", "vllm/_C.so,sha256=b", "vllm/_C.so,sha256=a"):
        record.write_text(text)
        prints.add(kernels.fingerprint(tmp_path))
    assert len(prints) == 2


def test_a_damaged_archive_is_deleted_and_the_others_are_used(tmp_path):
    workers = [Worker(tmp_path, name).compile({name: name.encode() * 9}) for name in "ab"]
    for worker in workers:
        worker.save()
    damaged = next(file for file in archives(tmp_path) if b"aaaaaaaaa" in file.read_bytes())
    damaged.write_bytes(damaged.read_bytes().replace(b"aaaaaaaaa", b"aaaaXaaaa"))
    assert Worker(tmp_path, "next").files == workers[1].files
    assert not damaged.exists()


@pytest.mark.parametrize("moment", ["before", "while"])
def test_a_folder_that_is_being_written_is_not_saved(tmp_path, monkeypatch, moment):
    worker = Worker(tmp_path, "busy").compile({"k": b"half"})
    quiet, pack = kernels._tree(worker.local), kernels._pack
    if moment == "before":
        worker.compile({"k": b"half, and more"})
    monkeypatch.setattr(kernels, "_pack", lambda *a: (pack(*a), worker.compile({"k": b"longer"})))
    kernels.save(tmp_path / "shared/x", worker.local, quiet)
    assert archives(tmp_path) == []


def test_a_volume_that_takes_no_writes_never_fails_the_pod(tmp_path):
    (tmp_path / "shared").write_text("a file, where a folder should be")
    with Worker(tmp_path, "worker").compile({"k": b"k"}).saving() as log:
        assert b"not saved" in log.readline()
        (tmp_path / "shared").unlink()
        eventually(lambda: any(file.suffix == ".tar" for file in archives(tmp_path)))
