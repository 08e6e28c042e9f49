"""What every page is made of: a template, data for its maps and charts, and its scripts."""

import base64
import hashlib
from dataclasses import asdict, is_dataclass
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from tocsin.report import prose

_STYLES = ("vendor/leaflet.css", "vendor/uPlot.min.css", "page.css")
_SCRIPTS = ("vendor/leaflet.js", "vendor/uPlot.iife.min.js", "kit.js")
_LICENCES = ("vendor/leaflet.LICENSE", "vendor/uPlot.LICENSE")


def render(template: str, script: str | None, data: dict[str, Any], **facts: Any) -> str:
    """A page that may run only its own scripts, named with spaces between, and load nothing."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    code = _static(*_SCRIPTS, *script.split()) if script else ""
    return pages.get_template(template).render(
        style=_static(*_STYLES) if script else _static("page.css"),
        script=code,
        script_hash=base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(),
        licences=_static(*_LICENCES),
        data=plain(data),
        prose=prose,
        **facts,
    )


def _static(*names: str) -> str:
    folder = files(__package__) / "static"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def plain(value: Any) -> Any:
    """As JSON can hold it: four significant digits in arrays, and null for what is not finite."""
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, pd.Timestamp):
        return value.timestamp()
    if isinstance(value, np.ndarray):
        value = value.astype(float)
        with np.errstate(all="ignore"):
            scale = 10 ** (3 - np.floor(np.log10(np.abs(value).clip(1e-18)))).clip(0)
            rounded = np.rint(value * scale) / scale
        return np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()
    return None if isinstance(value, float) and not np.isfinite(value) else value


def series(step_s: float, **tables: pd.DataFrame | None) -> dict[str, Any]:
    """Tables with the same times and columns, for charts. Lines break where times are missing."""
    given = {name: table for name, table in tables.items() if table is not None}
    first = next(iter(given.values()))
    times, step = pd.DatetimeIndex(first.index), pd.Timedelta(seconds=step_s)
    times = times.union(times[:-1][times[1:] - times[:-1] > 1.5 * step] + step)
    return {
        "times": (times.as_unit("ms").astype("int64") / 1000).tolist(),
        "names": list(first.columns),
        **{name: table.reindex(times).to_numpy().T for name, table in given.items()},
    }
