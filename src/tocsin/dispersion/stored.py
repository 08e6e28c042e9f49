"""Steady responses that are held ready: computed for a site, or imported."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

from tocsin.dispersion.atlas import Atlas
from tocsin.site import GasSite

FEW_PLACES = 100


class Stored(ABC):
    @abstractmethod
    def atlas(self, inverse_obukhov: float) -> Atlas: ...

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """What they leave out of the site."""

    @property
    def patchy(self) -> bool:
        """Whether they are those of a few places, and not of the whole area."""
        return False

    @property
    def needs_wind(self) -> bool:
        return True

    @property
    def longest_s(self) -> float:
        """How long gas may take to arrive, where the site's size does not tell."""
        return 0.0


@dataclass(frozen=True, eq=False)
class Imported(Stored):
    """Another simulator's, which serve in any stability."""

    site: GasSite

    @cached_property
    def _atlas(self) -> Atlas:
        from tocsin.dispersion.exchange import read_responses

        return read_responses(self.site)

    def atlas(self, inverse_obukhov: float) -> Atlas:
        return self._atlas

    @property
    def notes(self) -> list[str]:
        rest = "the puff model stands in" if self._atlas.scales else "a release is misplaced"
        return [f"Away from the few places of the imported responses, {rest}."] * self.patchy

    @property
    def patchy(self) -> bool:
        listed = self.site.sources
        return len(self._atlas.points) <= max(FEW_PLACES, 0 if listed is None else len(listed))

    @property
    def needs_wind(self) -> bool:
        return self._atlas.scales or len(self._atlas.from_deg) > 1

    @property
    def longest_s(self) -> float:
        return self._atlas.longest_s
