"""Run by `placement.py` in Chama's own environment, which needs pandas below 3."""

import json
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
from chama.optimize import CoverageFormulation, ImpactFormulation

if __name__ == "__main__":
    path, objective, count, limit_s = sys.argv[1:]
    gains = np.load(path)
    scenario, sensor = np.nonzero(gains)
    table = pd.DataFrame({"Scenario": scenario, "Sensor": sensor}).astype(str)
    options = {"sensor_budget": int(count), "mip_solver_name": "appsi_highs"}
    options["solver_options"] = {"time_limit": float(limit_s), "mip_rel_gap": 0.01}
    if objective == "share":
        formulation, column = CoverageFormulation(), table.groupby("Sensor")["Scenario"].agg(list)
        given = {"coverage": column.reset_index(name="Coverage")}
    else:
        formulation = ImpactFormulation()
        missed = pd.DataFrame({"Scenario": table["Scenario"].unique(), "Undetected Impact": 1.0})
        given = {
            "impact": table.assign(Impact=1 - gains[scenario, sensor].astype(float)),
            "scenario": missed,
        }
    start = time.process_time()
    with suppress(RuntimeError):  # the time ran out
        formulation.solve(**given, **options)
    seconds = time.process_time() - start
    # The model holds the best that was found.
    chosen = [name for name, y in formulation._model.y.items() if (y.value or 0) > 0.5]
    print(json.dumps([[int(name) for name in chosen if name.isdigit()], seconds]))
