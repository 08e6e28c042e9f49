"""The lattice's production step beside lbmpy's best, on the paper's city.

Both have D3Q19 in float32, a Smagorinsky viscosity and the same solid cells. Tocsin's step includes
its turbulent inlet, outlet, top and rough walls. The peer has only no-slip walls, and the fastest
of its streaming patterns and collisions counts. Rates are in million cell updates a second.
"""

import argparse
import itertools
import time

import numba
import numpy as np
from timing import peer

from tocsin.dispersion.lattice.device import device_named
from tocsin.dispersion.lattice.gas import STEPS
from tocsin.dispersion.lattice.gusts import gusts
from tocsin.dispersion.lattice.state import Lattice, Setup
from tocsin.dispersion.lattice.tunnel import GUST_SPACING, SMAGORINSKY, TOP_SPEED
from tocsin.dispersion.lattice.walls import Drag
from tocsin.dispersion.urban.mesh import Mesh
from tocsin.site.city import paper_city

GRIDS = {"small": (64, 16), "usual": (192, 48), "large": (416, 104)}  # cells across, and up
SIDE_M = 576.0
MOVED_BYTES = 2 * 19 * 4  # by a cell's update
REPEATS = 9
GPU_LONGER = 50  # times the work, in each timing


def city(across, up):
    """[x, z, y]. Tocsin's ground is a further layer, which is not counted."""
    cell = SIDE_M / across
    mesh = Mesh.of(paper_city(), np.array([-1, -1, 1, 1]) * SIDE_M / 2, up * cell, cell, cell)
    return mesh.solid.transpose(2, 0, 1)


def ours(solid, device_name):
    """A function that does so many steps, and the bytes that the lattice holds."""
    solid = np.pad(solid, ((0, 0), (1, 0), (0, 0)))
    planes, layers, _ = solid.shape
    inflow = 0.04 * TOP_SPEED * gusts(solid.shape, GUST_SPACING, layers / 4, 0)
    inflow[:, 0] += TOP_SPEED * (np.arange(layers)[:, None] / layers) ** 0.15
    viscosity, length = np.zeros(planes), SMAGORINSKY
    lattice = Lattice.of(Setup(solid, inflow, 0.04, viscosity, length, Drag(0.01, 0.006)))
    device, starts = device_named(device_name)(lattice), itertools.count(0, STEPS)

    def run(steps):
        for _ in range(steps // STEPS):
            device.advance(next(starts), STEPS)
        assert np.isfinite(device.take(device.lattice.f, np.array([lattice.span // 2])))

    return run, sum(part.nbytes for part in lattice if isinstance(part, np.ndarray))


def theirs(lbmpy, solid, threads, method, pattern):
    import pystencils as ps
    from lbmpy.advanced_streaming import Timestep
    from lbmpy.boundaries import NoSlip
    from lbmpy.boundaries.boundaryhandling import LatticeBoltzmannBoundaryHandling

    walls = np.pad(solid.transpose(0, 2, 1), 1, constant_values=True)
    data = ps.create_data_handling([n - 2 for n in walls.shape], default_layout="fzyx")
    names = ["f", "g"] if pattern == "pull" else ["f"]
    fields = [data.add_array(name, 19, dtype=np.float32, alignment=64) for name in names]
    config = ps.CreateKernelConfig(target=ps.Target.CurrentCPU, default_dtype="float32")
    config.cpu.openmp.enable, config.cpu.openmp.num_threads = True, threads
    config.cpu.vectorize.enable = config.cpu.vectorize.assume_inner_stride_one = True
    optimisation = lbmpy.LBMOptimisation(
        symbolic_field=fields[0], symbolic_temporary_field=fields[-1], cse_global=True
    )
    kernels = []
    for timestep in [Timestep.BOTH] if pattern == "pull" else [Timestep.EVEN, Timestep.ODD]:
        physics = lbmpy.LBMConfig(
            stencil=lbmpy.LBStencil(lbmpy.Stencil.D3Q19),
            method=lbmpy.Method[method],
            relaxation_rate=1.999,
            subgrid_scale_model=(lbmpy.SubgridScaleModel.SMAGORINSKY, SMAGORINSKY),
            compressible=method != "SRT",
            streaming_pattern=pattern,
            timestep=timestep,
        )
        rule = lbmpy.create_lb_update_rule(lbm_config=physics, lbm_optimisation=optimisation)
        kernels.append((ps.create_kernel(rule, config).compile(), timestep))
    for name in names:
        data.fill(name, 0.0, ghost_layers=True)
    boundaries = LatticeBoltzmannBoundaryHandling(
        rule.method, data, "f", streaming_pattern=pattern, openmp=threads, default_dtype="float32"
    )
    boundaries.set_boundary(NoSlip(), mask_callback=lambda *_: walls)

    def run(steps):
        for step in range(steps):
            kernel, _ = kernels[step % len(kernels)]
            boundaries(prev_timestep=kernels[step % len(kernels) - 1][1])
            data.run_kernel(kernel)
            if pattern == "pull":
                data.swap(*names)

    return run


@numba.njit(parallel=True)
def _sweep(values):
    for k in numba.prange(len(values)):
        values[k] += np.float32(1)


def roofline(device_name):
    """A function that reads and writes as many bytes as so many million updates.

    A CPU does it in place, like the lattice. A GPU uses its driver's copy.
    """
    values = np.random.default_rng(0).random(8_000_000 * MOVED_BYTES // 8, np.float32)
    if device_name == "cpu":
        return lambda: _sweep(values), 8.0
    from tocsin.dispersion.lattice.gpu import cuda

    source, target = cuda.to_device(values), cuda.to_device(values)

    def copy():
        for _ in range(GPU_LONGER):
            target.copy_to_device(source, stream=cuda.default_stream())
        cuda.synchronize()

    return copy, 8.0 * GPU_LONGER


def rates(jobs, clock):
    """Medians for {name: (function, million updates)}, taken in turn so that all meet one load."""
    seconds = {name: [] for name in jobs}
    for _ in range(REPEATS + 1):
        for name, (function, _) in jobs.items():
            start = clock()
            function()
            seconds[name].append(clock() - start)
    return {name: jobs[name][1] / np.median(seconds[name][1:]) for name in jobs}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grids", nargs="+", choices=GRIDS, default=GRIDS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--methods", nargs="+", default=["SRT", "CUMULANT"])
    parser.add_argument("--patterns", nargs="+", default=["aa", "esopull", "pull"])
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    given = parser.parse_args()
    numba.set_num_threads(given.threads)
    lbmpy, clock = peer("lbmpy"), time.process_time if given.cpu_time else time.perf_counter
    for grid in given.grids:
        solid = city(*GRIDS[grid])
        updates = 2e7 * (1 if given.device == "cpu" else GPU_LONGER)
        steps = STEPS * max(round(updates / solid.size / STEPS), 1)
        work = solid.size * steps / 1e6
        run, held = ours(solid, given.device)
        jobs = {"Tocsin": (lambda run=run, steps=steps: run(steps), work)}
        jobs["memory"] = roofline(given.device)
        variants = list(itertools.product(given.methods, given.patterns)) if lbmpy else []
        print("{0} x {0} x {1}:".format(*GRIDS[grid]), f"{held / solid.size:.0f} bytes a cell")
        pairs = []
        for variant in variants:
            other = theirs(lbmpy, solid, given.threads, *variant)
            pairs.append(rates(jobs | {"lbmpy": (lambda f=other, n=steps: f(n), work)}, clock))
            print("  lbmpy, {} {}: {lbmpy:.0f}; Tocsin {Tocsin:.0f}".format(*variant, **pairs[-1]))
        best = max(pairs, key=lambda pair: pair["lbmpy"]) if pairs else rates(jobs, clock)
        share = best["Tocsin"] / best["memory"]
        print("  Tocsin {Tocsin:.0f}: {:.0%} of memory's {memory:.0f}".format(share, **best))
        if pairs:
            print(f"  {best['Tocsin'] / best['lbmpy']:.2f} times lbmpy's best", flush=True)
