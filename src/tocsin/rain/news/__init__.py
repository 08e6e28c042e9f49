"""A record of emergencies from news items. The other modules need the extra `news`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import pandas as pd

from tocsin.errors import InputError, install_command
from tocsin.readings.tables import Source
from tocsin.site.rain import RainSite
from tocsin.site.site import Site


@dataclass(frozen=True, eq=False)
class News:
    emergencies: pd.DataFrame  # a row per event, place and kind
    review: pd.DataFrame  # the doubtful items, each with the reason
    items: pd.DataFrame  # every item, and what became of it
    notes: tuple[str, ...]


def news(
    site: Site,
    sources: Source | Iterable[Source],
    *,
    since: str | date | None = None,
    until: str | date | None = None,
    progress: bool = False,
) -> News:
    """Find the emergencies that news items report in the site's region.

    A source is a feed, page or table (a file, URL or DataFrame), a folder, or "gdelt".
    """
    if not isinstance(site, RainSite):
        raise InputError('News is for a site with hazard = "rain".')
    try:
        from tocsin.rain.news.collect import collect
    except ModuleNotFoundError as error:
        raise InputError(
            f"Reading news needs {error.name}. Install it with: {install_command('news')}"
        ) from None
    listed = [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else list(sources)
    return News(*collect(site, listed, since, until, progress))
