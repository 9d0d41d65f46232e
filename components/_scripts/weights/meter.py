"""Bytes, rate and time left, as one line."""

import time
from collections import deque

REPORT_SECONDS = 2
_WINDOW_SECONDS = 60


def bytes_text(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.2f} TB"


def time_text(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


class Meter:
    def __init__(self, total: int) -> None:
        self._total = total
        self._samples: deque[tuple[float, int]] = deque()

    def line(self, done: int, now: float | None = None) -> str:
        now = time.monotonic() if now is None else now
        self._samples.append((now, done))
        while len(self._samples) > 2 and now - self._samples[1][0] >= _WINDOW_SECONDS:
            self._samples.popleft()
        text = f"{bytes_text(done)} of {bytes_text(self._total)}"
        then, before = self._samples[0]
        if done <= before or now <= then:
            return text
        rate = (done - before) / (now - then)
        return f"{text}, {bytes_text(rate)}/s, {time_text((self._total - done) / rate)} left"
