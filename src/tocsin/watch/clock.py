"""How far the data have come, by the stamps of most sensors and never by a single one."""

import time
from collections import deque
from collections.abc import Iterable

from tocsin.readings.times import SECOND
from tocsin.watch.store import NEVER

LEAST_JUMP_S = 3600.0
MEMORY_S = 15.0  # of the clock's own past


class Clock:
    """`interval_s` and `late_s` say how long a sensor that has gone quiet keeps its vote."""

    def __init__(self, interval_s: float, late_s: float) -> None:
        self.interval_s, self.late_s = interval_s, late_s
        self.now: int | None = None  # the middle voter's latest stamp; it never goes back
        self.rear: int | None = None  # the slowest voter's
        self.latest: dict[str, int] = {}
        self.fresh_at = time.time()  # when a sensor last brought something new
        self.plausible = range(0)  # stamps that need no second one, before there is a clock
        self._doubted: dict[str, int] = {}
        self._heard: dict[str, float] = {}
        self._past: deque[tuple[float, int]] = deque()

    def hear(self, stamps: Iterable[tuple[int, str]]) -> None:
        """Stamps and their sensors, in order of time. A jump counts once a later stamp follows."""
        wall = time.time()
        jump = int(max(LEAST_JUMP_S, 3 * self.interval_s) * SECOND)
        present = range(int(wall * SECOND) - jump, 2**63)
        usual = self.plausible if self.now is None else range(self.now - jump, self.now + jump)
        for stamp, sensor in stamps:
            latest = self.latest.get(sensor)
            if latest is not None and stamp <= latest:
                # A sensor whose clock ran ahead has been put right.
                if not (self.now is not None and self.now <= stamp < latest - jump):
                    continue
            elif (latest is None or stamp > latest + jump) and stamp not in present:
                doubted = self._doubted.get(sensor, stamp)
                if stamp not in usual and not doubted < stamp <= doubted + jump:
                    self._doubted[sensor] = stamp
                    if doubted < stamp:  # a sensor that is slower than the rest
                        self.latest[sensor], self._heard[sensor] = doubted, wall
                    continue
            self._doubted.pop(sensor, None)
            self.latest[sensor], self._heard[sensor], self.fresh_at = stamp, wall, wall

    def tick(self) -> None:
        since = time.time() - self.interval_s - self.late_s
        votes = sorted(self.latest[name] for name, wall in self._heard.items() if wall >= since)
        if votes:
            self.advance(votes[(len(votes) - 1) // 2])
        self.rear = votes[0] if votes else self.now

    def advance(self, now: int) -> None:
        if self.now is None or now > self.now:
            self.now, wall = now, time.monotonic()
            self._past.append((wall, now))
            while len(self._past) > 1 and self._past[1][0] < wall - MEMORY_S:
                self._past.popleft()

    def before(self, seconds: float) -> int:
        """What the clock showed that long ago, or NEVER."""
        then = time.monotonic() - seconds
        return next((now for wall, now in reversed(self._past) if wall <= then), NEVER)

    def resume(self, now: int | None, latest: dict[str, int]) -> None:
        """After a restart, the sensors that were keeping up are waited for."""
        self.latest = latest
        if now is not None:
            self.advance(now)
            since = now - (self.interval_s + self.late_s) * SECOND
            self._heard = {name: time.time() for name in latest if latest[name] >= since}
