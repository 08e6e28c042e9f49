"""The parts put together, each in a thread, until `close`."""

import logging
import math
import socket
import sys
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Self

import uvicorn

from tocsin.errors import InputError
from tocsin.rain.model import RainModel
from tocsin.readings.times import parse_time
from tocsin.site import GasSite, RainSite, Site
from tocsin.site.settings import GasWatch, RainWatch
from tocsin.watch.alerts import Alerts
from tocsin.watch.channels import channels_of
from tocsin.watch.follow import Follower
from tocsin.watch.gas import GasJudge
from tocsin.watch.guard import Guard
from tocsin.watch.health import Health
from tocsin.watch.intake import Intake
from tocsin.watch.judge import Job, Judge
from tocsin.watch.kinds import MISTAKEN
from tocsin.watch.mqtt import Subscriber
from tocsin.watch.outbox import Courier
from tocsin.watch.rain import RainJudge, calendar_for
from tocsin.watch.replay import Replay
from tocsin.watch.retention import prune
from tocsin.watch.status import Status
from tocsin.watch.store import Store, Unwritable, claim, database_in
from tocsin.watch.web import application

LONGEST_RETRY_S = 10.0
SAVE_S, PRUNE_S = 10.0, 600.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    host: str
    port: int
    model: RainModel | str | PathLike[str] | None
    replay: float | None
    since: str | date | None
    send: bool
    dispersion: str | None
    seed: int


class Service:
    """Nothing is lost if the process ends without `close`."""

    def __init__(self, site: Site, folder: Path, options: Options) -> None:
        _check(site, options)
        usual = GasWatch() if isinstance(site, GasSite) else RainWatch()
        self._site, self._options, self._settings = site, options, site.settings.watch or usual
        self._stopping, self._faults = threading.Event(), dict[str, str | None]()
        self._save_at = self._prune_at = 0.0
        with ExitStack() as stack:
            self._start(stack, database_in(folder, options.replay is not None))
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self) -> None:
        """Until `close`, or an interrupt."""
        while not self._stopping.wait(0.5):
            pass

    def close(self) -> None:
        self._stopping.set()
        self._stack.close()

    def _start(self, stack: ExitStack, path: Path) -> None:
        site, settings, options = self._site, self._settings, self._options
        live = options.replay is None
        guard = Guard(options.host, settings.max_requests_per_s)
        channels = channels_of(settings) if live or options.send else {}
        stack.callback(claim(path).release)
        self._store = store = Store(path)
        stack.callback(store.close)
        self._check_identity()
        alerts = Alerts(site, settings, store, list(channels), exercise=not live)
        self._intake, self._judge = intake, judge = self._hazard(alerts)
        self._health = Health(intake, judge, alerts)
        self._couriers = [Courier(store, name, channel) for name, channel in channels.items()]
        self._subscriber = (
            Subscriber(intake, self._stopping) if live and settings.mqtt_url else None
        )

        jobs = {name: (job, 0.03) for name, job in judge.jobs.items()}
        jobs |= {"health checks": (self._check_health, 0.25), "upkeep": (self._upkeep, 0.25)}
        jobs |= {f"delivery by {own.name}": (own.step, 0.05) for own in self._couriers}
        if options.replay is not None:
            since = parse_time(options.since, site.timezone or "UTC") if options.since else None
            jobs["the replay"] = Replay(intake, options.replay, since, judge.keeps_up).step, 0.1
        else:
            for name, wind in (("follow", False), ("follow_wind", True)):
                if followed := getattr(settings, name, None):
                    jobs[f"following {followed.name}"] = Follower(intake, followed, wind).step, 0.2
        self._faults = dict.fromkeys(jobs)
        parts = [f"fault in {part}" for part in self._all_faults()]
        alerts.retire("fault in ", parts, "It is no longer in use.")
        status = Status(intake, judge, alerts, self._health, self._all_faults)
        server, listener = self._server(application(status, guard))
        stack.callback(listener.close)

        # A thread that waits for Python's lock gets it after this long.
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(0.001)
        threads = [threading.Thread(target=self._run, args=(name, *jobs[name])) for name in jobs]
        threads.append(threading.Thread(target=server.run, args=([listener],)))
        for thread in threads:
            thread.daemon = True
            thread.start()
            stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        if self._subscriber:
            self._subscriber.start()
            stack.callback(self._subscriber.close)
        stack.callback(self._stopping.set)

    def _hazard(self, alerts: Alerts) -> tuple[Intake, Judge]:
        site, settings, options, store = self._site, self._settings, self._options, self._store
        known = [] if site.sensors is None else list(site.sensors.index)
        if isinstance(site, GasSite) and isinstance(settings, GasWatch):
            known += list(site.readings.values.columns) if site.has_readings else []
            usual_s = site.readings.interval_s if site.has_readings else None
            intake = Intake(site, settings, store, list(dict.fromkeys(known)), usual_s or 60.0)
            if interval_s := intake.interval_s or usual_s:
                intake.set_interval(interval_s)
            return intake, GasJudge(
                site, settings, intake, alerts, options.dispersion, options.seed
            )
        assert isinstance(site, RainSite)
        assert isinstance(settings, RainWatch)
        model = options.model
        if not (model is None or isinstance(model, RainModel)):
            model = RainModel.load(model)
        known += [
            *(site.readings.gauges if site.has_readings else ()),
            *(model.gauges if model else ()),
        ]
        step_s = 3600.0 * calendar_for(site, settings, model).step_h
        intake = Intake(site, settings, store, list(dict.fromkeys(known)), step_s)
        return intake, RainJudge(site, settings, intake, alerts, model, options.seed)

    def _check_identity(self) -> None:
        """Stored readings must go on meaning what they meant."""
        settings, store = self._site.settings, self._store
        now: dict[str, object] = {
            "hazard": settings.hazard,
            "interval_s": self._settings.interval_s,
        }
        now["--since"] = self._options.since and str(self._options.since)
        now |= {
            name: getattr(settings.readings, name, None) for name in ("unit", "stamp", "counter")
        }
        then = (store.fact("site") or now) | {"interval_s": store.fact("interval_s")}
        if settings.hazard == "rain" or None in (now["interval_s"], then["interval_s"]):
            then["interval_s"] = now["interval_s"]
        if store.fact(MISTAKEN):  # the stored values were never of the kind that it said
            then["counter"] = now["counter"]
        for name in now:
            if now[name] != then.get(name) and store.names:
                raise InputError(
                    f"{store.path} was started with {name} = {then.get(name)}, and now it is "
                    f"{now[name]}. Choose another folder with --out."
                )
        store.remember("site", now)

    def _server(self, app: object) -> tuple[uvicorn.Server, socket.socket]:
        host, settings = self._options.host, self._settings
        config = uvicorn.Config(
            app,  # type: ignore[arg-type]
            log_config=None,
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            limit_concurrency=2500,
            timeout_graceful_shutdown=3,
            ssl_certfile=settings.cert_file,
            ssl_keyfile=settings.key_file,
        )
        try:
            config.load()
        except OSError as error:
            raise InputError(f"Cannot use cert_file and key_file: {error}.") from None
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, self._options.port), family=family)
        except (OSError, OverflowError) as error:
            raise InputError(
                f"Cannot listen on {host}, port {self._options.port}: {error}."
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = f"[{host}]" if ":" in host else host
        self.url = f"http{'s' * config.is_ssl}://{name}:{listener.getsockname()[1]}/"
        return uvicorn.Server(config), listener

    def _run(self, name: str, job: Job, idle_s: float) -> None:
        """A job that fails is a fault, and is tried again."""
        retry_s = 0.25
        while not self._stopping.is_set():
            try:
                if job():
                    continue  # it may yet fail where it failed before
                self._faults[name], wait_s, retry_s = None, idle_s, 0.25
            except Exception as error:
                foreseen = isinstance(error, InputError | Unwritable)
                fault = str(error) if foreseen else f"{type(error).__name__}: {error}"
                if fault != self._faults[name]:
                    log.error("Fault in %s. %s", name, fault, exc_info=not foreseen)
                self._faults[name] = fault
                wait_s = retry_s = min(2 * retry_s, LONGEST_RETRY_S)
            self._stopping.wait(wait_s)

    def _all_faults(self) -> dict[str, str | None]:
        faults = dict(self._faults)
        for courier in self._couriers:
            faults[f"delivery by {courier.name}"] = (
                faults[f"delivery by {courier.name}"] or courier.fault
            )
        return faults | ({"MQTT": self._subscriber.fault} if self._subscriber else {})

    def _check_health(self) -> bool:
        self._intake.tick()
        self._intake.check_room()
        self._health.check(self._all_faults())
        return False

    def _upkeep(self) -> bool:
        intake, wall = self._intake, time.monotonic()
        if intake.clock.now is not None and wall > self._prune_at and not intake.replaying:
            keep_days, needed = self._settings.keep_days, self._judge.needs_since()
            if not prune(self._store, keep_days, intake.clock.now, needed):
                self._prune_at = wall + PRUNE_S
        if wall > self._save_at:
            intake.save()
            self._save_at = wall + SAVE_S
        return False


def _check(site: Site, options: Options) -> None:
    if isinstance(site, GasSite) and options.model is not None:
        raise InputError('A model is not for a site with hazard = "release".')
    if isinstance(site, RainSite) and options.dispersion is not None:
        raise InputError('A dispersion model is not for a site with hazard = "rain".')
    if options.replay is None and (options.since or options.send):
        raise InputError("--since and --send are for a replay. Add --replay.")
    if options.replay is not None and (math.isnan(options.replay) or options.replay <= 0):
        raise InputError("The speed of a replay must be above 0.")
