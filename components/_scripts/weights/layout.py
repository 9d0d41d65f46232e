"""Where everything lives on the cache volume. Users' volumes hold this: it only ever grows.

kimi-serving/
  store/<org>--<name>/<commit>/       the checkpoint's files, once per commit
  store/<org>--<name>/<commit>.json   the marker, written once every file is verified
  views/<org>--<name>@<revision>      a link to a commit's folder, written once
  homes/<name>-<hash>/hub/            a hub cache over some views, for use as HF_HOME
  pins/<org>--<name>@<revision>       like a view, but written before the download starts
  work/<org>--<name>/<commit>/        unfinished files
  receipts/<org>--<name>/<commit>/    for each file, its size, time and hash when last read
  replaced/<org>--<name>/<commit>/    damaged files, kept a day for pods that have them open
  users/<id>.json                     what each deployment last asked for, from any cluster
  kernels/<key>/                      compiled kernels
"""

import hashlib
from collections.abc import Sequence
from pathlib import PurePosixPath
from urllib.parse import quote

MARKER_FORMAT = 1
ROOT = PurePosixPath("kimi-serving")
USERS = ROOT / "users"
KERNELS = ROOT / "kernels"


def repo_folder(repo: str) -> str:
    return repo.replace("/", "--")


def commit_folder(repo: str, commit: str) -> PurePosixPath:
    return ROOT / "store" / repo_folder(repo) / commit


def marker_file(repo: str, commit: str) -> PurePosixPath:
    return commit_folder(repo, commit).with_suffix(".json")


def view(repo: str, revision: str) -> PurePosixPath:
    """Mounted as a `subPath`, which the kubelet resolves, it is a plain folder of real files."""
    return ROOT / "views" / f"{repo_folder(repo)}@{quote(revision, safe='')}"


def home(checkpoints: Sequence[tuple[str, str]]) -> PurePosixPath:
    """The HF_HOME in which each (repository, revision) is that repository's `main`."""
    names = "\n".join(f"{repo}@{revision}" for repo, revision in checkpoints)
    model = checkpoints[0][0].partition("/")[2]
    return ROOT / "homes" / f"{model}-{hashlib.sha256(names.encode()).hexdigest()[:10]}"


def pin(repo: str, revision: str) -> PurePosixPath:
    return ROOT / "pins" / view(repo, revision).name


def work_folder(repo: str, commit: str) -> PurePosixPath:
    return ROOT / "work" / repo_folder(repo) / commit


def receipts_folder(repo: str, commit: str) -> PurePosixPath:
    return ROOT / "receipts" / repo_folder(repo) / commit


def replaced_folder(repo: str, commit: str) -> PurePosixPath:
    return ROOT / "replaced" / repo_folder(repo) / commit


def flat_name(text: str) -> str:
    """A file name that stands for a path of any depth and length."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]
