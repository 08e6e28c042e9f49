import socket
from contextlib import contextmanager

import pytest
from watch import SECRET, Receiver, client_of

from tocsin.watch import gas, health, outbox, watch
from tocsin.watch.guard import TOKENS


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    for name in TOKENS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TOCSIN_WEBHOOK_SECRET", SECRET)
    monkeypatch.setattr(gas, "SETTLE_S", 0.3)
    monkeypatch.setattr(gas, "WIND_SETTLE_S", 0.5)
    monkeypatch.setattr(health, "SETTLE_S", 0.0)
    monkeypatch.setattr(outbox, "LONGEST_WAIT_S", 0.1)


@pytest.fixture
def serve(tmp_path):
    """Runs the service in this process, and gives a client. A second run is a restart."""

    @contextmanager
    def served(site, **options):
        with (
            watch(site, tmp_path / "out", port=0, **options) as service,
            client_of(service.url) as client,
        ):
            yield client

    return served


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]
