"""The methods that learn from scenarios, beside the default, on METEC's nine releases."""

import pandas as pd
from common import DATA

import tocsin

SCORES = ["detected", "events", "false_events", "quiet_share_in_alarm", "median_delay_min"]
RUNS = [
    ("default", {}),
    ("bayes", {}),
    *(("svm", {"features": form}) for form in ("max", "mean", "blocks", "samples")),
    ("svm", {"kernel": "polynomial"}),
    ("svm", {"multiclass": "one-against-all"}),
    ("svm", {"multiclass": "dag"}),
    ("markov", {}),
    ("one-class", {"detector_features": "max"}),
    ("threshold", {}),
]

if __name__ == "__main__":
    site, rows = tocsin.Site.load(DATA / "metec" / "site.toml"), {}
    for method, options in RUNS:
        events = tocsin.detect(site, method=method, options=options)
        summary = tocsin.evaluate(events, DATA / "metec" / "truth.csv").summary
        rows[" ".join([method, *options.values()])] = summary
    print(pd.DataFrame(rows).T[[*SCORES, "source_right"]].round(3).to_string())
