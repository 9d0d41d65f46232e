"""The download script, run as a pod runs it: its own files alone, and everything from env."""

import json
import os
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path

from kimi_serving.components._jobs import SCRIPTS_PACKAGE, script_files
from kimi_serving.components._scripts import layout


class Pod:
    def __init__(self, cache, endpoint, checkpoints, module="download", env=(), **options):
        self._folder = tempfile.TemporaryDirectory()
        root = Path(self._folder.name)
        root.chmod(0o777)
        (root / SCRIPTS_PACKAGE).mkdir()
        for name, source in script_files(module).items():
            (root / SCRIPTS_PACKAGE / name).write_text(source)
        self._result, self._log = root / "result", root / "log"
        wanted = [{"repo": repo, "revision": revision} for repo, revision in checkpoints]
        own = {
            "CACHE_DIR": cache,
            "HF_ENDPOINT": endpoint,
            "CHECKPOINTS": json.dumps(wanted),
            "RESULT_FILE": self._result,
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
                **options,
            )
        weakref.finalize(self, self.process.kill)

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
            self.process.kill()


def start_pods(cache, endpoint, checkpoints, count, env=()):
    return [
        Pod(
            cache,
            endpoint,
            checkpoints,
            env={**dict(env), "PODS": count, "JOB_COMPLETION_INDEX": n},
        )
        for n in range(count)
    ]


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
