"""Fetch checkpoints into the cache, check every file against the hub's hash, and write views.

Each pod fetches its own share, then whatever no other pod is working on, and ends only when it
sees every file. So no pod depends on another being alive, and any of them may write the marker.
"""

import contextlib
import json
import os
import queue
import shutil
import signal
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .job_io import Fatal, progress, run
from .layout import work_folder
from .leases import Leases, release, renew
from .meter import Meter, bytes_text
from .resolve import Listing, Wanted, wanted_from_env
from .store import MORE_ROOM, Store, size_of, volume_errors
from .transfer import Transfer

_TICK_SECONDS = 0.25
_REPORT_SECONDS = 2


def shares_of(sizes: Sequence[int], pods: int) -> list[list[int]]:
    """Each pod's files, by position: the largest goes to the pod that has least so far."""
    shares: list[list[int]] = [[] for _ in range(pods)]
    loads = [0] * pods
    for position in sorted(range(len(sizes)), key=lambda position: -sizes[position]):
        pod = loads.index(min(loads))
        shares[pod].append(position)
        loads[pod] += sizes[position]
    return shares


class _Streams:
    """The transfers that this pod is running."""

    def __init__(self, leases: Leases, limit: int) -> None:
        self.running: dict[Transfer, Path] = {}
        self._leases = leases
        self._limit = limit
        self._ended: queue.SimpleQueue[tuple[Transfer, Exception | None]] = queue.SimpleQueue()

    def start_some(self, transfers: Sequence[Transfer]) -> None:
        for transfer in transfers:
            if len(self.running) >= self._limit:
                return
            if transfer not in self.running and (lease := self._leases.take(transfer.lease_folder)):
                self.running[transfer] = lease
                # A daemon, so that a fatal error does not wait for the other files.
                threading.Thread(target=self._run, args=(transfer, lease), daemon=True).start()

    def wait(self) -> None:
        with contextlib.suppress(queue.Empty):
            transfer, error = self._ended.get(timeout=_TICK_SECONDS)
            if error:
                raise error
            del self.running[transfer]

    def _run(self, transfer: Transfer, lease: Path) -> None:
        try:
            transfer.run(lease)
            self._ended.put((transfer, None))
        except Exception as error:
            self._ended.put((transfer, error))


def _fill(transfers: list[Transfer], share: list[Transfer], streams: _Streams) -> None:
    meter = Meter(sum(transfer.file.size for transfer in transfers))
    mine = set(share)
    # From the far end of the other pods' shares, which they come to last.
    others = sorted((t for t in transfers if t not in mine), key=lambda t: t.file.size)
    reported = 0.0
    try:
        while True:
            share = [transfer for transfer in share if not transfer.is_done()]
            streams.start_some(share)
            if mine.isdisjoint(streams.running):
                others = [transfer for transfer in others if not transfer.is_done()]
                streams.start_some(others)
            if not (share or others or streams.running):
                return
            if time.monotonic() - reported >= _REPORT_SECONDS:
                reported = time.monotonic()
                progress(meter.line(sum(transfer.bytes_so_far() for transfer in transfers)))
            for lease in streams.running.values():
                renew(lease)
            streams.wait()
    finally:
        for lease in streams.running.values():
            release(lease)


def _settle(wanted: Wanted, given: str | None) -> Listing:
    """`given` is the commit that the nodes agreed on, where each has its own copy."""
    listing = wanted.listing(given) if given else wanted.choose()
    commit = wanted.settled_commit or listing.commit
    commit = wanted.store.pin(wanted.repo, wanted.revision, commit)
    if given and commit != given:
        raise Fatal(
            f"{wanted.repo}@{wanted.revision} is {commit} on this node and {given} on another. "
            "Set `weights.revision` (or `draftRevision`) to the commit that you want."
        )
    return listing if commit == listing.commit else wanted.listing(commit)


def _transfers(wanted: Wanted, listing: Listing) -> list[Transfer]:
    store, repo = wanted.store, wanted.repo
    transfers = [Transfer(wanted.hub, store.root, repo, listing.commit, f) for f in listing.files]
    if missing := [transfer for transfer in transfers if not transfer.is_done()]:
        store.unmark(repo, listing.commit)
        verified = store.verified_copies(repo)
        staged = sorted(wanted.staged, key=lambda copy: copy.commit != listing.commit)
        for transfer in missing:
            file = transfer.file
            copies = dict.fromkeys((copy.folder / file.path).resolve() for copy in staged)
            transfer.verified_copy = verified.get(file.hash)
            transfer.staged_copies = [c for c in copies if size_of(c) == file.size and c.is_file()]
    return transfers


def _require_room(root: Path, transfers: list[Transfer]) -> None:
    # In this order, what other pods write meanwhile cannot cause a false alarm.
    disk = shutil.disk_usage(root)
    needed = sum(transfer.room_needed() for transfer in transfers)
    if disk.total and needed > disk.free:
        raise Fatal(
            f"the cache has {bytes_text(disk.free)} free, and the download needs "
            f"{bytes_text(needed)}. {MORE_ROOM}"
        )


def _download(store: Store) -> dict[str, Any]:
    env = os.environ
    given = json.loads(env.get("COMMITS") or "{}")
    listings = [(w, _settle(w, given.get(w.repo))) for w in wanted_from_env(store)]
    transfers = [transfer for pair in listings for transfer in _transfers(*pair)]
    _require_room(store.root, transfers)
    index, pods = int(env.get("JOB_COMPLETION_INDEX", 0)), int(env.get("PODS", 1))
    share = shares_of([transfer.file.size for transfer in transfers], pods)[index]
    leases = Leases(f"{env.get('OWNER', 'job')}-{index}", float(env.get("LEASE_SECONDS", 60)))
    streams = _Streams(leases, max(1, int(env.get("STREAMS", 8))))
    _fill(transfers, [transfers[position] for position in share], streams)
    for wanted, listing in listings:
        if not store.marked_files(wanted.repo, listing.commit):
            store.mark(wanted.repo, listing.commit, listing.files, listing.listed_by)
        shutil.rmtree(store.root / work_folder(wanted.repo, listing.commit), ignore_errors=True)
    commits = {wanted.repo: listing.commit for wanted, listing in listings}
    store.publish([(wanted.repo, wanted.revision) for wanted, _ in listings], commits)
    progress(f"{bytes_text(sum(transfer.file.size for transfer in transfers))} verified")
    return {"commits": commits, "fetchedBytes": sum(t.fetched_bytes for t in transfers)}


def _stop(number: int, frame: Any) -> None:
    raise SystemExit(128 + number)


def main() -> dict[str, Any]:
    os.umask(0o022)
    # A container's first process ignores SIGTERM unless it asks for it.
    signal.signal(signal.SIGTERM, _stop)
    with volume_errors():
        return _download(Store(Path(os.environ["CACHE_DIR"])))


if __name__ == "__main__":
    run(main)
