"""Shapefiles and GeoPackages, through GDAL.

GDAL picks a driver by a file's name and first bytes, and some drivers follow links. So it sees only
copies under plain names, which start as their format must.
"""

import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath

import numpy as np
import shapely

from tocsin.errors import InputError, install_command
from tocsin.readings.words import id_key, listing, quoted, suggestion
from tocsin.site.layer import Layer, check_count

SUFFIXES = (".shp", ".zip", ".gpkg")
MAX_BYTES = 2**30
_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_SIGNATURES = {".shp": b"\0\0\x27\x0a", ".gpkg": b"SQLite format 3\0"}


def side_files(path: Path) -> list[Path]:
    """The other files that make up a shapefile, or the journal of a GeoPackage that is open."""
    kind, stem = path.suffix.lower(), path.stem.lower()
    if kind not in _SIGNATURES or not path.is_file():
        return []
    names = [stem + end for end in (_PARTS[1:] if kind == ".shp" else [".gpkg-wal"])]
    return sorted(file for file in path.parent.iterdir() if file.name.lower() in names)


def from_gis(path: Path, wanted: str | None) -> Layer:
    """`wanted` names the layer, or the shapefile in a zip archive."""
    kind = ".gpkg" if path.suffix.lower() == ".gpkg" else ".shp"
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "layer" + kind)
        try:
            if path.suffix.lower() == ".zip":
                _unpack(path, wanted, copy)
            else:
                files = [path, *side_files(path)]
                _check_size(path, sum(file.stat().st_size for file in files))
                for file in files:
                    shutil.copyfile(file, copy.with_suffix(file.suffix.lower()))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
        with copy.open("rb") as stream:
            if not stream.read(16).startswith(_SIGNATURES[kind]):
                raise _damaged(path, copy)
        for end in _PARTS[1:3] if kind == ".shp" else ():
            if not copy.with_suffix(end).exists():
                raise InputError(f"{path} lacks its {end} file. Keep a shapefile's parts together.")
        if kind == ".shp" and not _whole(copy):
            raise _damaged(path, copy)
        return _read(path, copy, wanted if kind == ".gpkg" else None)


def _whole(shapefile: Path) -> bool:
    """GDAL drops outlines in silence from a file that is cut short or has fewer rows of fields."""
    with shapefile.open("rb") as outlines, shapefile.with_suffix(".dbf").open("rb") as fields:
        size = 2 * int.from_bytes(outlines.read(28)[24:], "big")
        rows = int.from_bytes(fields.read(8)[4:], "little")
    indexed = (shapefile.with_suffix(".shx").stat().st_size - 100) // 8
    return size <= shapefile.stat().st_size and rows == indexed


def _damaged(path: Path, copy: Path) -> InputError:
    kind = "GeoPackage" if copy.suffix == ".gpkg" else "shapefile"
    return InputError(f"{path} is not a {kind}, or is damaged. Export it again.")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds over {MAX_BYTES / 2**30:g} GB. Cut it to the site.")


def _chosen(path: Path, names: Collection[str], wanted: str | None) -> str:
    if not names:
        raise InputError(f"{path} holds no shapefile or layer of outlines.")
    if wanted is None and len(names) > 1:
        raise InputError(
            f'{path} holds the layers {listing(names)}. Name one by buildings_layer = "..." in the '
            "site file."
        )
    for name in names:
        if wanted is None or id_key(wanted) == id_key(name):
            return name
    raise InputError(f"{path} has no layer {quoted(wanted)}. {suggestion(str(wanted), names)}")


def _unpack(path: Path, wanted: str | None, copy: Path) -> None:
    try:
        _check_size(path, path.stat().st_size)
        with zipfile.ZipFile(path) as archive:
            members = {member.filename.lower(): member for member in archive.infolist()}
            stems = [
                name[:-4]
                for name in members
                if name.endswith(".shp") and not PurePosixPath(name).name.startswith("._")
            ]
            layers = {PurePosixPath(stem).name: stem for stem in stems}
            if len(layers) < len(stems):  # the same name in two folders
                layers = {stem: stem for stem in stems}
            stem = layers[_chosen(path, layers, wanted)]
            parts = {end: members[stem + end] for end in _PARTS if stem + end in members}
            _check_size(path, sum(member.file_size for member in parts.values()))
            for end, member in parts.items():
                with archive.open(member) as packed, copy.with_suffix(end).open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError):
        raise InputError(f"{path} is not a zip archive, or is damaged or locked.") from None


def _read(path: Path, copy: Path, wanted: str | None) -> Layer:
    try:
        import pyogrio
    except ImportError:
        raise InputError(
            f"To read {path}, save it as GeoJSON or run: {install_command('gis')}"
        ) from None

    try:
        with warnings.catch_warnings(action="ignore"):  # of ring order, heights and measures
            kinds = {name: kind for name, kind in pyogrio.list_layers(copy) if kind}
            areas = [n for n, kind in kinds.items() if not ("Point" in kind or "Line" in kind)]
            layer = _chosen(path, kinds if wanted or not areas else areas, wanted)
            check_count(path, pyogrio.read_info(copy, layer, force_feature_count=True)["features"])
            facts, _, outlines, columns = pyogrio.raw.read(
                copy, layer, force_2d=True, datetime_as_string=True
            )
            shapes = shapely.from_wkb(outlines, on_invalid="fix")
    except (UnicodeError, UnboundLocalError):  # pyogrio raises the latter for a .prj not in UTF-8
        raise InputError(
            f"{path}: its text is not in its stated encoding. Export it again."
        ) from None
    except RuntimeError:  # which pyogrio's errors are
        raise _damaged(path, copy) from None
    fields = dict(zip(facts["fields"], columns, strict=True))
    crs = None if "undefined" in str(facts["crs"]).lower() else facts["crs"]
    absent = np.array([outline is None for outline in outlines], bool)
    shapes[absent] = shapely.Polygon()
    notes = [f"Read the layer {quoted(layer)}, of {listing(kinds)}."] if len(kinds) > 1 else []
    read = Layer(str(path), shapes, list(fields), fields.__getitem__, crs, notes=notes)
    read.refuse(shapely.is_missing(shapes), "has no readable geometry. Save it as flat polygons.")
    return read
