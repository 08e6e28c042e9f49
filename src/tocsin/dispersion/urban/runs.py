"""One run for each wind direction, on any executor, kept in a cache by its content."""

import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import NDArray
from platformdirs import user_cache_path
from tqdm import tqdm

from tocsin.dispersion.atlas import Codes, encode
from tocsin.dispersion.response import Floats
from tocsin.dispersion.urban import sampling
from tocsin.dispersion.urban.flow import Inflow
from tocsin.dispersion.urban.mesh import Mesh
from tocsin.dispersion.urban.particles import Tracer
from tocsin.dispersion.urban.sampling import Points, Sampling
from tocsin.dispersion.urban.turbulence import turbulence_of
from tocsin.dispersion.urban.wind import solve_wind
from tocsin.dispersion.workers import Workers
from tocsin.errors import InputError
from tocsin.readings.archive import Format
from tocsin.site.buildings import Buildings

if TYPE_CHECKING:
    from tocsin.dispersion.lattice import Result

FORMAT = Format("tocsin-run", 1, "a cached run")
GRAIN = 16  # backward gains are kept to 1.6%, which is below the particles' noise
_ONE_AT_A_TIME = threading.Lock()  # a run uses all the threads of its process


@dataclass(frozen=True, eq=False)
class Run:
    """Gas from each group of `origins` to `receptors`, or with none, backward to every place."""

    model: str
    buildings: Buildings
    mesh: Mesh
    inflow: Inflow
    origins: Points
    receptors: Points | None
    particles: int  # for each group

    @cached_property
    def path(self) -> Path:
        mesh = self.mesh
        grid = mesh.west_m, mesh.south_m, mesh.cell_m, mesh.layer_m, mesh.shape
        digest = hashlib.sha256(code_of(self.model))
        digest.update(repr((self.model, grid, self.inflow, self.particles)).encode())
        arrays: list[NDArray[Any]] = [self.buildings.heights_m, mesh.roofs]
        for points in filter(None, (self.origins, self.receptors)):
            arrays += [points.xyz, points.group]
        for part in (*shapely.to_wkb(self.buildings.footprints), *(a.tobytes() for a in arrays)):
            digest.update(len(part).to_bytes(8) + part)
        return cache_folder() / "responses" / f"{digest.hexdigest()[:40]}.npz"

    def __call__(self, device: str = "cpu", progress: bool = False) -> Codes:
        """[place, sensor]. The lattice carries gas forward itself, and particles only time it."""
        with _ONE_AT_A_TIME:
            mesh, receptors, backward = self.mesh, self.receptors, self.receptors is None
            where = sampling.at_points(mesh, receptors) if receptors else sampling.everywhere(mesh)
            carried = None
            if self.model == "lattice":
                sources = None if backward else self.origins.xyz
                air = large_eddies(self.buildings, mesh, self.inflow, sources, device, progress)
                tracer = Tracer(air.flow, air.turbulence)
                if receptors:
                    carried = receptors.means(
                        self.origins.means(air.concentration(receptors.xyz)).T
                    )
            else:
                flow = solve_wind(self.buildings, mesh, self.inflow)
                tracer = Tracer(flow, turbulence_of(flow))
            codes = []
            for k, origins in enumerate(self.origins.split()):
                gain, delay, spread = self._traced(tracer, origins, where)
                gain = gain if carried is None else carried[:, k]
                codes.append(encode(gain, delay, spread, GRAIN if backward else 1))
            return np.stack(codes, axis=int(backward))

    def _traced(
        self, tracer: Tracer, origins: Floats, where: Sampling
    ) -> tuple[Floats, Floats, Floats]:
        """Gain, delay and spread. Where no particle came, the times are those of a slow drift."""
        # The seed is the run's own, so neither order nor company changes a result.
        own = hashlib.sha256(origins.tobytes() + repr(self.inflow).encode()).digest()
        starts, seed = sampling.in_open_cells(self.mesh, origins), int.from_bytes(own[:4])
        backward = self.receptors is None
        moments = tracer.trace(starts, where.slots, self.particles, seed, backward=backward)
        gain, timed, squared = (where.weights @ moments).T
        missed = gain == 0
        delay, squared = timed / (gain + missed), squared / (gain + missed)
        if not backward:
            drift = np.linalg.norm(where.xyz[missed] - starts[0], axis=1) / self.inflow.speed_m_s
            delay[missed], squared[missed] = 3 * drift, 10 * drift**2
        return gain, delay, np.sqrt(np.maximum(squared - delay**2, 0))


def large_eddies(
    buildings: Buildings,
    mesh: Mesh,
    inflow: Inflow,
    sources: Floats | None,
    device: str,
    progress: bool,
) -> "Result":
    """A run of the lattice, with its checkpoint in the cache."""
    from tocsin.dispersion.lattice import simulate

    name = hashlib.sha256(mesh.roofs.tobytes() + repr((inflow, sources)).encode()).hexdigest()
    path = cache_folder() / "checkpoints" / f"{name[:40]}.npz"
    return simulate(
        buildings, mesh, inflow, sources=sources, device=device, checkpoint=path, progress=progress
    )


def cache_folder() -> Path:
    return Path(os.environ.get("TOCSIN_CACHE") or user_cache_path("tocsin"))


@cache
def code_of(model: str) -> bytes:
    """Results of another version of the model are not reused."""
    names = "atlas.py", "surface.py", "urban/*.py", f"{model}/*.py"
    files = [path for name in names for path in sorted(Path(__file__).parents[1].glob(name))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


def results(runs: Sequence[Run], workers: Workers) -> Iterator[tuple[int, Codes]]:
    """Each run's index and result, in any order. A result is cached as soon as it is there."""
    paths, missing = [run.path for run in runs], []
    for index, path in enumerate(paths):
        codes = None
        with suppress(InputError), FORMAT.open(path) as (_, arrays):  # absent or damaged
            codes = np.ascontiguousarray(arrays["planes"].T).view("<u4")[..., 0]
        if codes is None:
            missing.append(index)
        else:
            yield index, codes
    executor, device = workers.executor, workers.device
    futures = {
        executor.submit(runs[index].__call__, device): index for index in missing if executor
    }
    done = (
        ((futures.pop(future), future.result()) for future in as_completed(futures))
        if executor
        else ((index, runs[index](device, workers.progress)) for index in missing)
    )
    quiet = not (workers.progress and missing) or None
    try:
        for index, codes in tqdm(done, "Wind directions", len(missing), False, disable=quiet):
            # Like bytes of neighbouring places compress best together.
            FORMAT.write(paths[index], {}, {"planes": codes[..., None].view("u1").T.copy()})
            yield index, codes
    finally:
        for future in futures:
            future.cancel()
