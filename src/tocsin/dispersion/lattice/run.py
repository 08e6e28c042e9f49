"""A run from start to end: spin-up, averaging, gas, progress and checkpoints."""

import hashlib
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from tocsin.dispersion.lattice import averages
from tocsin.dispersion.lattice.checkpoint import Arrays, Checkpoint
from tocsin.dispersion.lattice.collision import SOUND_SPEED
from tocsin.dispersion.lattice.device import Device, device_named
from tocsin.dispersion.lattice.gas import STEPS
from tocsin.dispersion.lattice.release import Record, Release
from tocsin.dispersion.lattice.results import Result, on_site, wind_of
from tocsin.dispersion.lattice.sizing import refuse_if_too_large
from tocsin.dispersion.lattice.state import Lattice
from tocsin.dispersion.lattice.tunnel import Tunnel
from tocsin.dispersion.response import Floats
from tocsin.dispersion.urban.flow import Inflow
from tocsin.dispersion.urban.mesh import Mesh
from tocsin.errors import InputError
from tocsin.site.buildings import Buildings

SAMPLE, CHECK = 4, 64  # rounds between samples for the means, and between looks at the wind
CHECKPOINT_S = 60.0


def simulate(
    buildings: Buildings,
    mesh: Mesh,
    inflow: Inflow,
    *,
    sources: Floats | None = None,
    steady: bool = True,
    release: Release | None = None,
    spin_up_s: float | None = None,
    average_s: float | None = None,
    seed: int = 0,
    device: str = "cpu",
    checkpoint: Path | None = None,
    progress: bool = False,
) -> Result:
    """The mean wind and turbulence on `mesh`, and the gas from each of `sources` [source, 3].

    Each source gives a `steady` plume, and one for the `release` if there is one. A run that finds
    its own `checkpoint` goes on from there, to the same result.
    """
    if inflow.inverse_obukhov:
        raise InputError("The lattice has no buoyancy, and simulates only neutral air.")
    if not 0 < inflow.speed_m_s < math.inf:
        raise InputError("The lattice needs a wind speed above zero.")
    make_device, tunnel = device_named(device), Tunnel.around(buildings, mesh, inflow)
    places = np.empty((0, 3)) if sources is None else np.asarray(sources, float).reshape(-1, 3)
    refuse_if_too_large(tunnel, len(places) * (2 * steady + (release is not None)))
    lengths_s = tunnel.spin_up_s if spin_up_s is None else spin_up_s, average_s or tunnel.average_s
    run = _Run(tunnel, places, steady, release, lengths_s, seed)
    store = checkpoint and Checkpoint(checkpoint, run.key)
    done, saved = store.load() if store else (0, {})
    run.start(make_device, saved)
    del saved
    due = time.monotonic() + CHECKPOINT_S
    with tqdm(
        desc="Large eddies",
        total=run.rounds * STEPS,
        initial=done * STEPS,
        unit=" steps",
        leave=False,
        disable=not progress or None,
    ) as bar:
        while done < run.rounds:
            run.advance(done)
            done += 1
            bar.update(STEPS)
            if done % CHECK and done < run.rounds:
                continue
            if not run.is_stable():
                if store:
                    store.remove()
                raise InputError(
                    f"The lattice became unstable after {done * STEPS} steps, with the wind from"
                    f" {inflow.from_deg:g} degrees, and nothing was stored."
                    " Try another cell_m, or --dispersion particles."
                )
            if store and time.monotonic() >= due:
                store.save(done, run.state())
                due = time.monotonic() + CHECKPOINT_S
    result = run.result()
    if store:
        store.remove()
    return result


class _Run:
    """Time goes in rounds: `STEPS` steps of the wind, then one of the gas.

    The fields of gas are the steady plumes, then the release's.
    """

    def __init__(
        self,
        tunnel: Tunnel,
        sources: Floats,
        steady: bool,
        release: Release | None,
        lengths_s: tuple[float, float],
        seed: int,
    ) -> None:
        self.tunnel, self.release, self.sources = tunnel, release, len(sources)
        self.steady = self.sources * steady
        self.round_s = STEPS * tunnel.step_s
        self.spin_up = math.ceil(lengths_s[0] / self.round_s)
        after_s = max(lengths_s[1], release.edges_s[-1] if release else 0)
        self.rounds = self.spin_up + math.ceil(after_s / self.round_s)
        self.emitters = tunnel.stencil(sources)
        self.probes = tunnel.stencil(release.probes if release else sources[:0])
        self.setup = tunnel.setup(seed)
        digest = hashlib.sha256(repr((self.spin_up, self.rounds, self.round_s, steady)).encode())
        for path in sorted(Path(__file__).parent.glob("*.py")):
            digest.update(path.read_bytes())
        given = *vars(self.setup).values(), *self.emitters, *self.probes, tunnel.site.shape
        for part in (*given, *(vars(release).values() if release else ())):
            digest.update(repr(np.shape(part)).encode())
            digest.update(np.ascontiguousarray(part).data)
        self.key = digest.hexdigest()

    def start(self, make_device: Callable[[Lattice], Device], saved: Arrays) -> None:
        self.lattice = lattice = Lattice.of(self.setup)
        release, passing = self.release, self.sources if self.release else 0
        intervals, frames = (len(release.edges_s) - 1, release.frames) if release else (0, 0)
        self.series = np.zeros((passing, intervals, len(self.probes[0])))
        self.frames = np.zeros((passing, frames, *self.tunnel.site.roofs.shape), np.float32)
        gas = lattice.fields(self.steady + passing)
        sums = lattice.fields(averages.GAS + self.steady)
        arrays = {"f": lattice.f, "outflow": lattice.outflow, "gas": gas, "sums": sums}
        restored: Arrays = {**arrays, "series": self.series, "frames": self.frames}
        for name, array in saved.items():
            restored[name][:] = array
        self.device = device = make_device(lattice)
        self.wind, self.gas, self.sums = map(device.upload, (lattice.fields(4), gas, sums))
        fields = lattice.first + lattice.span * np.arange(self.steady + passing)[:, None, None]
        self.passing = fields[self.steady :]
        copies = len(fields) // max(self.sources, 1), 1
        self.emitting = np.tile(self.emitters[0], copies) + fields[:, 0]
        self.emission = STEPS * np.tile(self.emitters[1], copies)

    def state(self) -> Arrays:
        held = self.device.lattice
        arrays = {"f": held.f, "outflow": held.outflow, "gas": self.gas, "sums": self.sums}
        fetched = {name: self.device.download(array) for name, array in arrays.items()}
        return {**fetched, "series": self.series, "frames": self.frames}

    def advance(self, done: int) -> None:
        device, since = self.device, done - self.spin_up
        sampled = since >= 0 and since % SAMPLE == 0
        carried = self.steady or (len(self.passing) and since >= 0)
        watched = (done + 1) % CHECK == 0 or done + 1 == self.rounds
        device.advance(done * STEPS, STEPS, self.wind if sampled or carried or watched else None)
        if carried:
            self._emit(since)
            device.carry(self.wind, self.gas)
        if sampled:
            device.accumulate(self.sums, self.wind, self.gas, self.steady)
        if self.release and self.sources and since >= 0:
            self._note(self.release, since)

    def _share(self, since: int, start_s: Floats, end_s: Floats) -> Floats:
        """How much of a round lies between these times."""
        start, end = (np.clip(t / self.round_s - since, 0, 1) for t in (start_s, end_s))
        return np.asarray(end - start)

    def _emit(self, since: int) -> None:
        shares = np.ones(len(self.emission))
        if self.release:
            start_s = np.asarray(self.release.start_s)
            shares[self.steady :] = self._share(since, start_s, start_s + self.release.duration_s)
        amounts = (self.emission * shares[:, None]).astype(np.float32)
        self.device.add(self.gas, self.emitting[amounts > 0], amounts[amounts > 0])

    def _note(self, release: Release, since: int) -> None:
        edges_s, (cells, weights) = release.edges_s, self.probes
        shares = self._share(since, edges_s[:-1], edges_s[1:]) * self.round_s / release.interval_s
        values = (self.device.take(self.gas, self.passing + cells) * weights).sum(axis=2)
        for interval in np.flatnonzero(shares):
            self.series[:, interval] += shares[interval] * values
        if (due := np.ceil(release.frame_times_s / self.round_s) == since + 1).any():
            gas = self.lattice.cells(self.device.download(self.gas))[self.steady :]
            self.frames[:, due] = on_site(self.tunnel, gas, np.zeros(1))

    def is_stable(self) -> bool:
        return not self.device.exceeds(self.wind, 3 * self.lattice.span, SOUND_SPEED)

    def result(self) -> Result:
        tunnel, release = self.tunnel, self.release
        means = self.lattice.cells(self.device.download(self.sums))
        del self.device, self.lattice, self.setup, self.wind, self.gas  # makes room
        means /= len(range(self.spin_up, self.rounds, SAMPLE))
        unit = tunnel.step_s / tunnel.site.cell_m**3  # a source adds 1 a step
        record = None
        if release:
            frames = np.where(tunnel.site.roofs > 0, np.nan, self.frames * unit)
            record = Record(release.edges_s[:-1], self.series * unit, release.frame_times_s, frames)
        gas = (means[averages.GAS :] * unit).reshape(self.steady, means[0].size)
        return Result(*wind_of(tunnel, means), record, tunnel, gas)
