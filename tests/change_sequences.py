"""Seeded sequences of changes, for a stack that is serving on any cluster."""

import os
import random
import signal
import subprocess
from dataclasses import dataclass, replace

from tests.streaming_clients import StreamingClients

CHANGES = 4
BAD_IMAGE = "docker.io/vllm/no-such-image:1.2.3"
UP = ("up", "--yes", "--skip-preview")


@dataclass(frozen=True)
class StackFile:
    flag: int = 1
    replicas: int = 2
    strategy: str | None = None
    canary_flag: int | None = None
    port: int | None = None
    image: str | None = None

    @property
    def config(self):
        args = {"max-num-seqs": self.flag, **({"port": self.port} if self.port else {})}
        workers = {"replicas": self.replicas, "args": args}
        canary = {"weight": 25, "workers": {"args": {"max-num-seqs": self.canary_flag}}}
        return {
            "workers": workers | ({"image": self.image} if self.image else {}),
            **({"rollout": {"strategy": self.strategy}} if self.strategy else {}),
            **({"canary": canary} if self.canary_flag else {}),
        }


@dataclass(frozen=True)
class Update:
    what: str
    file: StackFile
    ends: str = "done"
    """Or `failed`, or `interrupted` by Ctrl-C."""


def sequence(seed, has_port=True):
    """Updates that start from `StackFile()`. Only the last of a change has to succeed."""
    chance, file, updates = random.Random(seed), StackFile(), []
    for number in range(2, 2 + CHANGES):
        flag = replace(file, flag=10 * number, canary_flag=None)
        other = replace(flag, flag=10 * number + 1)
        choices = {
            "a flag": [Update("a flag", flag)],
            "replicas": [Update("replicas", replace(file, replicas=5 - file.replicas))],
            "a strategy and a flag": [
                Update("a strategy", replace(flag, strategy=None if file.strategy else "blueGreen"))
            ],
            "a bad image": [
                Update("a bad image", replace(flag, image=BAD_IMAGE), "failed"),
                Update("the old file", file),
            ],
            "Ctrl-C": [
                Update("Ctrl-C", flag, "interrupted"),
                Update(
                    *chance.choice([("again", flag), ("the old file", file), ("a third", other)])
                ),
            ],
            "a canary": [Update("a canary", replace(file, canary_flag=10 * number))],
        }
        if has_port:
            choices["a port"] = [Update("a port", replace(flag, port=9000 + number))]
        if file.canary_flag:
            promoted = replace(file, flag=file.canary_flag, canary_flag=None)
            choices["promote"] = choices["a canary"] = [Update("a promotion", promoted)]
            choices["abort"] = [Update("an abort", replace(file, canary_flag=None))]
        updates += chance.choice(list(choices.values()))
        file = updates[-1].file
    return updates


def interrupt_at(stack, words):
    """Ctrl-C, once `pulumi up` has printed `words`. Returns all that it printed."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = stack.command(*UP)
    update = subprocess.Popen(command, cwd=stack.path, env=stack.env, process_group=0, **options)
    lines = []
    for line in update.stdout:
        lines.append(line)
        if words in line:
            os.killpg(update.pid, signal.SIGINT)
            break
    said = "".join(lines) + update.communicate()[0]
    assert update.returncode, said
    return said


def play(stack, write, updates, seed, clients=8):
    """Runs the updates under load, and returns the clients. `write` takes a `StackFile`."""
    chance = random.Random(seed)
    with StreamingClients(stack, clients) as streaming:
        for update in updates:
            write(update.file)
            if update.ends == "interrupted":
                said = interrupt_at(stack, f"step {chance.randint(2, 3)} of")
            else:
                done = stack.pulumi(*UP)
                said = done.stdout
                assert bool(done.returncode) == (update.ends == "failed"), (update, said)
            if update.file.strategy != "inPlace":
                assert "Outage: none" in said and "Requests are lost" not in said, (update, said)
                assert not streaming.lost, (update, streaming.lost, said)
    names = ", ".join(update.what for update in updates)
    print(f"\n| {seed} | {names} | {len(streaming.outcomes)} | {streaming.lost.total()} |")
    assert streaming.reused_connections > len(streaming.outcomes) / 10 or streaming.lost
    return streaming
