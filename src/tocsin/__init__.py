"""Early warning from fixed sensors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tocsin.errors import InputError
from tocsin.watch import watch  # at once, or the package of that name would hide it

if TYPE_CHECKING:
    from tocsin.api import (
        Engine,
        Evaluation,
        Events,
        GasSite,
        News,
        RainEvaluation,
        RainModel,
        RainSite,
        Responses,
        Simulation,
        Site,
        Warnings,
        check,
        detect,
        evaluate,
        flow,
        news,
        place,
        responses,
        scenarios,
        simulate,
        study_rain,
        study_release,
        train,
        write_report,
    )
    from tocsin.release.placement.place import Placement
    from tocsin.release.scenarios import Scenarios
    from tocsin.release.trained.model import GasModel
    from tocsin.site.draft import Draft, init

_HOMES = {  # of those that `api` leaves unloaded
    "Draft": "site.draft",
    "GasModel": "release.trained.model",
    "Placement": "release.placement.place",
    "Scenarios": "release.scenarios",
    "init": "site.draft",
}
__all__ = [
    "Draft",
    "Engine",
    "Evaluation",
    "Events",
    "GasModel",
    "GasSite",
    "InputError",
    "News",
    "Placement",
    "RainEvaluation",
    "RainModel",
    "RainSite",
    "Responses",
    "Scenarios",
    "Simulation",
    "Site",
    "Warnings",
    "check",
    "detect",
    "evaluate",
    "flow",
    "init",
    "news",
    "place",
    "responses",
    "scenarios",
    "simulate",
    "study_rain",
    "study_release",
    "train",
    "watch",
    "write_report",
]


def __getattr__(name: str) -> Any:
    """Load the verbs on first use, so that `tocsin --help` need not wait for them."""
    if name not in __all__:
        raise AttributeError(f"module 'tocsin' has no attribute {name!r}")
    return getattr(import_module(f"tocsin.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
