"""Running totals of rain, as the rain between readings."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tocsin.readings.tables import Floats
from tocsin.readings.times import Ints

NOISE_MM = 0.5  # a weighing gauge loses this much without being reset
FRESH_MM = 10.0  # after a fall to more than this, the counter may not have started from 0


@dataclass(frozen=True)
class Moves:
    """How often a value above 0 is followed by more, the same, clearly less, and 0."""

    rises: int = 0
    holds: int = 0
    falls: int = 0
    ends: int = 0

    @classmethod
    def of(cls, values: NDArray[np.floating]) -> "Moves":
        wet = values[:-1] > 0
        before, after = values[:-1][wet], values[1:][wet]
        moves = after > before, after == before, (after > 0) & (after < 0.98 * before), after == 0
        return cls(*(int(np.count_nonzero(move)) for move in moves))

    def __add__(self, later: "Moves") -> "Moves":
        return Moves(**{name: count + vars(later)[name] for name, count in vars(self).items()})

    @property
    def plainly_running(self) -> bool:
        """Rain eases about as often as it grows. A counter only rises, holds or starts again."""
        steady = self.rises + self.holds >= max(8, 5 * (self.falls + self.ends))
        return steady and (self.holds > 0 or self.rises >= 50) and self.rises >= 3 + 10 * self.falls

    @property
    def plainly_not_running(self) -> bool:
        return self.falls >= max(10, self.rises / 2, self.holds / 5)


def condemns_all(wrong: int, gauges: int) -> bool:
    """Whether so many send the wrong kind of value that the rest are likely to do so too."""
    return 2 * wrong >= gauges


@njit(cache=True)
def increments(counts: Floats, minutes: Ints) -> tuple[Floats, int, int]:
    """The rain up to each reading after the first, and the numbers of glitches and unclear falls.

    A glitch is a reading that the next one takes back, so its rain is settled one reading late.
    At `minutes` of the day that have seen two resets, any fall is another, and so is any
    reading if the counter has seldom held its level then. -1 is no such minute.
    """
    rain = np.zeros(len(counts) - 1)
    glitches = unclear = 0
    resets, holds = np.zeros(24 * 60 + 1), np.zeros(24 * 60 + 1)
    level, lost = counts[0], np.nan  # `lost`: the level before a fall, until the next rise
    for n in range(1, len(counts)):
        now = counts[n]
        due = resets[minutes[n]] >= 2
        holds[minutes[n]] += now == level and level > NOISE_MM
        if due and holds[minutes[n]] < resets[minutes[n]] / 10:
            resets[minutes[n]] += now < level
            level = 0.0
        judged = not due and n + 1 < len(counts) and resets[minutes[n + 1]] < 2
        after = counts[n + 1] if judged else np.nan
        strays = now < level - NOISE_MM or now > after + NOISE_MM
        if strays and level - NOISE_MM <= after < 2 * level and level > 2 * NOISE_MM:
            glitches += 1
            continue
        if now > level + FRESH_MM and lost <= now <= lost + min(0.1 * lost, FRESH_MM):
            rain[n - 1] = np.nan  # back from a spell of false readings
            glitches += 1
        elif now >= level:
            rain[n - 1] = now - level
        elif now <= min(level / 2, FRESH_MM) or (due and now < level - NOISE_MM):
            rain[n - 1] = now
            resets[minutes[n]] += minutes[n] >= 0
        elif now >= level - NOISE_MM:
            continue
        else:
            rain[n - 1] = np.nan
            unclear += 1
        if now != level:
            level, lost = now, level if now < level and not due else np.nan
    return rain, glitches, unclear
