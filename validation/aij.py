"""Mean wind against wind tunnels: cases A, B and C of the Architectural Institute of Japan
(Ishihara and Hibi, Tominaga, Nonomura), and US EPA's array of cubes (Lawson, Brown and others).
"""

import numpy as np
import pandas as pd
import shapely
from common import DATA
from scipy.optimize import minimize_scalar

import tocsin
from tocsin.dispersion.urban.flow import Inflow
from tocsin.dispersion.urban.mesh import Mesh
from tocsin.dispersion.urban.wind import solve_wind
from tocsin.dispersion.wind_field import WindField

BLOCKS = {"A": (0.08, 0.08, 0.16), "B": (0.05, 0.20, 0.20)}  # along the wind, across it, up
CUBE_M = 0.2  # of case C


def hit_rate(observed, predicted, roof_speed):
    """Within 25%, or within 0.05 of the speed at roof height (VDI 3783-9). No value is a miss."""
    allowed = np.maximum(0.25 * np.abs(observed), 0.05 * roof_speed)
    return float(np.mean(np.abs(np.asarray(predicted) - observed) <= allowed))


def inflow_of(path, height_m, from_deg=270.0):
    """The measured speed at roof height, and the roughness that fits best below it."""
    z, measured = pd.read_csv(path).to_numpy()[:, :2].T
    speed, used = float(np.interp(height_m, z, measured)), (z > 0) & (z <= height_m)

    def inflow(log_roughness):
        return Inflow(from_deg, speed, height_m, height_m * float(np.exp(log_roughness)))

    fit = minimize_scalar(
        lambda x: np.linalg.norm(inflow(x).speed(z[used]) - measured[used]), bounds=(-12, -2)
    )
    return inflow(fit.x)


def wind_at(points, boxes, inflow, solve=solve_wind, **settings):
    """`boxes` are rows of west, south, east, north and height."""
    boxes = np.asarray(boxes)
    xy = np.vstack([points[["x_m", "y_m"]], boxes[:, :4].reshape(-1, 2)])
    site = tocsin.Site.build(
        buildings=pd.DataFrame(
            {"wkt": shapely.to_wkt(shapely.box(*boxes[:, :4].T)), "height_m": boxes[:, 4]}
        ),
        sensors=points[["x_m", "y_m", "z_m"]].assign(id=[f"p{k}" for k in range(len(points))]),
        area_m=[*xy.min(axis=0), *xy.max(axis=0)],
        roughness_m=inflow.roughness_m,
        **settings,
    )
    flow = solve(site.buildings, Mesh.for_site(site), inflow)
    return WindField(site, flow).to_dataframe().set_index(points.index)


def scores(case, solve=solve_wind, data=DATA, **settings):
    """Of "A", "B", "C" or "cubes", for any `solve(buildings, mesh, inflow)` that gives a Flow.

    `settings` are further keys of the site, such as `cell_m`.
    """
    if case == "cubes":
        return _cubes(data / "cube-array", solve, settings)
    points = pd.read_csv(data / "aij" / f"{case}_points.csv")
    profile = data / "aij" / f"{case}_inflow.csv"
    if case == "C":
        return _block_of_nine(points, profile, solve, settings)
    length, width, height = BLOCKS[case]
    inflow = inflow_of(profile, height)
    box = -length / 2, -width / 2, length / 2, width / 2, height
    wind = wind_at(points, [box], inflow, solve, **settings)
    return {f"hit_{c}": hit_rate(points[c], wind[c], inflow.speed_m_s) for c in "uvw"}


def nine_blocks(centre):
    """Case C as rows of west, south, east, north and height. The centre's is so many cubes."""
    centres = 2 * CUBE_M * (np.indices((3, 3)).reshape(2, -1).T - 1)
    heights = CUBE_M * np.where(centres.any(axis=1), 1, centre)
    return np.column_stack([centres - CUBE_M / 2, centres + CUBE_M / 2, heights])[heights > 0]


def _block_of_nine(points, profile, solve, settings):
    speed = pd.Series(np.nan, points.index)
    for (angle, centre), run in points.groupby(["wind_angle_deg", "centre_block"]):
        boxes = nine_blocks(int(centre[0]))
        # The file does not say which way the wind turns. At 45 degrees the measurements are
        # symmetric about the line y = -x, so it turns clockwise.
        inflow = inflow_of(profile, CUBE_M, 270 + angle)
        speed[run.index] = wind_at(run, boxes, inflow, solve, **settings)["speed_m_s"]
    return {
        "hit_speed": hit_rate(points["speed_m_s"], speed, inflow.speed_m_s),
        "correlation": speed.corr(points["speed_m_s"]),
        "mean_ratio": speed.mean() / points["speed_m_s"].mean(),
    }


def _cubes(folder, solve, settings):
    points = pd.read_csv(folder / "velocity.csv")
    boxes = pd.read_csv(folder / "buildings.csv")[["x0_m", "y0_m", "x1_m", "y1_m", "height_m"]]
    inflow = inflow_of(folder / "inflow.csv", boxes["height_m"].max())
    places = points[["x_m", "y_m", "z_m"]].drop_duplicates()
    points = points.merge(places.join(wind_at(places, boxes, inflow, solve, **settings)))
    return {
        f"hit_{c}": hit_rate(part["mean_m_s"], part[c], inflow.speed_m_s)
        for c, part in points.groupby("component")
    }


if __name__ == "__main__":
    for case in ("A", "B", "C", "cubes"):
        print(case, *(f"{name} {value:.2f}" for name, value in scores(case).items()), sep="  ")
