"""The most releases seen, or the soonest, with a proof of how near that is to the best.

A scenario is worth what its best sensor gains from it, or its second best where any one may be
lost. This is facility location, whose Lagrangian relaxation bounds the optimum (Cornuejols, Fisher
and Nemhauser 1977). A small problem is then solved as an integer program.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array, eye_array, hstack

from tocsin.dispersion.response import Floats, Ints
from tocsin.release.placement.search import Limits, exchange, grow, search

STEPS, PASSES, CLOSE = 300, 10, 1e-3
SMALL, NODES = 8000, 300  # entries of an integer program, and of its tree
ALONE = 0.1  # what a scenario is worth, in the search, that only one sensor sees


@dataclass(frozen=True)
class Proof:
    value: float  # of the chosen sensors, as a share of what perfect ones would reach
    bound: float  # which no choice can pass, on the same scenarios

    @property
    def gap(self) -> float:
        return 1 - self.value / self.bound if self.bound > self.value else 0.0


class Coverage:
    """`gains` [scenario, candidate] are from 0 to 1."""

    def __init__(self, gains: NDArray[np.floating], redundant: bool = False) -> None:
        self._gains, self._needed = csc_array(gains, dtype=np.float32), 1 + redundant
        self._rows = self._gains.indices.astype(np.intp)
        self._weights = (ALONE, 1 - ALONE) if redundant else (1.0, 0.0)

    def worth(self, chosen: Ints) -> float:
        return float(self._two_best(chosen)[self._needed - 1].mean())

    def screen(self, chosen: Ints) -> Floats:
        (best, second), (first_share, second_share) = self._two_best(chosen), self._weights
        own, above = self._gains.data, best[self._rows]
        rise = first_share * (own - above).clip(0)
        if second_share:
            rise += second_share * (np.minimum(own, above) - second[self._rows]).clip(0)
        return np.asarray(self._loss(best, second) - self._by_candidate(rise) / len(best))

    def added(self, chosen: Ints, candidates: Ints) -> Floats:
        best, second = (part[:, None] for part in self._two_best(chosen))
        own = self._gains[:, candidates].toarray() * (candidates >= 0)
        return self._loss(np.maximum(own, best), np.maximum(np.minimum(own, best), second))

    def solve(self, limits: Limits) -> tuple[list[int], Proof]:
        chosen = search(self, limits, PASSES)
        bound, favoured = self._bound(limits, self.worth(limits.network(chosen)))
        rivals = [chosen, exchange(self, limits, grow(self, limits, [], among=favoured), PASSES)]
        if bound > self.worth(limits.network(chosen)) * (1 + CLOSE):
            exact, tighter = self._program(limits)
            rivals, bound = [*rivals, grow(self, limits, exact)], min(bound, tighter)
        chosen = max(rivals, key=lambda own: self.worth(limits.network(own)))
        worth = self.worth(limits.network(chosen))
        return chosen, Proof(worth, max(bound, worth))

    def _two_best(self, chosen: Ints) -> Floats:
        held = np.pad(self._gains[:, chosen].toarray(), ((0, 0), (2, 0)))
        return np.ascontiguousarray(np.sort(held, axis=1)[:, :-3:-1].T)

    def _loss(self, best: Floats, second: Floats) -> Floats:
        worth = self._weights[0] * best + self._weights[1] * second
        return np.asarray(1 - worth.mean(axis=0, dtype=float))

    def _by_candidate(self, entries: Floats) -> Floats:
        starts, filled = self._gains.indptr[:-1], np.diff(self._gains.indptr) > 0
        totals = np.zeros(len(starts))
        totals[filled] = np.add.reduceat(entries, starts[filled], dtype=float)
        return totals

    def _bound(self, limits: Limits, reached: float) -> tuple[float, Ints]:
        """By subgradient steps on a price for each scenario. Also the candidates that it favours.

        No network is worth more than any prices' sum plus what its sensors gain above them.
        """
        gains, needed, scenarios = self._gains, self._needed, self._gains.shape[0]
        highest = gains.max(axis=1).toarray().ravel()
        prices, pace, stalled = highest / 2, 1.0, 0
        bound, favoured = float(highest.mean(dtype=float)), np.zeros(gains.shape[1])
        direction = np.zeros(scenarios)
        for _ in range(STEPS):
            profits = self._by_candidate((gains.data - prices[self._rows]).clip(0)) / needed
            taken = _knapsack(profits, limits)
            total = (prices.sum(dtype=float) + profits @ taken) / scenarios
            favoured = 0.97 * favoured + taken
            stalled = 0 if total < bound else stalled + 1
            bound, pace = min(bound, total), pace / (2 if stalled % 10 == 9 else 1)
            some = np.flatnonzero(taken)
            slope = 1 - (gains[:, some].toarray() > prices[:, None]) @ taken[some] / needed
            slope *= np.where(slope > 0, prices > 0, prices < highest)
            direction = slope + 0.7 * direction
            if bound <= reached * (1 + CLOSE / 10) or pace < 1e-3 or not direction.any():
                break
            step = pace * (total - reached) * scenarios / (direction @ direction)
            prices = (prices - step * direction).clip(0, highest).astype(np.float32)
        return bound, np.argsort(-favoured)[: len(limits.kept) + 2 * limits.count]

    def _program(self, limits: Limits) -> tuple[list[int], float]:
        """For each scenario and level of gain, whether enough sensors reach it. Twins merge."""
        from scipy.optimize import Bounds, LinearConstraint, milp

        gains, (scenarios, count) = self._gains, self._gains.shape
        levels = np.unique(gains.data)
        if len(levels) * scenarios * count > 1000 * SMALL:
            return [], np.inf
        reach = np.packbits(gains.toarray() >= levels[:, None, None], axis=2)
        packed = np.ascontiguousarray(reach).view(f"V{reach.shape[2]}").ravel()
        kinds, kind = np.unique(packed, return_inverse=True)
        sets = csr_array(
            np.unpackbits(kinds.view("u1").reshape(len(kinds), -1), 1, count), dtype=float
        )
        if sets.nnz > SMALL:
            return [], np.inf
        worth = np.bincount(kind, np.diff(levels, prepend=0).repeat(scenarios))
        fixed = np.isin(np.arange(count + len(kinds)), limits.kept)
        spending = np.pad([np.ones(count), limits.costs], ((0, 0), (0, len(kinds)))) * ~fixed
        found = milp(
            np.r_[np.zeros(count), -worth],
            integrality=np.r_[np.ones(count, int), np.full(len(kinds), self._needed - 1)],
            bounds=Bounds(fixed, 1),
            constraints=[
                LinearConstraint(hstack([sets, -self._needed * eye_array(len(kinds))]), 0),
                LinearConstraint(spending, ub=[limits.count, limits.budget]),
            ],
            options={"node_limit": NODES, "mip_rel_gap": CLOSE},
        )
        if found.x is None:
            return [], np.inf
        chosen = np.flatnonzero((found.x > 0.5)[:count] & ~fixed[:count])
        return chosen.tolist(), -found.mip_dual_bound / scenarios


def _knapsack(profits: Floats, limits: Limits) -> Floats:
    """Shares of the candidates that gain at least what any allowed choice would."""
    free, options = limits.open_to([]), []
    for sizes, room in ((np.ones(len(profits)), limits.count), (limits.costs, limits.budget)):
        size = sizes[free].clip(1e-12)
        order = np.argsort(-profits[free] / size, kind="stable")
        taken = np.zeros(len(profits))
        taken[limits.kept] = 1
        taken[free[order]] = ((room - size[order].cumsum()) / size[order] + 1).clip(0, 1)
        options.append(taken)
    return min(options, key=lambda taken: float(profits @ taken))
