"""Responses as CF NetCDF."""

import os
import re
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tocsin.dispersion.atlas import Atlas, Codes, decode
from tocsin.dispersion.exchange import checks
from tocsin.dispersion.response import Floats, Ints
from tocsin.errors import InputError
from tocsin.readings.output import replacing
from tocsin.readings.words import id_key, key, listing, quoted
from tocsin.site import GasSite

if TYPE_CHECKING:
    import xarray as xr

VERSION = 1
SUFFIXES = (".nc", ".nc4", ".netcdf", ".cdf", ".h5")
MAX_BYTES = 16 * 2**30
BLOCK_VALUES = 2**18
SAME_M = 0.1
_AXES = ("wind_from_deg", "place", "sensor")
_POSITION = ("x_m", "y_m", "z_m", "x2_m", "y2_m")
_QUANTITIES = {
    "gain": ("s m-3", "steady concentration at the sensor over the emission rate at the place"),
    "delay_s": ("s", "mean time of travel from the place to the sensor"),
    "spread_s": ("s", "standard deviation of the time of travel"),
}
# The spellings of each variable's unit, as keys.
_UNITS = {
    "gain": r"sm3",
    "delay_s|spread_s": r"s|sec|seconds?",
    "wind_from_deg": r"deg|degrees?(true)?|",
    "wind_speed_m_s": r"ms1?",
    ".*_m": r"m|met(er|re)s?",
}


def write_responses(atlas: Atlas, site: GasSite, path: str | os.PathLike[str]) -> None:
    """Write so that a reader sees the old file or the whole new one."""
    import h5netcdf
    import h5py

    with replacing(path) as partial:
        _frame(atlas, site).to_netcdf(partial, engine="h5netcdf")
        with h5netcdf.File(partial, "a") as file:
            _declare(file, atlas)
        with h5py.File(partial, "a") as file:
            _fill(file, atlas)


def _frame(atlas: Atlas, site: GasSite) -> "xr.Dataset":
    """All but the responses themselves."""
    import xarray as xr

    assert site.sensors is not None
    sensors = site.sensors.loc[list(atlas.sensors)].reindex(columns=list(_POSITION))
    meanings = ["east of the origin", "true north of the origin", "above the ground"]
    meanings += [f"{meaning}, of an open path's far end" for meaning in meanings[:2]]
    metres = [{"units": "m", "long_name": f"distance {meaning}"} for meaning in meanings]
    ids = np.array(atlas.sensors, object)
    variables: dict[str, Any] = {"sensor_id": ("sensor", ids, {"long_name": "id of the sensor"})}
    for name, values, about in zip(_POSITION, atlas.points.T, metres, strict=False):
        variables[name] = ("place", values, about, {"zlib": True})
    for name, about in zip(_POSITION, metres, strict=True):
        variables[f"sensor_{name}"] = ("sensor", sensors[name].to_numpy(float), about)
    if checks.directed(atlas):
        about = {"units": "degree", "standard_name": "wind_from_direction"}
        variables[_AXES[0]] = (_AXES[0], atlas.from_deg, about, {"_FillValue": None})
    if atlas.scales:
        variables["wind_speed_m_s"] = ((), 1.0, {"units": "m s-1", "standard_name": "wind_speed"})
        about = {"units": "m", "long_name": "height of the wind speed above the ground"}
        variables["wind_height_m"] = ((), site.wind_height_m, about)
    facts = {
        "Conventions": "CF-1.11",
        "title": f"Steady source-receptor responses: {site.name}",
        "source": "Tocsin",
        "format_version": np.int32(VERSION),
        "scales_with_wind_speed": np.int32(atlas.scales),
    }
    if site.frame:
        facts |= {"origin_lon": site.frame.lon, "origin_lat": site.frame.lat}
    return xr.Dataset(variables, attrs=facts)


def _blocks(places: int, sensors: int) -> Iterator[slice]:
    step = max(BLOCK_VALUES // sensors, 1)
    return (slice(start, min(start + step, places)) for start in range(0, places, step))


def _declare(file: Any, atlas: Atlas) -> None:
    _, places, sensors = atlas.codes.shape
    first = 0 if checks.directed(atlas) else 1
    chunks = (1, next(_blocks(places, sensors)).stop, sensors)[first:]
    for name, (unit, meaning) in _QUANTITIES.items():
        # No shuffle: codes leave few distinct values, which pack better whole.
        file.create_variable(
            name, _AXES[first:], "f4", chunks=chunks, compression="gzip", compression_opts=1
        ).attrs.update(units=unit, long_name=meaning, coordinates="x_m y_m z_m sensor_id")


def _fill(file: Any, atlas: Atlas) -> None:
    """Chunks are compressed here, on all threads. HDF5 would use one."""
    blocks, first = list(_blocks(*atlas.codes.shape[1:])), 0 if checks.directed(atlas) else 1
    halves = np.arange(2**16, dtype=np.uint32)
    gain, delay, spread = np.array(
        [decode(halves * np.uint32(2**16))[0], *decode(halves)[1:]], "f4"
    )

    def packed(codes: Codes) -> list[bytes]:
        codes = np.pad(codes, ((0, blocks[0].stop - len(codes)), (0, 0)))  # a chunk is whole
        low, gas = codes & 65535, codes > 0
        parts = gain[codes >> 16], delay[low] * gas, spread[low]
        return [zlib.compress(part.tobytes(), 1) for part in parts]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        chunks = pool.map(packed, (codes[block] for codes in atlas.codes for block in blocks))
        for (direction, k), parts in zip(
            np.ndindex(len(atlas.codes), len(blocks)), chunks, strict=True
        ):
            for name, part in zip(_QUANTITIES, parts, strict=True):
                file[name].id.write_direct_chunk((direction, blocks[k].start, 0)[first:], part)


def read_netcdf(path: Path, site: GasSite) -> tuple[Atlas, list[str]]:
    import xarray as xr

    try:
        with path.open("rb") as stream:
            classic = stream.read(3) == b"CDF"
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 2**30} GB, the limit.")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    options: dict[str, Any] = {"engine": "h5netcdf", "phony_dims": "sort"}
    try:
        with xr.open_dataset(
            path,
            cache=False,
            create_default_indexes=False,
            decode_times=False,
            decode_timedelta=False,
            **({"engine": "scipy"} if classic else options),
        ) as held:
            return _Reader(str(path), held, site).read()
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, AttributeError):
        pass  # raised below, so that no traceback keeps the file mapped
    raise InputError(f"{path} is not a NetCDF file of responses, or is damaged.")


class _Reader:
    def __init__(self, name: str, held: "xr.Dataset", site: GasSite) -> None:
        self.name, self.site, self.facts = name, site, held.attrs
        self.variables = {str(label): variable for label, variable in held.variables.items()}
        for short in ("delay", "spread"):
            if short in self.variables:
                self.variables.setdefault(f"{short}_s", self.variables.pop(short))

    def read(self) -> tuple[Atlas, list[str]]:
        assert self.site.sensors is not None
        if float(self.facts.get("format_version", VERSION)) > VERSION:
            raise InputError(f"{self.name} is from a later version of Tocsin. Upgrade to read it.")
        labels = self._first("x_m", "source_id", "source"), self._first("sensor_id", "sensor")
        axes, sizes = self._axes(*labels)
        self._check_names(axes)
        ids = self._ids(labels[1])
        sensors = checks.match(self.name, "sensor", ids, self.site.sensors)
        self._check_site(sensors)
        places, points, notes = self._places(labels[0])
        from_deg, speeds = self._wind(sizes[0])

        order = np.argsort(from_deg)
        codes = np.empty((sizes[0], sizes[1], len(sensors)), np.uint32)
        for slot, direction in enumerate(order):
            for block in _blocks(*sizes[1:]):
                cut = {axes[0]: direction, axes[1]: block}
                values = {name: self._slab(name, cut, axes, sensors) for name in _QUANTITIES}
                where = f" for wind_from_deg {from_deg[direction]:g}" * (sizes[0] > 1)
                refuse = self._refuser(values, where, block.start)
                gain, delay, spread = values.values()
                speed = 1.0 if speeds is None else speeds[direction]
                codes[slot, block] = checks.codes_of(gain, delay, spread, np.array(speed), refuse)
        if "delay_s" not in self.variables:
            notes.append("No delay_s, so gas arrives at once.")
        codes = np.ascontiguousarray(codes[:, places])
        atlas = Atlas(
            tuple(self.site.sensors.index), from_deg[order], points, codes, speeds is not None
        )
        return atlas, notes + checks.left_out("sensor", ids, sensors)

    def _first(self, *names: str) -> str:
        for name in names:
            if name in self.variables:
                return name
        wanted = " or ".join(map(quoted, names))
        raise InputError(
            f"{self.name} needs a variable {wanted}. It has {listing(self.variables)}."
        )

    def _axes(self, place: str, sensor: str) -> tuple[list[Any], list[int]]:
        """The dimensions of direction (None if there is none), place and sensor; their sizes."""
        gain, bearing = self.variables[self._first("gain")], self.variables.get(_AXES[0])
        axes: list[Any] = list(bearing.dims) if bearing is not None and bearing.ndim else [None]
        axes += [*self.variables[place].dims, *self.variables[sensor].dims]
        for name in _QUANTITIES.keys() & self.variables.keys():
            dims = self.variables[name].dims
            if len(set(axes)) != 3 or len(axes) != 3 or set(dims) != set(axes) - {None}:
                raise InputError(
                    f"{self.name}: {name} runs over {listing(map(str, dims))}. It needs one "
                    f"dimension each for {place}, {sensor} and, if there are several, {_AXES[0]}."
                )
        sizes = [gain.sizes.get(axis, 1) for axis in axes]
        checks.check_size(self.name, *sizes)
        return axes, sizes

    def _check_names(self, axes: list[Any]) -> None:
        """Refuse units other than ours, and what is meant as a known variable but is not one."""
        for name, variable in self.variables.items():
            unit = key(str(variable.attrs.get("units", "")))
            for names, spellings in _UNITS.items():
                if unit and re.fullmatch(names, name) and not re.fullmatch(spellings, unit):
                    stated = quoted(variable.attrs["units"])
                    raise InputError(
                        f"{self.name}: {name} is in {stated}. Use s/m3, s, m, degrees."
                    )
        known = {*_QUANTITIES, _AXES[0], "wind_speed_m_s", "wind_height_m", axes[0]}
        meant = [n for n in self.variables if re.search(checks.MEANT, key(n))]
        meant += [n for n in self.facts if re.match("windspeed", key(n))]
        if odd := [name for name in meant if name not in known]:
            raise checks.not_understood(self.name, odd)
        if "spread_s" in self.variables:
            self._first("delay_s")

    def _ids(self, name: str) -> list[str]:
        values = self.variables[name].values.tolist()
        return [(one.decode() if isinstance(one, bytes) else str(one)).strip() for one in values]

    def _numbers(self, name: str) -> Floats | None:
        """A variable, or else a global attribute."""
        variable = self.variables.get(name)
        if variable is not None and variable.ndim > 1:
            raise InputError(f"{self.name}: {name} must have at most one dimension.")
        values = self.facts.get(name) if variable is None else variable.values
        return None if values is None else np.atleast_1d(np.asarray(values, float))

    def _check_site(self, sensors: Ints) -> None:
        site, lon, lat = self.site, self._numbers("origin_lon"), self._numbers("origin_lat")
        assert site.sensors is not None
        if lon is not None and lat is not None and "x_m" in self.variables:
            if site.frame is None:
                same = "sensor_x_m" in self.variables  # and checked below
            else:
                same = bool(np.hypot(*site.frame.to_xy(lon[0], lat[0])) <= SAME_M)
            if not same:
                raise InputError(
                    f"{self.name} counts from another origin than the site. If they are of one "
                    f"place, set origin = {{ lon = {lon[0]:.8f}, lat = {lat[0]:.8f} }} in the site "
                    "file."
                )
        moved = np.zeros(len(sensors), bool)
        for name in _POSITION:
            if (then := self._numbers(f"sensor_{name}")) is not None:
                now = site.sensors[name].to_numpy(float)
                moved |= ~np.isclose(then[sensors], now, rtol=0, atol=SAME_M, equal_nan=True)
        if moved.any():
            raise InputError(
                f"{self.name}: the sensor {listing(site.sensors.index[moved])} has moved since "
                "these responses were made. Make them again."
            )

    def _places(self, label: str) -> tuple[Ints | slice, Floats, list[str]]:
        """Which of the file's places are used, their positions, and notes."""
        if label != "x_m":
            ids = self._ids(label)
            found = checks.match(self.name, "source", ids, self.site.sources)
            return found, checks.listed_points(self.site), checks.left_out("source", ids, found)
        columns = [self.variables[self._first(name)] for name in _POSITION[:3]]
        points = np.column_stack(np.broadcast_arrays(*(one.values for one in columns)))
        if not (np.isfinite(points).all() and (points[:, 2] >= 0).all()):
            raise InputError(f"{self.name}: a place has no position, or lies below the ground.")
        west, south, east, north = self.site.area_m or (0, 0, 0, 0)
        if np.hypot(*(points[:, :2] - [(west + east) / 2, (south + north) / 2]).T).max() > 2e5:
            raise InputError(f"{self.name}: x_m, y_m lie far from the site. Use site metres.")
        return slice(None), points.astype(float), []

    def _wind(self, count: int) -> tuple[Floats, Floats | None]:
        """Each direction, and the speed of its wind if the responses scale."""
        from_deg, speeds = self._numbers(_AXES[0]), self._numbers("wind_speed_m_s")
        values = {
            _AXES[0]: np.zeros(1) if from_deg is None else from_deg,
            "wind_speed_m_s": np.broadcast_to(1.0 if speeds is None else speeds, count),
        }
        checks.check_wind(values[_AXES[0]], values["wind_speed_m_s"], self._refuser(values))
        if len(np.unique(from_deg := values[_AXES[0]] % 360)) < count:
            raise InputError(f"{self.name} has a wind direction twice. 0 and 360 are the same.")
        flag = id_key(str(self.facts.get("scales_with_wind_speed", speeds is not None)))
        if flag in ("0", "0.0", "false", "no"):
            return from_deg, None
        if speeds is None:
            raise InputError(f"{self.name} scales with the wind's speed, so needs wind_speed_m_s.")
        height, own = self._numbers("wind_height_m"), self.site.wind_height_m
        if height is not None and self.site.settings.wind and not np.allclose(height, own, 0.01):
            raise InputError(
                f"{self.name} is for a wind speed measured at {height[0]:g} m, but the site's is "
                f"at {own:g} m. Make the responses for that height."
            )
        return from_deg, values["wind_speed_m_s"]

    def _slab(self, name: str, cut: dict[Any, Any], axes: list[Any], sensors: Ints) -> Floats:
        """[place, sensor] of one direction, or zeros for an absent variable."""
        if name not in self.variables:
            return np.zeros((1, 1))
        part = self.variables[name].isel(cut, missing_dims="ignore").load()
        with np.errstate(invalid="ignore"):
            return np.asarray(part.transpose(*axes[1:]).values[:, sensors], float)

    def _refuser(self, values: dict[str, Floats], where: str = "", first: int = 0) -> checks.Refuse:
        def refuse(bad: NDArray[np.bool_], name: str, problem: str) -> None:
            if bad.any():
                assert self.site.sensors is not None
                at, pair = np.unravel_index(bad.argmax(), bad.shape), ""
                if len(at) == 2:
                    sensor = quoted(self.site.sensors.index[int(at[1])])
                    pair = f" from place {first + at[0]} to {sensor}"
                raise InputError(f"{self.name}: {name} {values[name][at]:g}{pair}{where} {problem}")

        return refuse
