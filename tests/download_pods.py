"""The download script, run as a pod runs it: its own files alone, and everything from env."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import NamedTuple

from kimi_serving.components._base.jobs import SCRIPTS_PACKAGE, script_files
from kimi_serving.components._scripts.weights import layout
from kimi_serving.rehearsal._processes import kill
from kimi_serving.rehearsal._toolchain.packages import RCLONE
from tests.mocks.coreweave_storage import KEY_ID, SECRET_KEY


def shipped_scripts(module, folder):
    """As a pod finds them."""
    folder.mkdir(exist_ok=True)
    for name, source in script_files(module).items():
        (folder / name).write_text(source)
    return folder


class Pod:
    """A checkpoint is (repo, revision) or a `Checkpoint`. `scripts` is another release's folder."""

    def __init__(
        self, cache, endpoint, checkpoints, module="download", env=(), scripts=None, **options
    ):
        self._folder = tempfile.TemporaryDirectory()
        root = Path(self._folder.name)
        root.chmod(0o777)
        (root / SCRIPTS_PACKAGE).mkdir()
        theirs = scripts and {file.name: file.read_text() for file in scripts.glob("*.py")}
        for name, source in (theirs or script_files(module)).items():
            (root / SCRIPTS_PACKAGE / name).write_text(source)
        self._result, self._log = root / "result", root / "log"
        wanted = [
            {"repo": item[0], "revision": item[1]}
            if isinstance(item, tuple)
            else item.model_dump(exclude_none=True)
            for item in checkpoints
        ]
        own = {
            "CACHE_DIR": cache,
            "HF_ENDPOINT": endpoint,
            "CHECKPOINTS": json.dumps(wanted),
            "RESULT_FILE": self._result,
            "JOB_UID": "job",
            "TMPDIR": root,
            **dict(env),
        }
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                # -S: with no site-packages, as in a bare Python image.
                [sys.executable, "-S", "-B", "-m", f"{SCRIPTS_PACKAGE}.{module}"],
                cwd=root,
                env={name: str(value) for name, value in own.items()},
                stdout=log,
                stderr=subprocess.STDOUT,
                process_group=0,
                **options,
            )
        weakref.finalize(self, kill, self.process)

    def kill(self):
        """With its children, as when a container dies."""
        kill(self.process)

    @property
    def log(self):
        return self._log.read_text()

    def result(self, seconds=60):
        assert self._wait(seconds) == 0, self.log
        return json.loads(self._result.read_text())

    def fatal(self):
        assert self._wait(60) == 3, self.log
        assert "Traceback" not in self.log
        return self._result.read_text()

    def _wait(self, seconds):
        try:
            return self.process.wait(seconds)
        finally:
            self.kill()


def start_pods(cache, endpoint, checkpoints, count, env=(), module="download"):
    return [
        Pod(
            cache,
            endpoint,
            checkpoints,
            module,
            env={**dict(env), "PODS": count, "JOB_COMPLETION_INDEX": n},
        )
        for n in range(count)
    ]


def wrong_files(cache, checkpoints, count=2):
    """What `cache verify` finds: each file's name, and what is wrong with it."""
    results = [pod.result() for pod in start_pods(cache, "", checkpoints, count, module="verify")]
    return dict(line.split(": ")[1:] for result in results for line in result["named"])


class StartCheck(NamedTuple):
    refusal: str
    weight_bytes_read: int


# However it is read, a file is opened first. Its offset at the end is what was taken from it.
_COUNT_WEIGHT_BYTES = """
import atexit, io, os
copies, real_open = [], io.open
def counting_open(path, *args, **more):
    file = real_open(path, *args, **more)
    if "/store/" in str(path) and not str(path).endswith(".json"):
        copies.append(os.dup(file.fileno()))
    return file
io.open = __builtins__["open"] = counting_open
atexit.register(lambda: print("\\nread", sum(os.lseek(fd, 0, os.SEEK_CUR) for fd in copies)))
"""


def start_check(cache, checkpoints, **env):
    """What `weights.checkAtStart` decides. The refusal is empty if the pod may start."""
    pairs = [
        item if isinstance(item, tuple) else (item.repo, item.revision) for item in checkpoints
    ]
    views = json.dumps([str(layout.view(*pair)) for pair in pairs])
    with tempfile.TemporaryDirectory() as folder:
        scripts = shipped_scripts("start_check", Path(folder))
        (scripts / "__init__.py").write_text(_COUNT_WEIGHT_BYTES)
        pod = Pod(cache, "", [], "start_check", {"VIEWS": views, **env}, scripts)
    code = pod.process.wait(60)
    said, _, count = pod.log.rpartition("\nread ")
    assert "Traceback" not in said, said
    return StartCheck(said if code else "", int(count))


def s3_env(url, **more):
    """What a pod needs to read the local S3 server, and nothing that could reach AWS."""
    return {
        "RCLONE": RCLONE.program("rclone"),
        "S3": json.dumps({"endpoint": url, "addressing": "path"}),
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
        "SOURCE_QUIET_SECONDS": 0.1,
        **more,
    }


def viewed(cache, repo, revision="main"):
    """What a pod that mounts the view would read."""
    folder = (cache / layout.view(repo, revision)).resolve()
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def is_present(cache, repo, revision="main"):
    return os.path.lexists(cache / layout.view(repo, revision))


def hf(endpoint, home, *arguments, **more):
    """The hub's own command, as the vendors' Jobs run it."""
    env = {
        "HF_ENDPOINT": endpoint,
        "HF_HOME": str(home),
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_UPDATE_CHECK": "1",
        **more,
    }
    command = [sys.executable, "-m", "huggingface_hub.cli.hf", *map(str, arguments)]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def is_midway(cache):
    """Whether an unfinished file has 2 MiB. A small one may be renamed while this looks."""
    with contextlib.suppress(FileNotFoundError):
        return any(file.stat().st_size >= 2 << 20 for file in cache.glob("*/work/*/*/*/*"))
    return False
