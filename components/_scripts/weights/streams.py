"""Running one pod's transfers. The work for each file is the same however many there are.

A pod fetches its own share, then whatever no other pod is working on, and ends only when it has
seen every file done. So no pod depends on another being alive.
"""

import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Collection, Sequence

from ..job_io import progress
from .files import SourceChanged
from .leases import Lease, Leases
from .meter import REPORT_SECONDS, Meter
from .transfer import Transfer
from .volume import names_in

_TICK_SECONDS = 0.25
_SLOWEST_POLL_SECONDS = 5


class TransferLoop:
    """`pending` is what is not done of `total_bytes`, and `share` this pod's part of it."""

    def __init__(
        self,
        pending: Sequence[Transfer],
        share: Sequence[Transfer],
        total_bytes: int,
        leases: Leases,
        limit: int,
    ) -> None:
        self._leases, self._limit = leases, limit
        self._share = set(share)
        self._mine = deque(share)
        # From the far end of the other pods' shares, which they come to last.
        theirs = [transfer for transfer in reversed(pending) if transfer not in self._share]
        self._others = deque(sorted(theirs, key=lambda transfer: transfer.file.size))
        self._held: list[Transfer] = []
        self._running: dict[Transfer, Lease] = {}
        self._ended: queue.SimpleQueue[tuple[Transfer, bool | Exception]] = queue.SimpleQueue()
        self._progress = _Progress(pending, total_bytes)
        self._started = self._polled = time.monotonic()
        self._changed: list[Transfer] = []

    def run(self) -> list[Transfer]:
        """Returns the transfers that were given up because their source changed."""
        try:
            while self._mine or self._others or self._held or self._running:
                self._start_some()
                self._progress.report()
                for lease in self._running.values():
                    with contextlib.suppress(OSError):  # Its own thread finds out.
                        lease.renew()
                if self._running or (self._held and not (self._mine or self._others)):
                    self._wait()
            return self._changed
        finally:
            for lease in self._running.values():
                lease.release()

    def _start_some(self) -> None:
        now = time.monotonic()
        # The longer a download has run, the less a prompt look at other pods' files is worth.
        pause = min(_SLOWEST_POLL_SECONDS, (now - self._started) / 50)
        if not self._others and now - self._polled >= pause:
            self._others, self._held, self._polled = deque(self._held), [], now
        is_busy = self._mine or not self._share.isdisjoint(self._running)
        waiting = self._mine if is_busy else self._others
        while waiting and len(self._running) < self._limit:
            transfer = waiting.popleft()
            if transfer.is_done():
                self._progress.finish(transfer)
            elif lease := self._leases.take(transfer.lease_folder):
                self._running[transfer] = lease
                # A daemon, so that a fatal error does not wait for the other files.
                threading.Thread(target=self._run, args=(transfer, lease), daemon=True).start()
            else:
                self._held.append(transfer)
            if time.monotonic() - now > _TICK_SECONDS:
                return  # Leases are due for renewal.

    def _wait(self) -> None:
        try:
            transfer, outcome = self._ended.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            return
        if isinstance(outcome, SourceChanged):
            self._changed.append(transfer)
        elif isinstance(outcome, Exception):
            raise outcome
        elif outcome:
            self._progress.finish(transfer)
        else:
            self._held.append(transfer)
        del self._running[transfer]

    def _run(self, transfer: Transfer, lease: Lease) -> None:
        try:
            self._ended.put((transfer, transfer.run(lease)))
        except Exception as error:
            self._ended.put((transfer, error))


class _Progress:
    """Of every pod together, from two folder listings for each checkpoint."""

    def __init__(self, pending: Collection[Transfer], total_bytes: int) -> None:
        self._meter = Meter(total_bytes)
        self._done = total_bytes - sum(transfer.file.size for transfer in pending)
        self._left = set(pending)
        self._by_lease = {transfer.lease_folder: transfer for transfer in pending}
        # A new receipt shows that another pod has finished the file.
        self._by_receipt = {t.stored.receipt_file: t for t in pending if t.state == "missing"}
        self._folders = {path.parent for path in (*self._by_lease, *self._by_receipt)}
        self._reported = -float("inf")

    def finish(self, transfer: Transfer) -> None:
        if transfer in self._left:
            self._left.remove(transfer)
            self._done += transfer.file.size

    def report(self) -> None:
        if time.monotonic() - self._reported < REPORT_SECONDS:
            return
        present = [folder / name for folder in self._folders for name in names_in(folder)]
        begun = {self._by_lease.get(path) for path in present} & self._left
        ended = ({self._by_receipt.get(path) for path in present} & self._left) - begun
        done = sum(t.bytes_so_far() for t in begun if t) + sum(t.file.size for t in ended if t)
        progress(self._meter.line(self._done + done))
        self._reported = time.monotonic()
