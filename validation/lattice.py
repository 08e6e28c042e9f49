"""The lattice against wind tunnels at several cell sizes, and its stability in the paper's city.

    python validation/lattice.py A B cubes               # with the default cells
    python validation/lattice.py A --cells 8 16 24       # so many to the building's height
    python validation/lattice.py city --from 270 247 225

A, B and C are the Architectural Institute of Japan's (Ishihara and Hibi, Tominaga, Nonomura). The
cubes are US EPA's (Lawson, Perry, Thompson, Brown and others, 2000).
"""

import argparse
import time
from dataclasses import astuple, dataclass

import aij
import cube_array
import numpy as np
import pandas as pd
import shapely
from common import DATA

import tocsin
from tocsin.dispersion.lattice import mesh_for, simulate
from tocsin.dispersion.lattice.tunnel import Tunnel
from tocsin.dispersion.urban.flow import Inflow
from tocsin.scores.dispersion import fac2, fractional_bias, nmse
from tocsin.site.city import HEIGHTS_M, intersections, paper_city

XYZ = cube_array.XYZ
FLOW_THROUGHS = 20


@dataclass(frozen=True)
class Measured(Inflow):
    """A tunnel's own profile, which is not logarithmic."""

    heights_m: tuple[float, ...] = ()
    speeds_m_s: tuple[float, ...] = ()

    def speed(self, z_m):
        return np.interp(z_m, self.heights_m, self.speeds_m_s)


def site_of(footprints, heights_m, points, **settings):
    return tocsin.Site.build(
        buildings=pd.DataFrame({"wkt": shapely.to_wkt(footprints), "height_m": heights_m}),
        sensors=points[XYZ].rename_axis("id").reset_index(),
        **settings,
    )


def block(case, cells, measured=False, **options):
    """The measured points with the model's wind, the result, and the hit rates."""
    length, width, height = aij.BLOCKS[case]
    points = pd.read_csv(DATA / "aij" / f"{case}_points.csv")
    inflow = aij.inflow_of(profile := DATA / "aij" / f"{case}_inflow.csv", height)
    if measured:
        inflow = Measured(*astuple(inflow), *map(tuple, pd.read_csv(profile).to_numpy().T))
    footprint = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
    settings = {"roughness_m": inflow.roughness_m, "cell_m": cells and height / cells}
    reach = points[["x_m", "y_m"]].abs().max()
    area = [points.x_m.min(), -reach.y_m, reach.x_m, reach.y_m]
    site = site_of([footprint], [height], points, area_m=area, **settings)
    result = simulate(site.buildings, mesh_for(site), inflow, **options)
    points[["model_u", "model_v", "model_w"]] = result.flow.at(points[XYZ].to_numpy())
    hits = {
        f"hit {c}": aij.hit_rate(points[c], points[f"model_{c}"], inflow.speed_m_s) for c in "uvw"
    }
    return points, result, hits


def cubes(cells, **options):
    """The lattice's own gas, at the points above the noise."""
    folder = DATA / "cube-array"
    height = cube_array.table(folder, "buildings").height_m.max()
    site = cube_array.tunnel(folder, cell_m=cells and height / cells)
    speed = aij.inflow_of(folder / "inflow.csv", height / cube_array.SCALE).speed_m_s
    inflow = Inflow(270.0, speed, height, site.roughness_m)
    sources = site.sources[XYZ].to_numpy()
    result = simulate(site.buildings, mesh_for(site), inflow, sources=sources, **options)
    points = cube_array.table(folder, "concentration").query(f"chi >= {cube_array.NOISE}")
    unit = cube_array.REFERENCE_M_S * height**2
    points["model"] = unit * result.concentration(points[XYZ].to_numpy())[0]
    pair = points.chi, points.model
    return points, result, {"FAC2": fac2(*pair), "FB": fractional_bias(*pair), "NMSE": nmse(*pair)}


def nine(cells, angle_deg, **options):
    """Case C with nine equal cubes. Its thermistors read the mean speed, so eddies count in it."""
    points = pd.read_csv(DATA / "aij" / "C_points.csv")
    points = points[(points.wind_angle_deg == angle_deg) & (points.centre_block == "1D")]
    boxes = aij.nine_blocks(1)
    inflow = aij.inflow_of(DATA / "aij" / "C_inflow.csv", aij.CUBE_M, 270 + angle_deg)
    settings = {"roughness_m": inflow.roughness_m, "cell_m": cells and aij.CUBE_M / cells}
    area = [*boxes[:, :2].min(axis=0), *boxes[:, 2:4].max(axis=0)]
    site = site_of(shapely.box(*boxes[:, :4].T), boxes[:, 4], points, area_m=area, **settings)
    result = simulate(site.buildings, mesh_for(site), inflow, **options)
    xyz, eddies = points[XYZ].to_numpy(), result.turbulence
    near, weights = result.flow.mesh.stencil(xyz)
    variance = ((2 * eddies.horizontal + eddies.vertical).flat[near] * weights).sum(axis=1)
    points = points.assign(model=np.sqrt((result.flow.at(xyz) ** 2).sum(axis=1) + variance))
    hits = aij.hit_rate(points.speed_m_s, points.model, inflow.speed_m_s)
    return points, result, {"hit speed": hits, "correlation": points.model.corr(points.speed_m_s)}


def city(cells, from_deg, **options):
    """A run that goes unstable raises an error."""
    blocks, crossings = paper_city(), intersections()
    cell_m = cells and float(np.mean(HEIGHTS_M)) / cells
    site = site_of(blocks.footprints, blocks.heights_m, crossings, cell_m=cell_m)
    mesh, inflow = mesh_for(site), Inflow(from_deg, 1.0)
    once_s = Tunnel.around(blocks, mesh, inflow).flow_through_s
    lengths = {"spin_up_s": 2 * once_s, "average_s": (FLOW_THROUGHS - 2) * once_s}
    result = simulate(blocks, mesh, inflow, **lengths, **options)
    speeds = np.linalg.norm(result.flow.at(crossings[XYZ].to_numpy()), axis=1)
    return crossings, result, {f"stable from {from_deg:g}, speed at crossings": speeds.mean()}


def report(case, run, *arguments, **options):
    start = time.perf_counter()
    _, result, scores = run(*arguments, **options)
    tunnel, minutes = result.tunnel, (time.perf_counter() - start) / 60
    print(
        f"{case}: {tunnel.height_m / tunnel.site.cell_m:.3g} cells to the height,"
        f" {np.prod(tunnel.shape) / 1e6:.2f} million in all, {minutes:.1f} min",
        *(f"{name} {value:.2f}" for name, value in scores.items()),
        sep="; ",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="+", choices=["A", "B", "C", "cubes", "city"])
    parser.add_argument("--cells", nargs="+", type=float, default=[None])
    parser.add_argument("--from", nargs="+", type=float, default=[270, 247, 225, 10], dest="winds")
    parser.add_argument("--measured", action="store_true", help="A and B: the tunnel's profile")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    options = {"seed": given.seed, "device": given.device, "progress": True}
    for case in given.cases:
        for cells in given.cells:
            if case == "city":
                for from_deg in given.winds:
                    report(case, city, cells, from_deg, **options)
            elif case == "C":
                for angle_deg in (0, 22.5, 45):
                    report(f"C at {angle_deg} degrees", nine, cells, angle_deg, **options)
            elif case == "cubes":
                report(case, cubes, cells, **options)
            else:
                report(case, block, case, cells, given.measured, **options)
