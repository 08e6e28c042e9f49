"""A mean wind over a site, as tables and files."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tocsin.dispersion.response import Floats
from tocsin.dispersion.urban.flow import Flow
from tocsin.dispersion.urban.sampling import Points
from tocsin.readings.output import write_bytes
from tocsin.site.gas import GasSite

if TYPE_CHECKING:
    import xarray as xr

FORMAT, VERSION = "tocsin-flow", 1
STANDARD_NAMES = {"u": "eastward_wind", "v": "northward_wind", "w": "upward_air_velocity"}
PATH_POINTS = 64


@dataclass(frozen=True, eq=False)
class WindField:
    site: GasSite
    flow: Flow

    @property
    def notes(self) -> list[str]:
        """What the field leaves out."""
        return self.flow.mesh.notes(self.site.buildings)

    def at(self, xyz: Floats) -> Floats:
        """[point, (east, north, up)] in m/s. It is NaN in a building and outside the mesh."""
        west, south, east, north = (mesh := self.flow.mesh).bounds_m
        top = mesh.layers * mesh.layer_m
        known = ((xyz >= [west, south, 0]) & (xyz <= [east, north, top])).all(axis=1)
        known &= xyz[:, 2] >= self.site.buildings.roof_m(xyz[:, 0], xyz[:, 1])
        wind = np.full(xyz.shape, np.nan)
        wind[known] = self.flow.at(xyz[known])
        return wind

    def to_dataframe(self) -> pd.DataFrame:
        """The wind at each sensor. An open path has the mean over its part in the open."""
        sensors = pd.DataFrame() if self.site.sensors is None else self.site.sensors
        points = Points.along(sensors, lambda length: np.where(length > 0, PATH_POINTS, 1))
        wind = pd.DataFrame(self.at(points.xyz), columns=list(STANDARD_NAMES))
        table = wind.groupby(points.group).mean()
        table["speed_m_s"] = np.linalg.norm(table, axis=1)
        table.insert(0, "id", sensors.index.to_numpy())
        return table

    def to_xarray(self) -> "xr.Dataset":
        """At the cells' centres, by the CF conventions."""
        import xarray as xr

        mesh, inflow, frame = self.flow.mesh, self.flow.inflow, self.site.frame
        x, y, z = mesh.centres
        mapped = {"grid_mapping": "crs"} if frame else {}
        variables: dict[str, Any] = {
            name: (
                ("z", "y", "x"),
                np.where(mesh.solid, np.float32("nan"), part),
                {"standard_name": standard, "units": "m s-1", **mapped},
            )
            for (name, standard), part in zip(
                STANDARD_NAMES.items(), self.flow.centred(), strict=True
            )
        }
        roofs = {"long_name": "height of the solid cells", "units": "m", **mapped}
        variables["building_height"] = ("y", "x"), mesh.roofs * np.float32(mesh.layer_m), roofs
        coordinates: dict[str, Any] = {
            "x": ("x", x, {"standard_name": "projection_x_coordinate", "units": "m", "axis": "X"}),
            "y": ("y", y, {"standard_name": "projection_y_coordinate", "units": "m", "axis": "Y"}),
            "z": ("z", z, {"standard_name": "height", "units": "m", "axis": "Z", "positive": "up"}),
        }
        if frame:
            lon, lat = frame.to_lonlat(x, y[:, None])
            coordinates |= {
                "lon": (("y", "x"), lon, {"standard_name": "longitude", "units": "degrees_east"}),
                "lat": (("y", "x"), lat, {"standard_name": "latitude", "units": "degrees_north"}),
            }
            projection = {
                "grid_mapping_name": "azimuthal_equidistant",
                "longitude_of_projection_origin": frame.lon,
                "latitude_of_projection_origin": frame.lat,
                "false_easting": 0.0,
                "false_northing": 0.0,
                "semi_major_axis": 6378137.0,
                "inverse_flattening": 298.257223563,
            }
            variables["crs"] = (), np.int32(0), projection
        attributes = {
            "Conventions": "CF-1.8",
            "title": f"Mean wind at {self.site.name}",
            "source": "Tocsin",
            "format": FORMAT,
            "format_version": np.int32(VERSION),
            "wind_from_deg": float(inflow.from_deg),
            "wind_speed_m_s": float(inflow.speed_m_s),
            "wind_height_m": float(inflow.height_m),
            "roughness_m": float(inflow.roughness_m),
            "inverse_obukhov_per_m": float(inflow.inverse_obukhov),
        }
        return xr.Dataset(variables, coordinates, attributes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As NetCDF 4."""
        dataset = self.to_xarray()
        packed = {"zlib": True, "complevel": 1, "shuffle": True}
        encoding: dict[Any, Any] = {name: {"_FillValue": None} for name in dataset.coords}
        encoding |= dict.fromkeys(STANDARD_NAMES, packed)
        write_bytes(path, bytes(dataset.to_netcdf(engine="h5netcdf", encoding=encoding)))
