"""Choosing sensors for any loss: greedily, and then by exchanges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from tocsin.dispersion.response import Floats, Ints

SHORTLIST = 16
SLACK = 1e-9


class Loss(Protocol):
    def screen(self, chosen: Ints) -> Floats:
        """For each candidate, about what the loss would be with it added."""

    def added(self, chosen: Ints, candidates: Ints) -> Floats:
        """The same, exactly, for these. Candidate -1 is none."""


@dataclass(frozen=True, eq=False)
class Limits:
    """What may be chosen. Candidates are numbered, and the kept ones are free."""

    xy: Floats
    costs: Floats
    kept: Ints
    count: int  # new sensors
    budget: float = np.inf

    def open_to(self, chosen: Sequence[int]) -> Ints:
        """The candidates that could join these new ones."""
        left = self.budget * (1 + SLACK) - self.costs[list(chosen)].sum()
        free = (self.costs <= left) & (len(chosen) < self.count)
        free[[*self.kept, *chosen]] = False
        return np.flatnonzero(free)

    def network(self, chosen: Sequence[int]) -> Ints:
        return np.array([*self.kept, *chosen], np.int64)


def value(loss: Loss, limits: Limits, chosen: Sequence[int]) -> float:
    return float(loss.added(limits.network(chosen), np.array([-1]))[0])


def search(loss: Loss, limits: Limits, passes: int) -> list[int]:
    """With costs, both the most gain and the most for the money are tried (Khuller et al. 1999)."""
    priced = np.isfinite(limits.budget) and np.ptp(limits.costs[limits.open_to([])]) > 0
    starts = [grow(loss, limits, [], thrifty) for thrifty in (False, True)[: 1 + priced]]
    return exchange(loss, limits, min(starts, key=lambda own: value(loss, limits, own)), passes)


def grow(
    loss: Loss, limits: Limits, chosen: list[int], thrifty: bool = False, among: Ints | None = None
) -> list[int]:
    """Add the best candidate, of these or of all, until a limit is reached."""
    chosen = list(chosen)
    while len(
        free := np.intersect1d(own := limits.open_to(chosen), own if among is None else among)
    ):
        chosen.append(_best(loss, limits, chosen, free, thrifty))
    return chosen


def exchange(loss: Loss, limits: Limits, chosen: list[int], passes: int) -> list[int]:
    """Move each sensor in turn to its best place, given the others."""
    for _ in range(passes):
        before = set(chosen)
        for sensor in list(chosen):
            rest = [other for other in chosen if other != sensor]
            chosen = [*rest, _best(loss, limits, rest, limits.open_to(rest), False, sensor)]
        chosen = grow(loss, limits, chosen)
        if set(chosen) == before:
            break
    return chosen


def ranked(loss: Loss, limits: Limits, chosen: list[int], count: int) -> list[int]:
    """The chosen, most useful first, and then the next best up to `count`, whatever they cost."""
    free = replace(limits, count=count, budget=np.inf)
    return grow(loss, free, grow(loss, free, [], among=np.array(chosen, np.int64)))


def _best(
    loss: Loss, limits: Limits, chosen: list[int], free: Ints, thrifty: bool, holder: int = -1
) -> int:
    """A `holder` stays unless another is better. Other ties go to the farthest from the rest."""
    network = limits.network(chosen)
    price = limits.costs.clip(SLACK * limits.costs.max()) if thrifty else np.ones(len(limits.costs))
    apart = np.linalg.norm(limits.xy[:, None] - limits.xy[network], axis=2).min(axis=1, initial=1e9)
    if len(free) > SHORTLIST:
        guess = loss.screen(network)
        gain = (guess.max() - guess[free]) / price[free]
        free = free[np.lexsort((-apart[free], -gain))[:SHORTLIST]]
    *losses, held = loss.added(network, np.append(free, holder))
    gain = (held - np.array(losses)).round(9) / price[free]
    if holder >= 0 and gain.max() <= 0:
        return holder
    return int(free[np.lexsort((-apart[free], -gain))[0]])
