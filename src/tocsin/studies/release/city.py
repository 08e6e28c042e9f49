"""The paper's city and its releases, on both simulators."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from tqdm import tqdm

from tocsin.dispersion.lattice import Release, mesh_for, simulate
from tocsin.dispersion.pulses import Singles
from tocsin.dispersion.response import Floats
from tocsin.dispersion.urban.flow import Inflow
from tocsin.dispersion.urban.runs import FORMAT, cache_folder, code_of
from tocsin.dispersion.workers import Workers
from tocsin.errors import InputError
from tocsin.release.scenarios import Ensemble
from tocsin.release.scenarios.of_site import XYZ, ensemble_of, model_at
from tocsin.site import GasSite
from tocsin.site.city import intersections, paper_city

SOURCES = ("B2", "D2", "C3", "B4", "D4")
MASS_KG, DURATION_S, INTERVAL_S, WINDOW_S = 1.0, 60.0, 5.0, 900.0
RATE_KG_H = MASS_KG * 3600 / DURATION_S
ROWS = round(WINDOW_S / INTERVAL_S)
ROSE = pd.DataFrame(
    {
        "wind_from_deg": np.repeat([0.0, 90.0, 180.0, 270.0], 2),
        "wind_speed_m_s": np.tile([1.0, 5.0], 4),
        "frequency": [0.10, 0.05, 0.05, 0.05, 0.15, 0.10, 0.20, 0.30],
    }
)


@dataclass(frozen=True)
class City:
    cell_m: float  # of the lattice
    particle_cell_m: float | None
    particles: int | None
    workers: Workers

    @cached_property
    def site(self) -> GasSite:
        crossings = intersections()
        return GasSite.build(
            name="The release paper's city",
            buildings=paper_city(),
            roughness_m=0.3,
            sensors=crossings,
            sources=crossings.set_index("id").loc[list(SOURCES)].reset_index(),
            wind_rose=ROSE,
            cell_m=self.particle_cell_m,
            particles=self.particles,
            design={
                "rate_kg_h": RATE_KG_H,
                "duration_s": DURATION_S,
                "interval_s": INTERVAL_S,
                "window_s": WINDOW_S,
            },
        )

    @cached_property
    def ensemble(self) -> Ensemble:
        """By particles, from every direction, to all 25 intersections."""
        site = self.site
        assert site.sensors is not None
        assert site.sources is not None
        model = model_at(site, site.sensors, "particles", replace(self.workers, device="cpu"))
        return ensemble_of(site, model, site.sources)

    def gas(self, simulator: str, from_deg: Floats, speed_m_s: Floats) -> Singles:
        """[wind and source, intersection, row] in mg/m3, from the paper's release."""
        if simulator == "particles":
            return self.ensemble.every(from_deg, speed_m_s).gas()
        winds = list(zip(from_deg.tolist(), speed_m_s.tolist(), strict=True))
        bar = tqdm(winds, "Lattice runs", leave=False, disable=not self.workers.progress or None)
        series = np.concatenate([self._eddies(*wind) for wind in bar]).transpose(0, 2, 1)
        return np.ascontiguousarray(series * RATE_KG_H / 3600 / self.ensemble.unit_kg_m3, "f4")

    def _eddies(self, from_deg: float, speed_m_s: float) -> Floats:
        """[source, row, intersection] in s/m3, by the lattice's own transport of gas."""
        settings = self.site.settings.model_copy(update={"cell_m": self.cell_m})
        site = replace(self.site, settings=settings)
        assert site.sensors is not None
        assert site.sources is not None
        inflow = Inflow(from_deg, speed_m_s, site.wind_height_m, site.roughness_m)
        release = Release(DURATION_S, WINDOW_S, INTERVAL_S, site.sensors[XYZ].to_numpy())
        sources = site.sources[XYZ].to_numpy()
        places = np.r_[sources.ravel(), release.probes.ravel(), site.buildings.heights_m].tolist()
        given = self.cell_m, inflow, DURATION_S, WINDOW_S, INTERVAL_S, places
        name = hashlib.sha256(code_of("lattice") + repr(given).encode()).hexdigest()[:40]
        path = cache_folder() / "releases" / f"{name}.npz"
        with suppress(InputError), FORMAT.open(path) as (_, arrays):  # absent or damaged
            return arrays["series"]
        record = simulate(
            site.buildings,
            mesh_for(site),
            inflow,
            sources=sources,
            steady=False,
            release=release,
            average_s=WINDOW_S,
            device=self.workers.device,
            checkpoint=cache_folder() / "checkpoints" / path.name,
            progress=self.workers.progress,
        ).record
        assert record is not None
        FORMAT.write(path, {}, {"series": record.series})
        return record.series
