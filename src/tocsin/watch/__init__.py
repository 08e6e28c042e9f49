"""Running live: readings in, a store, alerts out, and the operator's page.

This module is light, so that `tocsin` can import `watch` under the package's own name.
"""

import os
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tocsin.rain.model import RainModel
    from tocsin.site import Site
    from tocsin.watch.service import Service

PORT = 8750
DEMO_SPEED = 600
DEMO_KEYS = {"levels": {"Notice": 5, "Keep out": 50}, "limits": [{"rate_kg_h": 1, "hours": 24}]}


def watch(
    site: "Site",
    out: str | os.PathLike[str] = "out",
    *,
    host: str = "127.0.0.1",
    port: int = PORT,
    model: "RainModel | str | os.PathLike[str] | None" = None,
    replay: float | None = None,
    since: str | date | None = None,
    send: bool = False,
    dispersion: str | None = None,
    seed: int = 0,
) -> "Service":
    """Start watching a site in the background. `wait` on the result, `close` it, or use `with`.

    `replay` plays the site's own files from `since`, that many times faster than life. Its alerts
    reach webhooks and e-mail only with `send`. Port 0 takes any that is free.
    """
    from tocsin.watch.service import Options, Service

    return Service(
        site, Path(out), Options(host, port, model, replay, since, send, dispersion, seed)
    )


def demo_live(site_file: Path, out: Path, port: int = PORT) -> None:
    """Replay the example gas site from its start, until interrupted."""
    from tocsin.site import Site
    from tocsin.watch.store import forget_replay

    site = Site.load(site_file, watch=DEMO_KEYS)
    forget_replay(out)
    with watch(site, out, port=port, replay=DEMO_SPEED) as service:
        print(f"Open {service.url} to see the replay. Ctrl-C stops it.", flush=True)
        service.wait()
