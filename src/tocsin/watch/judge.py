"""What the service asks of either hazard."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

Job = Callable[[], bool]  # does a bounded piece of work, and says whether more is waiting


class Judge(ABC):
    jobs: dict[str, Job]  # each runs in a thread of its own
    version = -1  # of the intake, as far as all has been judged and published
    done = False  # with a replay
    wind_interval_s = 0.0

    def cautions(self) -> list[str]:
        """What limits its answers."""
        return []

    def doubt(self) -> str | None:
        """Why readings are not believed, in words that name nothing of the site."""
        return None

    @abstractmethod
    def is_ready(self) -> bool:
        """Whether it has had readings enough to raise an alarm."""

    @abstractmethod
    def keeps_up(self) -> bool:
        """Whether a replay may go on."""

    @abstractmethod
    def needs_since(self) -> int:
        """The time from which a restart would read the readings again."""

    @abstractmethod
    def faulty(self) -> dict[str, str]:
        """Sensors that report, but whose readings are not used, each with the reason."""

    @abstractmethod
    def series(self, sensors: list[str], hours: float) -> dict[str, Any]:
        """For the page's chart. With no sensors, it chooses some."""

    @abstractmethod
    def shown(self) -> dict[str, Any]:
        """Its part of the page's state."""
