"""The database as the tables that `detect` reads and writes. It may be in use meanwhile."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from tocsin.errors import InputError
from tocsin.readings.output import replacing, write_table
from tocsin.readings.tables import Dialect
from tocsin.readings.times import as_index
from tocsin.readings.units import SPEEDS
from tocsin.release.events import COLUMNS
from tocsin.site import Site
from tocsin.watch.ledger import event_rows
from tocsin.watch.rain import warning_rows
from tocsin.watch.store import FOREVER, NEVER, Store

FILES = {
    "release": ("readings.csv", "wind.csv", "events.csv"),
    "rain": ("readings.csv", "warnings.csv"),
}
WARNING_COLUMNS = ["time", "zone", "probability", "level", "issued_at", "drivers", "model_level"]


def export(site: Site, database: Path, folder: Path) -> None:
    """Readings and wind have the stamps, unit and spelling that the site file states."""
    if not database.is_file():
        raise InputError(f"There is no {database}. Give the --out that tocsin watch ran with.")
    settings = site.settings
    with closing(Store(database)) as store:
        _write(_readings(store), folder / "readings.csv", settings.dialect(settings.readings))
        if settings.hazard == "rain":
            rows = json.loads(warning_rows(store, NEVER, FOREVER, most=-1))
            write_table(pd.DataFrame(rows, columns=WARNING_COLUMNS), folder / "warnings.csv")
            return
        wind = getattr(settings, "wind", None)
        _write(_wind(store, wind and wind.unit), folder / "wind.csv", settings.dialect(wind))
        events = pd.DataFrame(event_rows(store, NEVER, FOREVER), columns=[*COLUMNS, "open"])
        write_table(events, folder / "events.csv")


def _readings(store: Store) -> Iterator[pd.DataFrame]:
    for times, sensors, values in store.batches(NEVER):
        names = np.array(store.query("SELECT name FROM sensors ORDER BY number"), object).ravel()
        yield pd.DataFrame({"sensor": names[sensors], "value": values}, as_index(times))


def _wind(store: Store, unit: str | None) -> Iterator[pd.DataFrame]:
    since = NEVER
    while since < FOREVER:
        sql = "SELECT time FROM wind WHERE time >= ? ORDER BY time LIMIT 1 OFFSET 100000"
        until = store.one(sql, since) or FOREVER
        wind = store.wind(since, until)
        if unit not in (None, "m/s"):
            wind.insert(0, f"wind_speed ({unit})", wind.pop("wind_speed_m_s") / SPEEDS[unit])
        yield wind
        since = until


def _write(parts: Iterable[pd.DataFrame], path: Path, dialect: Dialect) -> None:
    """One table from its parts, of which only one is in memory at a time."""
    with tempfile.TemporaryDirectory() as folder:
        pieces: list[Path] = []
        for part in parts:
            for name in part.select_dtypes(float) if dialect.decimal == "," else ():
                part[name] = part[name].astype("str").str.replace(".", ",")
            pieces.append(Path(folder) / f"{len(pieces)}.csv")
            write_table(part, pieces[-1])
        encoding = dialect.encoding.removesuffix("-sig")
        with replacing(path) as partial, partial.open("w", encoding=encoding) as whole:
            for number, piece in enumerate(pieces):
                text = piece.read_text(encoding="utf-8")
                whole.write(text.partition("\n")[2] if number else text)
