"""Kills `pulumi` at a chosen step, and recovers from that."""

import contextlib
import re
import subprocess
import time

import psutil
import pytest

from tests.support import cli


def kill_during(stack, verb, resource, doing, delay):
    update = psutil.Popen(
        stack.command(verb, "--yes", "--skip-preview"),
        cwd=stack.path,
        env=stack.env,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    lines = []
    for line in update.stdout:
        lines.append(line)
        if resource in re.sub(r"\s+", " ", line) and doing in line:
            break
    else:
        pytest.fail(f"{verb} never came to {resource}:\n{''.join(lines)}")
    time.sleep(delay)
    update.suspend()
    for process in [update, *update.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    update.communicate()
    assert update.returncode == -9, "it had already ended"


def recover(stack):
    done = cli("recover", stack.stack_file, "--yes", env=stack.env)
    assert done.returncode == 0, done.stdout + done.stderr
