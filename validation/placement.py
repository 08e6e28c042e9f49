"""Placements in downtown Oklahoma City, beside Chama's, random and evenly spaced ones.

Chama gets the same signals as `coverage`, and may stop at a gap of 1%. Every network is then scored
by the same localizer on fresh scenarios. Times are of the processor.
CHAMA_PYTHON names the Python that has Chama.

Usage: python validation/placement.py [COUNT [SCENARIOS]]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from downtown import downtown
from scipy.cluster.vq import kmeans2, vq

import tocsin
from tocsin.release.placement import assess
from tocsin.release.placement.coverage import Coverage
from tocsin.release.placement.planner import Planner
from tocsin.release.placement.search import Limits, search

SCENARIOS = {"share": 4000, "time": 1000}  # Chama has a variable for each pair in the second
LIMIT_S, RANDOM = 120, 5


def chama(gains, objective, count):
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "gains.npy"), gains)
        worker = Path(__file__).with_name("chama_worker.py")
        words = [os.environ["CHAMA_PYTHON"], worker, path, objective, str(count), str(LIMIT_S)]
        said = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
    chosen, seconds = json.loads(said.splitlines()[-1])
    return np.array(chosen, int), seconds


def networks(planner, limits):
    """By name. Prints how `coverage` and Chama compare on their own objective."""
    made = {"default": search(planner.ambiguity(), limits, 1)}
    for objective, scenarios in SCENARIOS.items():
        gains, start = planner.gains(objective)[:scenarios], time.process_time()
        made[f"coverage, {objective}"], proof = (coverage := Coverage(gains)).solve(limits)
        line = f"{objective}: {proof.value:.4f}, gap {proof.gap:.2%}"
        line += f", {time.process_time() - start:.2f} s"
        if "CHAMA_PYTHON" in os.environ:
            made[f"Chama, {objective}"], seconds = chosen, _ = chama(gains, objective, limits.count)
            line += f"; Chama {coverage.worth(chosen):.4f}, {seconds:.1f} s"
        print(line, flush=True)
    made["even"] = vq(kmeans2(limits.xy, limits.count, 50, minit="++", rng=0)[0], limits.xy)[0]
    for seed in range(RANDOM):
        rng = np.random.default_rng(seed)
        made[f"random {seed}"] = rng.choice(len(limits.xy), limits.count, replace=False)
    return made


if __name__ == "__main__":
    site = downtown()
    planner = Planner(tocsin.scenarios(site, 1, progress=True).ensemble)
    xy, trial = site.candidates[["x_m", "y_m"]].to_numpy(), planner.trial()
    count, *fewer = map(int, sys.argv[1:] or [20])
    SCENARIOS |= dict.fromkeys(SCENARIOS, *fewer) if fewer else {}
    rows, limits = {}, Limits(xy, np.ones(len(xy)), np.arange(0), count)
    for name, chosen in networks(planner, limits).items():
        sensors = np.array(chosen, np.int64)
        rows[name] = assess.scores(trial, sensors, listed=True)
        rows[name]["median_of_all_m"] = assess.outcomes(trial, sensors)["error_m"].median()
    table = pd.DataFrame(rows).T
    kinds = table.index.str.rstrip(" 0123456789")
    print(table.groupby(kinds, sort=False).mean().round(3).to_string())
