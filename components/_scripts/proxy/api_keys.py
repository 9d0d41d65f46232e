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

from ..job_io import Fatal, run

# A bearer token of RFC 6750, less those that a file system would read as another path.
KEY_PATTERN = r"(?!.*/\.{0,2}/)[-A-Za-z0-9._~+/=]{1,200}"
KEY_RULE = "up to 200 letters, digits and -._~+/=, without //, /./ or /../"
# No key holds a comma, so no other file and no folder can pass for a key's.
FILE_PREFIX, FILE_SUFFIX = "key-", ","
READY_FILE = "ready"
NAMES_FOLDER = "names"
NAME_PATTERN = r"[A-Za-z0-9][-A-Za-z0-9_.]{0,62}"
NAME_RULE = "up to 63 letters, digits and -_."
SHORTEST_SAFE_KEY = 16
SEPARATOR_RULE = (
    f"beside a key of under {SHORTEST_SAFE_KEY} characters, put a space after each , : and #, "
    "which could otherwise be a part of it"
)
_POLL_SECONDS = 1


def split_keys(text: str) -> list[tuple[str, str]]:
    """Each name and key. A key with no name is called by its position."""
    entries = enumerate(entries_of(text), 1)
    return [(name or f"key-{position}", key) for position, (name, key) in entries]


def entries_of(text: str) -> list[tuple[str, str]]:
    """An entry is KEY or NAME:KEY. # starts a comment at the start of a line or after a space."""
    lines = [line.strip() for line in re.split(r"[\r\n]", text.replace("\ufeff", ""))]
    return [entry for line in lines if line[:1] not in ("", "#") for entry in _line_entries(line)]


def _line_entries(line: str) -> list[tuple[str, str]]:
    """A line that may be one key with a separator in it stays whole, and so is not usable."""
    content, *comment = re.split(r"\s#", line, maxsplit=1)
    entries = []
    for entry in filter(None, map(str.strip, content.split(","))):
        name, colon, key = (part.strip() for part in entry.partition(":"))
        is_named = colon and re.fullmatch(NAME_PATTERN, name)
        entries.append((name.lower(), key) if is_named else ("", entry))
    is_ambiguous = re.search(r"[,:]\S", content) or "".join(comment)[:1].strip()
    if is_ambiguous and not all(is_usable(k) and len(k) >= SHORTEST_SAFE_KEY for _, k in entries):
        return [("", line)]
    return entries


def is_usable(key: str) -> bool:
    return re.fullmatch(KEY_PATTERN, key) is not None


def sync(text: str, folder: Path) -> int:
    """Make `folder` hold the usable keys of `text` and no others. Returns how many."""
    wanted = {}
    for position, (name, key) in enumerate(split_keys(text), 1):
        if is_usable(key):
            wanted[folder / f"{FILE_PREFIX}{key}{FILE_SUFFIX}"] = folder / NAMES_FOLDER / name
        else:
            print(f"Key {position} is left out. Use {KEY_RULE}; {SEPARATOR_RULE}.", flush=True)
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
