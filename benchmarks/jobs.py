"""What `run.py` times. Run as a script, it times one Python call: jobs.py PART INDEX FOLDER..."""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from client import await_replay, post
from timing import best_of

import tocsin

SIZES = ("small", "usual", "large")


@dataclass(frozen=True)
class Sites:
    """The function of `sites.py` that writes them, and its argument for each of `SIZES`."""

    kind: str | None
    label: str
    sizes: tuple[int | None, int | None, int | None]


@dataclass(frozen=True)
class Job:
    name: str
    sites: Sites
    words: str | None  # of the command; {site}, {folder} and {out} are paths
    call: Callable | None  # given the loaded site and its folder
    drive: Callable | None = None  # is the client of a service, given its address and the folder
    cache: str = ""  # jobs that name the same one share their responses
    fresh: bool = False  # it starts with no responses
    cold: bool = True  # it is also run from an empty Numba cache
    once: bool = False  # too long to be run first for a warm-up


def verb(name, sites, words, call, **others):
    """For a command that takes a site file and `--out`."""
    command, _, rest = words.partition(" ")
    return Job(name, sites, f"{command} {{site}} {rest} --out {{out}}", call, **others)


def served(name, sites, drive, replay=None, **others):
    def call(site, folder):
        with (
            tempfile.TemporaryDirectory() as out,
            tocsin.watch(site, out, port=0, replay=replay) as service,
        ):
            drive(service.url, folder)

    words = "watch --port 0" + f" --replay {replay}" * bool(replay)
    return verb(name, sites, words, call, drive=drive, **others)


def drafted(sites, **answers):
    def call(_, folder):
        with tempfile.TemporaryDirectory() as out:
            tocsin.init(folder, out=out, **answers)

    options = " ".join(f"--{name.replace('_', '-')}={value}" for name, value in answers.items())
    return Job("`init`", sites, f"init {{folder}} {options} --out {{out}}", call)


def check(site, _):
    return tocsin.check(site)


def detect(site, _, **options):
    return tocsin.detect(site, **options)


def train(site, _, **options):
    return tocsin.train(site, **options)


def place(site, _):
    return tocsin.place(site, 8)


def responses(site, _):
    return tocsin.responses(site)


def simulate(site, _):
    return tocsin.simulate(site, "so0", rate_kg_h=5)


def flow(site, _):
    return tocsin.flow(site, 200, 4)


def news(site, folder):
    return tocsin.news(site, [folder / "headlines.csv"])


def evaluate_gas(site, folder):
    return tocsin.evaluate(tocsin.detect(site), folder / "truth.csv")


def evaluate_rain(site, _):
    model = tocsin.train(site, until="2018-12-31", leads_h=[0])
    return tocsin.evaluate(tocsin.detect(site, model=model, since="2019-01-01"))


def among_buildings(sites, **others):
    """Computing responses is nearly all of their command, so its call is not timed again."""
    cached = others | {"cache": "backward", "cold": False}
    return [
        verb("`flow`", sites, FLOW, flow, **others),
        verb("`responses`", sites, "responses", None, cache="backward", fresh=True, **others),
        verb("`responses`, cached", sites, "responses", responses, **cached),
        verb("`detect`, responses cached", sites, "detect", detect, **cached),
    ]


SIMULATE, FLOW = "simulate --source so0 --rate 5", "flow --from 200 --speed 4"
ONCE = {"cold": False, "once": True}
NONE = Sites(None, "no site", (None, 1, None))
PAD = Sites("pad", "{} days of minutes from 20 sensors", (2, 14, 140))
NETWORK = Sites("network", "{} sensors for a day", (8, 20, 200))
FENCE = Sites("fence", "8 of {} candidates", (30, 150, 1500))
TOWN = Sites("town", "{} blocks in 5 m cells, 16 sensors", (4, 9, 90))
BLOCKS = Sites("town", TOWN.label, (4, None, None))
DOWNTOWN = Sites("downtown", "Oklahoma City at default settings, 16 sensors", (None, 1, None))
REGION = Sites("region", "10 years of days from {} gauges", (10, 50, 500))
STUDIED = Sites("region", REGION.label, (None, 30, None))
HOURLY = Sites("hourly", "3 years of hours from {} gauges", (10, 30, 300))
PRESS = Sites("press", "{} headlines", (100, 1000, 10_000))
LIVE = Sites("live", "300 minutes from {} sensors", (10, 100, 1000))
REPLAY = Sites("pad", PAD.label, (2, 4, 40))

PARTS = {
    "gas": [
        drafted(PAD, hazard="release", unit="ppm", gas="methane", wind_height=3),
        verb("`check`", PAD, "check", check),
        verb("`detect`", PAD, "detect", detect),
        verb("`detect`, by sensors", NETWORK, "detect", detect, cold=False),
        verb("`evaluate`", PAD, "evaluate", evaluate_gas),
        verb("`simulate`", PAD, SIMULATE, simulate),
        verb("`train --method svm`", PAD, "train --method svm", partial(train, method="svm")),
        verb(
            "`detect --method svm`",
            PAD,
            "detect --method svm",
            partial(detect, method="svm"),
            cold=False,
        ),
        verb("`place`", FENCE, "place --count 8", place),
    ],
    "buildings": [
        *among_buildings(TOWN),
        verb("`simulate`", TOWN, SIMULATE, simulate, cache="forward", fresh=True, cold=False),
        verb("`flow`, lattice", BLOCKS, f"{FLOW} --dispersion lattice", None),
    ],
    "downtown": among_buildings(DOWNTOWN, **ONCE),
    "rain": [
        drafted(REGION, hazard="rain", unit="mm", timezone="UTC", day_ends="24:00"),
        verb("`check`", REGION, "check", check),
        verb("`train`", REGION, "train", train),
        verb("`detect`, learning each year", REGION, "detect", detect),
        verb("`detect`, hourly", HOURLY, "detect", detect, cold=False),
        verb("`evaluate`", REGION, "evaluate --test-since 2019-01-01", evaluate_rain),
        verb("`news`", PRESS, "news {folder}/headlines.csv", news),
    ],
    "watch": [
        served("`watch`, gas by HTTP", LIVE, post),
        served("`watch`, four days of rain by HTTP", HOURLY, post),
        served("`watch --replay inf`", REPLAY, await_replay, float("inf"), cold=False),
    ],
    "demo": [
        Job("`--help`", NONE, "--help", None),
        Job("`demo`", NONE, "demo --out {out}", None, fresh=True),
    ],
    "study": [
        Job("`study rain --quick`", STUDIED, "study rain {site} --quick --out {out}", None, **ONCE),
        Job(
            "`study release --quick`",
            NONE,
            "study release --quick --out {out}",
            None,
            fresh=True,
            **ONCE,
        ),
    ],
}


def timed(job, folder):
    return best_of(1, lambda: job.call(tocsin.Site.load(folder / "site.toml"), folder), warm=False)[
        0
    ]


if __name__ == "__main__":
    part, index, *folders = sys.argv[1:]
    print(*(timed(PARTS[part][int(index)], Path(folder)) for folder in folders))
