"""Writing a made-up site, without harm to a user's own."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from tocsin.errors import InputError
from tocsin.readings.output import write_table, write_text

MARK = "# Made-up data, written by `tocsin demo`.\n"


def write_site(folder: Path, keys: str, tables: Mapping[str, pd.DataFrame]) -> Path:
    """Returns the site file's path."""
    path = folder / "site.toml"
    ours = path.is_file() and path.read_bytes().startswith(MARK.encode())
    if not ours and any(folder.glob("*.*")):
        raise InputError(f"{folder} holds other files. Choose another folder with --out.")
    write_text(path, MARK + keys)
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    return path
