"""A picture of a wind field."""

import io

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from tocsin.dispersion.response import Floats
from tocsin.dispersion.urban.layout import edges_of
from tocsin.dispersion.wind_field import WindField

PEDESTRIAN_M = 2.0
SOLID, INK, SENSOR = "#b4b4b4", "#202020", "#d62728"
WIDTH_INCHES = 9.0


def picture(field: WindField) -> bytes:
    """A PNG: the plan near the ground with north up, and an upright section along the wind."""
    mesh, inflow, buildings = field.flow.mesh, field.flow.inflow, field.site.buildings
    west, south, east, north = mesh.bounds_m
    x, y, z = mesh.centres
    top = mesh.layers * mesh.layer_m
    # In a scale model, a pedestrian is a share of the buildings' height.
    walking = min(PEDESTRIAN_M, (np.median(buildings.heights_m) if len(buildings) else top) / 5)
    level = int(np.abs(z - walking).argmin())
    wind = np.where(mesh.solid, np.float32("nan"), np.stack(field.flow.centred()))

    along, line = _section_line(field)
    rows = ((line - [west, south]) / mesh.cell_m).astype(int).clip(0, [len(x) - 1, len(y) - 1])
    section, plan = wind[:, :, rows[:, 1], rows[:, 0]], wind[:, level]
    speeds = np.linalg.norm(plan, axis=0), np.linalg.norm(section, axis=0)
    colours = ScalarMappable(
        Normalize(0, max(np.nanmax(s, initial=1e-9) for s in speeds)), "YlGnBu"
    )

    shapes = (
        min((north - south) / (east - west), 1.3),
        float(np.clip(top / np.ptp(along), 0.2, 0.6)),
    )
    size = WIDTH_INCHES, 0.8 * WIDTH_INCHES * sum(shapes) + 1.6
    figure = Figure(size, dpi=130, layout="constrained")
    above, beside = figure.subplots(2, height_ratios=shapes)
    _draw(above, x, y, plan[0], plan[1], speeds[0], colours)
    above.add_collection(LineCollection(list(edges_of(buildings.footprints)[0]), color=INK, lw=0.5))
    above.plot(*line[[0, -1]].T, color=SENSOR, ls="--", lw=0.8, label="section")
    _sensors(above, field)
    above.legend(loc="upper right")
    above.set(xlim=(west, east), ylim=(south, north), xlabel="east (m)", ylabel="north (m)")
    above.set(title=f"{z[level]:.3g} m above the ground", aspect="equal")

    downwind = section[0] * inflow.heading[0] + section[1] * inflow.heading[1]
    _draw(beside, along, z, downwind, section[2], speeds[1], colours)
    beside.set(title="Section, with the wind from the left", ylim=(0, top))
    beside.set(xlabel="distance down the wind (m)", ylabel="height (m)")
    figure.colorbar(colours, ax=[above, beside], label="mean speed (m/s)", shrink=0.6)
    figure.suptitle(
        f"{field.site.name}: wind from {inflow.from_deg:g}°, "
        f"{inflow.speed_m_s:g} m/s at {inflow.height_m:g} m",
        parse_math=False,
    )
    # savefig would draw it twice.
    FigureCanvasAgg(figure).print_png(stream := io.BytesIO())  # type: ignore[no-untyped-call]
    return stream.getvalue()


def _section_line(field: WindField) -> tuple[Floats, Floats]:
    """Distances and positions across the mesh, down the wind through the tallest building."""
    mesh, heading = field.flow.mesh, np.array(field.flow.inflow.heading)
    tallest = np.argwhere(mesh.roofs == mesh.roofs.max())[:, ::-1]
    column = tallest[np.linalg.norm(tallest - tallest.mean(axis=0), axis=1).argmin()]
    through = mesh.bounds_m[:2] + (column + 0.5) * mesh.cell_m
    reach = sum(mesh.roofs.shape) * mesh.cell_m * heading
    cut = shapely.LineString([through - reach, through + reach]) & shapely.box(*mesh.bounds_m)
    start = min(shapely.get_coordinates(cut), key=lambda end: float(end @ heading))
    along = np.linspace(0, cut.length, int(cut.length / mesh.cell_m) + 2)
    return along, start + along[:, None] * heading


def _draw(
    axes: Axes, x: Floats, y: Floats, u: Floats, v: Floats, speed: Floats, colours: ScalarMappable
) -> None:
    solid = np.where(np.isnan(speed), 1.0, np.nan)
    axes.pcolormesh(x, y, solid, cmap=ListedColormap([SOLID]))
    axes.pcolormesh(x, y, speed, vmin=0, vmax=colours.get_clim()[1], cmap=colours.cmap)
    density = 2.0, float(np.clip(2 * np.ptp(y) / np.ptp(x), 0.8, 2.6))
    axes.streamplot(x, y, u, v, density, color=INK, linewidth=0.4, arrowsize=0.6)


def _sensors(axes: Axes, field: WindField) -> None:
    if (sensors := field.site.sensors) is None:
        return
    ends = sensors.reindex(columns=["x_m", "y_m", "x2_m", "y2_m"]).to_numpy(float)
    axes.plot(ends[:, ::2].T, ends[:, 1::2].T, color=SENSOR, lw=1)
    axes.scatter(
        ends[:, 0], ends[:, 1], 24, SENSOR, marker="^", edgecolors="white", zorder=4, label="sensor"
    )
    if len(sensors) <= 30:
        for name, (x, y) in zip(sensors.index, ends[:, :2], strict=True):
            axes.annotate(
                name, (x, y), (4, 4), textcoords="offset points", size=7, parse_math=False
            )
