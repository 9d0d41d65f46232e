"""Keep an engine from starting on files that are missing or changed. It only reads.

Any edit of this file restarts the pods that use `weights.checkAtStart`, so it imports no sibling.
"""

import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any


def _is_sound(file: Path, entry: dict[str, Any], receipt_file: Path) -> bool:
    """By its receipt where its size and time are those, and otherwise by its hash."""
    listed = entry.get("sha256") or entry["gitSha1"]
    try:
        receipt = json.loads(receipt_file.read_text())
    except (OSError, ValueError):
        receipt = {}
    with file.open("rb") as content:
        status = os.fstat(content.fileno())
        if status.st_size != entry["size"]:
            return False
        if (receipt.get("size"), receipt.get("mtime_ns")) == (status.st_size, status.st_mtime_ns):
            return receipt.get("hash") == listed
        blob = hashlib.sha1(b"blob %d\0" % status.st_size, usedforsecurity=False)
        digest = hashlib.sha256() if "sha256" in entry else blob
        while chunk := content.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest() == listed


def faults(view: Path) -> list[str]:
    folder = view.resolve()
    receipts = folder.parents[2] / "receipts" / folder.parent.name / folder.name
    try:
        entries = json.loads(folder.with_suffix(".json").read_text())["files"]
    except (OSError, ValueError, KeyError):
        return [f"all of {view.name}"]
    found = []
    for entry in entries:
        receipt = receipts / hashlib.sha256(entry["path"].encode()).hexdigest()[:32]
        try:
            if _is_sound(folder / entry["path"], entry, receipt):
                continue
        except OSError:
            pass
        found.append(entry["path"])
    return found


if __name__ == "__main__":
    root = Path(os.environ["CACHE_DIR"])
    if wrong := [name for view in json.loads(os.environ["VIEWS"]) for name in faults(root / view)]:
        more = f" and {len(wrong) - 5} more" if len(wrong) > 5 else ""
        sys.exit(
            f"Error: weights are missing or damaged in the cache: {', '.join(wrong[:5])}{more}. "
            "Run `pulumi up`, or `kimi-serving cache verify --repair`."
        )
