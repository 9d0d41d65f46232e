"""The download Job beside the hub's own client, in one run, from a hub on loopback.

    python -m benchmarks.download [--gigabytes 4]

The checkpoint is 16 shards of random bytes. Each pod is the Job's script in a process of its own,
and times include its start. The cache is in memory (/dev/shm) where it fits, so that one local
disk is not what is measured; the last line repeats the comparison on the disk.

speed    one pod, against `hf download` then `hf cache verify`, both over HTTP; best of two each.
scaling  four pods against one, with the hub capping each pod's bandwidth. This is a simulation:
         it shows that the work is shared, and says nothing of a real network or volume.
rerun    on a full cache: the bytes that the process reads, Python's own start included, and the
         hub's requests.
memory   a pod's peak resident memory, and the same with shards a tenth of the size.
on disk  the first comparison again, beside a plain copy of the shards. That is the disk's own
         limit. Each of the three is timed up to the end of a `sync`.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from kimi_serving.components._base.jobs import SCRIPTS_FOLDER
from tests.download_pods import hf, start_pods
from tests.mocks.hub import MockHub

_REPO, _SMALL_REPO = "bench/large", "bench/small"
_SHARDS = 16
MEMORY = Path("/dev/shm")
_CAPPED_SECONDS = 40
"""What the cap makes one pod take."""

# Runs the script, then prints what it read and its own peak, which no fork of ours inflates.
_PROBE = """
import atexit, runpy, sys
sys.path.append(sys.argv[1])

def report():
    peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
    print(open("/proc/self/io").read().split()[1], peak.split()[1])

atexit.register(report)
runpy.run_module("_scripts.weights.download", run_name="__main__")
"""


def write_shards(folder: Path, total: int) -> dict[str, Path]:
    size = total // _SHARDS
    folder.mkdir()
    block = random.Random(size).randbytes(1 << 20)
    files = {f"model-{n:02}.safetensors": folder / str(n) for n in range(_SHARDS)}
    for name, path in files.items():
        with path.open("wb") as file:
            file.write(name.encode())
            while file.tell() < size:
                file.write(block[: size - file.tell()])
    return files


def emptied(cache: Path) -> Path:
    shutil.rmtree(cache, ignore_errors=True)
    cache.mkdir()
    return cache


def _seconds(work: Callable[[Path], object], cache: Path) -> float:
    emptied(cache)
    start = time.monotonic()
    work(cache)
    return time.monotonic() - start


def _probe(hub: MockHub, cache: Path, repo: str) -> tuple[int, float]:
    """Bytes read, and peak megabytes."""
    env = {
        "CACHE_DIR": str(cache),
        "HF_ENDPOINT": hub.url,
        "CHECKPOINTS": f'[{{"repo": "{repo}", "revision": "main"}}]',
    }
    command = [sys.executable, "-I", "-S", "-B", "-c", _PROBE, SCRIPTS_FOLDER.parent]
    output = subprocess.check_output(command, env=env, text=True)
    read, kibibytes = output.split()[-2:]
    return int(read), int(kibibytes) * 1024 / 1e6


def verdict(holds: bool) -> str:
    return "met" if holds else "MISSED"


def measure(folder: Path, cache: Path, hub: MockHub, total: int) -> None:
    hub.publish(_REPO, write_shards(folder / "large", total))
    hub.publish(_SMALL_REPO, write_shards(folder / "small", total // 10))

    def pods(count: int) -> Callable[[Path], object]:
        return lambda into: [
            pod.result(600) for pod in start_pods(into, hub.url, [(_REPO, "main")], count)
        ]

    def their_client(into: Path) -> None:
        hf(hub.url, into, "download", _REPO)
        hf(hub.url, into, "cache", "verify", _REPO, "--fail-on-missing-files")

    rounds = [(_seconds(their_client, cache), _seconds(pods(1), cache)) for _ in range(2)]
    theirs, ours = map(min, zip(*rounds, strict=True))
    print(
        f"speed    hf download + verify {theirs:.1f} s, one pod {ours:.1f} s: "
        f"{theirs / ours:.2f}x (1.3x {verdict(theirs / ours >= 1.3)})"
    )

    _, small = _probe(hub, emptied(cache), _SMALL_REPO)
    _, large = _probe(hub, emptied(cache), _REPO)
    print(
        f"memory   {small:.0f} MB, and {large:.0f} MB with files ten times the size "
        f"(under 300 MB {verdict(max(small, large) < 300)})"
    )

    hub.requests.clear()
    start = time.monotonic()
    read, _ = _probe(hub, cache, _REPO)
    print(
        f"rerun    {time.monotonic() - start:.2f} s, {read / 1e6:.1f} MB read, "
        f"{len(hub.requests)} requests (none {verdict(not hub.requests)})"
    )

    hub.bytes_per_second = total / _CAPPED_SECONDS
    one, four = _seconds(pods(1), cache), _seconds(pods(4), cache)
    print(
        f"scaling  simulated, {hub.bytes_per_second / 1e6:.0f} MB/s a pod: one pod {one:.1f} s, "
        f"four {four:.1f} s: {one / four:.2f}x (3.2x {verdict(one / four >= 3.2)})"
    )

    hub.bytes_per_second = None
    emptied(cache)
    os.sync()

    def on_disk(work: Callable[[Path], object]) -> float:
        return _seconds(lambda into: (work(into), os.sync()), folder / "on-disk")

    theirs, ours = on_disk(their_client), on_disk(pods(1))
    copy = on_disk(lambda into: shutil.copytree(folder / "large", into, dirs_exist_ok=True))
    print(
        f"on disk  hf download + verify {theirs:.1f} s, one pod {ours:.1f} s: "
        f"{theirs / ours:.2f}x (1.3x {verdict(theirs / ours >= 1.3)}); a plain copy {copy:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the download Job.")
    parser.add_argument("--gigabytes", type=float, default=4)
    sys.stdout.reconfigure(line_buffering=True)
    total = int(parser.parse_args().gigabytes * 1e9)
    fits = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 1.1 * total
    place = "in memory" if fits else "on disk"
    print(f"{total / 1e9:g} GB in {_SHARDS} shards, {os.cpu_count()} CPUs, the cache {place}")
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory(dir=MEMORY if fits else None) as fast,
        MockHub(page_size=1000) as hub,
    ):
        measure(Path(folder), Path(fast) / "cache", hub, total)


if __name__ == "__main__":
    main()
