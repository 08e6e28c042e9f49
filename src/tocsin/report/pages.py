"""The report of any result."""

from typing import TYPE_CHECKING, TypeAlias

from tocsin.errors import InputError
from tocsin.rain.evaluate import RainEvaluation
from tocsin.rain.warnings import Warnings
from tocsin.release.evaluate import Evaluation
from tocsin.release.replay import Events
from tocsin.release.simulate import Simulation
from tocsin.report import rain, release

if TYPE_CHECKING:
    from tocsin.release.placement.place import Placement

Result: TypeAlias = "Events | Evaluation | Simulation | Placement | Warnings | RainEvaluation"


def page_of(result: Result) -> str:
    if isinstance(result, Warnings | RainEvaluation):
        return rain.page_of(result)
    if isinstance(result, Events | Evaluation | Simulation):
        return release.page_of(result)
    from tocsin.release.placement.place import Placement
    from tocsin.report import placement

    if not isinstance(result, Placement):
        raise InputError(
            "A report is of what detect, evaluate, simulate or place gave, and not of a "
            f"{type(result).__name__}."
        )
    return placement.page_of(result)
