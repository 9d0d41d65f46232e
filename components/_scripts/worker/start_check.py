"""Keep an engine from starting on files that are missing, changed or added. It only reads.

An edit of this file restarts no pod, so it has to work in the pods of every release: with
`CACHE_DIR` and `VIEWS` alone, and in an engine's image as well as in ours.
"""

import contextlib
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..job_io import Fatal
from ..weights.layout import flat_name
from ..weights.shares import files_at_once
from ..weights.store import Listing, Store
from ..weights.stored import State, StoredFile

_REFUSAL = "Error: weights are missing or damaged in the cache"
"""The watch and `status` know the check by these words."""


def _state(stored: StoredFile) -> State:
    try:
        try:
            status = stored.status()
        except PermissionError:
            status = stored.path.stat()  # The engine may run as a user who can read it.
        return stored.judge(status)[0]
    except OSError:
        return "unchecked"


def _has_its_hash(stored: StoredFile) -> bool:
    """`HASHED_DIR` is the pod's own, and saves its next container from reading the file again."""
    try:
        with stored.path.open("rb") as content:
            status = os.fstat(content.fileno())
            seen = [stored.file.hash, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]
            folder = os.environ.get("HASHED_DIR")
            note = Path(folder, flat_name(json.dumps(seen))) if folder else None
            if note and note.exists():
                return True
            print(f"hashing {stored.file.path}, which may have changed", flush=True)
            if stored.file.hash_of(content, lambda _: None) != stored.file.hash:
                return False
    except OSError:
        return False
    if note:
        with contextlib.suppress(OSError):
            note.touch()
    return True


def _wrong_files(store: Store, listing: Listing) -> list[str]:
    states = [(stored, _state(stored)) for stored in store.files_of(listing)]
    if wrong := [stored.file.path for stored, state in states if state in ("missing", "damaged")]:
        return wrong
    unchecked = [stored for stored, state in states if state == "unchecked"]
    at_once = files_at_once()
    with ThreadPoolExecutor(at_once) as pool:
        # One wrong file decides, and the rest may be a terabyte.
        for start in range(0, len(unchecked), at_once):
            batch = unchecked[start : start + at_once]
            verdicts = zip(batch, pool.map(_has_its_hash, batch), strict=True)
            if wrong := [stored.file.path for stored, is_right in verdicts if not is_right]:
                return wrong
    return []


def _require_sound(store: Store, view: Path) -> None:
    folder = view.resolve()
    listing = store.marked(folder.parent.name, folder.name)
    if listing is None:
        raise Fatal(f"all of {view.name}.\nRun `pulumi up`.")
    store.refuse_added_files(listing)
    if wrong := _wrong_files(store, listing):
        more = f" and {len(wrong) - 5} more" if len(wrong) > 5 else ""
        step = "Run `pulumi up`, or `kimi-serving cache verify --repair`."
        if (listing.source or "").startswith("/"):
            step = (
                f"Restore the files in {listing.source} or, to serve what is there now, set "
                "`weights.revision` (or `draftRevision`) to a new name. Then run `pulumi up`."
            )
        raise Fatal(f"{', '.join(wrong[:5])}{more}.\n{step}")


def main() -> None:
    root = Path(os.environ["CACHE_DIR"])
    if not os.access(root, os.X_OK):
        print(f"Not checked: user {os.getuid()} may not enter the cache's volume.")
        return
    try:
        for view in json.loads(os.environ["VIEWS"]):
            _require_sound(Store(root), root / view)
    except Fatal as error:
        message = f"{_REFUSAL}: {error}"
        # What a hook prints is in no log.
        with contextlib.suppress(KeyError, OSError):
            Path(os.environ["RESULT_FILE"]).write_text(message, encoding="utf-8")
        sys.exit(message)


if __name__ == "__main__":
    main()
