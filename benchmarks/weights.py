"""Many files, the check at a start, a bucket and `cache verify`, each beside its baseline.

    python -m benchmarks.weights [--gigabytes 2] [files] [start] [bucket] [verify]

Each pod is the Job's script in a process of its own, and times include its start. The cache is in
memory (/dev/shm) where it fits. Every time is the best of three rounds, taken in turn.

files   one pod fetches 1,000 and 10,000 files of 1 kB from a hub on loopback. The cost of a pod
        that fetches one file is taken off both, since it would flatter the larger count.
start   `weights.checkAtStart` on 10,000 unchanged files of 100 kB that are linked to a folder,
        against hashing them with `sha256sum`, and against `find`, which only asks for their times.
bucket  16 shards from SeaweedFS on loopback: one pod, which lists, fetches, hashes and lists
        again, against `rclone copy` with its defaults and then `sha256sum`.
verify  one pod against one `sha256sum` for each core, on files in the page cache. Python hashes
        with OpenSSL, which uses the CPU's SHA instructions where some builds of sha256sum do not.
memory  the peak of each pod above: the sum over its processes, rclone included.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from boto3.s3.transfer import TransferConfig

from benchmarks.download import MEMORY, emptied, verdict, write_shards
from kimi_serving.components._scripts.weights import layout
from kimi_serving.components._weights.args import Checkpoint
from kimi_serving.rehearsal._toolchain.packages import RCLONE
from tests.download_pods import Pod, s3_env
from tests.mocks.coreweave_storage import KEY_ID, SECRET_KEY, MockStorage, seaweedfs
from tests.mocks.hub import MockHub

_REPO = "bench/own"
_ROUNDS = 3
_PARTS = ("files", "start", "bucket", "verify")
# A new SeaweedFS fails some parts that arrive together.
_ONE_PART_AT_A_TIME = TransferConfig(multipart_chunksize=32 << 20, use_threads=False)
_peaks: dict[str, float] = {}


def _run(what: str, pod: Pod) -> dict:
    """The pod's result. Its peak is the sum of its processes' own high-water marks."""
    peaks: dict[int, int] = {}
    process = psutil.Process(pod.process.pid)
    while pod.process.poll() is None:
        with contextlib.suppress(psutil.Error, OSError, IndexError):
            for each in (process, *process.children()):
                status = Path(f"/proc/{each.pid}/status").read_text()
                peaks[each.pid] = int(status.partition("VmHWM:")[2].split()[0])
        time.sleep(0.02)
    _peaks[what] = max(_peaks.get(what, 0), sum(peaks.values()) * 1024 / 1e6)
    return pod.result()


def _best(*works: Callable[[], object], before: Callable[[], object]) -> list[float]:
    def seconds(work: Callable[[], object]) -> float:
        before()
        start = time.monotonic()
        work()
        return time.monotonic() - start

    rounds = [[seconds(work) for work in works] for _ in range(_ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def many_files(cache: Path) -> None:
    counts = (1, 1_000, 10_000)
    with MockHub(page_size=1000) as hub:
        for count in counts:
            hub.publish(f"bench/{count}", {f"{n}.txt": b"%1000d" % n for n in range(count)})

        def fetch(count: int) -> Callable[[], object]:
            return lambda: _run("files", Pod(cache, hub.url, [(f"bench/{count}", "main")]))

        one, few, many = _best(*map(fetch, counts), before=lambda: emptied(cache))
    few, many = (few - one) / 1_000, (many - one) / 10_000
    print(
        f"files   {few * 1e3:.2f} ms each of 1,000, {many * 1e3:.2f} ms each of 10,000: "
        f"{many / few:.2f}x (at most 1.5x {verdict(many / few <= 1.5)})"
    )


def start(cache: Path) -> None:
    (folder := emptied(cache) / "own").mkdir()
    (folder / "config.json").write_text("{}")
    for n in range(1, 10_000):
        (folder / f"{n}.bin").write_bytes(b"%100000d" % n)
    wanted = Checkpoint(repo=_REPO, source="/own")
    Pod(cache, "", [wanted], env={"HAS_ORIGINALS": "true"}).result(600)
    env = {"VIEWS": json.dumps([str(layout.view(_REPO, wanted.revision))])}

    def ours() -> None:
        pod = Pod(cache, "", [], "start_check", env)
        assert (pod.process.wait(), pod.log) == (0, "")

    def find(*action: str) -> Callable[[], object]:
        command = ["find", folder, "-type", "f", *action]
        return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    baselines = [find("-exec", "sha256sum", "{}", "+"), find("-printf", "%s %T@ %C@")]
    hashed, listed, pod = _best(*baselines, ours, before=lambda: None)
    print(
        f"start   10,000 files {pod:.2f} s; sha256sum {hashed:.2f} s: {hashed / pod:.2f}x as fast; "
        f"find {listed:.3f} s: {pod / listed:.0f}x as slow"
    )


def bucket(cache: Path, files: dict[str, Path], folder: Path) -> None:
    with seaweedfs(emptied(folder)) as port, MockStorage(port) as storage:
        storage.put("bench", {})
        for name, file in files.items():
            storage.s3.upload_file(file, "bench", f"own/{name}", Config=_ONE_PART_AT_A_TIME)
        url, wanted = f"http://127.0.0.1:{port}", Checkpoint(repo=_REPO, source="s3://bench/own")
        settings = {"provider": "Other", "endpoint": url}
        settings |= {"access_key_id": KEY_ID, "secret_access_key": SECRET_KEY}
        env = {f"RCLONE_S3_{name.upper()}": value for name, value in settings.items()}
        env |= {"RCLONE_CONFIG": os.devnull, "AWS_EC2_METADATA_DISABLED": "true"}
        copies = []

        def theirs() -> None:
            start = time.monotonic()
            command = [RCLONE.program("rclone"), "copy", ":s3:bench/own", cache]
            subprocess.run(command, env=env, check=True)
            copies.append(time.monotonic() - start)
            subprocess.run(["sha256sum", *files], cwd=cache, check=True, capture_output=True)

        def ours() -> None:
            fetched = _run("bucket", Pod(cache, url, [wanted], env=s3_env(url)))["fetchedBytes"]
            assert fetched == sum(file.stat().st_size for file in files.values())

        baseline, pod = _best(theirs, ours, before=lambda: emptied(cache))
    print(
        f"bucket  rclone copy + sha256sum {baseline:.1f} s (the copy {min(copies):.1f} s), one pod "
        f"{pod:.1f} s: {baseline / pod:.2f}x (at least 1x {verdict(baseline >= pod)})"
    )


def verify(cache: Path, files: dict[str, Path]) -> None:
    (folder := emptied(cache) / "own").mkdir()
    for name, file in files.items():
        shutil.copy(file, folder / name)
    wanted = [Checkpoint(repo=_REPO, source="/own")]
    Pod(cache, "", wanted).result(600)
    cores, names = os.cpu_count() or 1, sorted(files)

    def on_all_cores(*command: str) -> Callable[[], None]:
        def run() -> None:
            shares = [[*command, *names[core::cores]] for core in range(min(cores, len(names)))]
            started = [subprocess.Popen(s, cwd=folder, stdout=subprocess.DEVNULL) for s in shares]
            assert {process.wait() for process in started} == {0}

        return run

    def ours() -> None:
        result = _run("verify", Pod(cache, "", wanted, "verify"))
        assert (result["files"], result["wrong"]) == (len(files), 0)

    baselines = [on_all_cores("sha256sum"), on_all_cores("openssl", "dgst", "-sha256")]
    baseline, openssl, pod = _best(*baselines, ours, before=lambda: None)
    print(
        f"verify  sha256sum on {cores} cores {baseline:.2f} s, one pod {pod:.2f} s: "
        f"{baseline / pod:.2f}x (0.8x {verdict(baseline / pod >= 0.8)}); "
        f"openssl dgst {openssl:.2f} s: {openssl / pod:.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time many files, a bucket and verify.")
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(_PARTS)}; by default all")
    options = parser.parse_args()
    if not {*(parts := options.parts or _PARTS)} <= {*_PARTS}:
        parser.error(f"the parts are {', '.join(_PARTS)}")
    sys.stdout.reconfigure(line_buffering=True)
    total = int(options.gigabytes * 1e9)
    fits = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 1.1 * total
    print(
        f"{total / 1e9:g} GB, {os.cpu_count()} CPUs, the cache {'in memory' if fits else 'on disk'}"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory(dir=MEMORY if fits else None) as fast,
    ):
        cache = Path(fast) / "cache"
        if "files" in parts:
            many_files(cache)
        if "start" in parts:
            start(cache)
        files = write_shards(Path(folder) / "shards", total)
        files["config.json"] = Path(folder) / "config.json"
        files["config.json"].write_text("{}")
        if "bucket" in parts:
            bucket(cache, files, Path(folder) / "s3")
        if "verify" in parts:
            verify(cache, files)
    if each := ", ".join(f"{what} {megabytes:.0f} MB" for what, megabytes in _peaks.items()):
        print(f"memory  {each} (under 300 MB {verdict(max(_peaks.values()) < 300)})")


if __name__ == "__main__":
    main()
