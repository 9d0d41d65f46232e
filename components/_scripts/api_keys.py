"""Keep one link per API key, beside the proxy. It leads to an empty file that has the key's name.

nginx admits a request if its key's link exists. So no key ever enters a config file, and a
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
NAMES_FOLDER = "names"
NAME_PATTERN = r"[A-Za-z0-9][-A-Za-z0-9_.]{0,62}"
NAME_RULE = "up to 63 letters, digits and -_."
_POLL_SECONDS = 1


def split_keys(text: str) -> list[tuple[str, str]]:
    """Each name and key. An entry is KEY or NAME:KEY, and # starts a comment."""
    uncommented = re.sub("#.*", "", text.replace("\ufeff", "").replace("\r", "\n"))
    entries = [entry for part in re.split(r"[,\n]", uncommented) if (entry := part.strip())]
    found = []
    for position, entry in enumerate(entries, 1):
        name, colon, key = (part.strip() for part in entry.partition(":"))
        is_named = colon and re.fullmatch(NAME_PATTERN, name)
        found.append((name.lower(), key) if is_named else (f"key-{position}", entry))
    return found


def is_usable(key: str) -> bool:
    return re.fullmatch(KEY_PATTERN, key) is not None


def sync(text: str, folder: Path) -> int:
    """Make `folder` hold the usable keys of `text` and no others. Returns how many."""
    wanted = {}
    for position, (name, key) in enumerate(split_keys(text), 1):
        if is_usable(key):
            wanted[folder / f"{FILE_PREFIX}{key}{FILE_SUFFIX}"] = folder / NAMES_FOLDER / name
        else:
            print(f"Key {position} is left out. Use {KEY_RULE}.", flush=True)
    try:
        for link in set(folder.rglob(f"*{FILE_SUFFIX}")) - wanted.keys():
            link.unlink()
        for link, name_file in wanted.items():
            for parent in (link.parent, name_file.parent):
                parent.mkdir(parents=True, exist_ok=True)
            name_file.touch()
            # Replaced in one step, so that a key that stays is never refused.
            (draft := folder / "draft").unlink(missing_ok=True)
            draft.symlink_to(os.path.relpath(name_file, link.parent))
            draft.replace(link)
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
