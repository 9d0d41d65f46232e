"""Keep one empty file per API key, beside the proxy.

nginx admits a request if its key's file exists. So no key ever enters a config file, and a
changed Secret takes effect with no reload.
"""

import os
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any

from .job_io import Fatal, run

# A bearer token of RFC 6750, less those that a file system would read as another path.
KEY_PATTERN = r"(?!.*/\.{0,2}/)[-A-Za-z0-9._~+/=]{1,200}"
KEY_RULE = "up to 200 letters, digits and -._~+/=, without //, /./ or /../"
# No key holds a comma, so no other file and no folder can pass for a key's.
FILE_PREFIX, FILE_SUFFIX = "key-", ","
READY_FILE = "ready"
_POLL_SECONDS = 1


def split_keys(text: str) -> list[str]:
    return [key for part in re.split(r"[,\n]", text) if (key := part.strip())]


def is_usable(key: str) -> bool:
    return re.fullmatch(KEY_PATTERN, key) is not None


def sync(text: str, folder: Path) -> int:
    """Make `folder` hold the usable keys of `text` and no others. Returns how many."""
    keys = split_keys(text)
    for position, key in enumerate(keys, 1):
        if not is_usable(key):
            print(f"Key {position} is left out. Use {KEY_RULE}.", flush=True)
    wanted = {folder / f"{FILE_PREFIX}{key}{FILE_SUFFIX}" for key in keys if is_usable(key)}
    try:
        for file in set(folder.rglob(f"*{FILE_SUFFIX}")) - wanted:
            file.unlink()
        for file in wanted:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
    except OSError as error:
        # The error's own text would name the file, and so the key.
        raise Fatal(f"The keys cannot be stored: {error.strerror}.") from None
    print(f"Keys in force: {len(wanted)}", flush=True)
    return len(wanted)


def follow_secret() -> dict[str, Any]:
    source, folder = Path(os.environ["KEYS_FILE"]), Path(os.environ["KEYS_FOLDER"])
    seen = None
    while True:
        text = source.read_text(encoding="utf-8", errors="replace")
        if text != seen:
            # Later on, an empty Secret is a way to lock everyone out.
            if not sync(text, folder) and seen is None:
                raise Fatal(f"The Secret holds no usable API key. Use {KEY_RULE}.")
            (folder / READY_FILE).touch()
            seen = text
        time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    # As a container's first process it would ignore the signal, and hold up the pod's end.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    run(follow_secret)
