import numpy as np
import pad
import pytest
import valley

import tocsin
from tocsin.release.blind import least_rates
from tocsin.report.release import probability_surface

WIND = pad.weather(8)
READINGS = pad.quiet(WIND) + pad.plume(WIND, "A", 3, 3, 7)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report offline, and fails on any script error or request."""
    context, faults = browser.new_context(offline=True), []

    def open_report(result):
        tocsin.write_report(result, path := tmp_path / "report.html")
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url.startswith("http") and faults.append(r.url))
        page.goto(path.as_uri())
        return page

    yield open_report
    context.close()
    assert not faults


def test_the_report_is_drawn_offline(show, example):
    events = tocsin.detect(tocsin.Site.load(example))
    page = show(tocsin.evaluate(events, example.with_name("truth.csv")))
    page.locator("#events tbody").nth(1).click()
    assert "Compressor" in page.locator(".detail:visible").inner_text()
    assert page.locator("#map .leaflet-image-layer").count() == 1
    assert page.locator("#blind .leaflet-image-layer").count() == 1
    assert page.locator("#fit canvas").count() == 8
    assert "stuck" in page.locator("#health").inner_text()
    assert "3 of 3" in page.locator(".figures").inner_text()


@pytest.mark.parametrize(
    ("wind", "keys"),
    [(None, {}), (WIND, {"sensors": None, "sources": None}), (WIND, {"timezone": "-03:30"})],
)
def test_a_site_with_parts_missing_has_a_report(show, wind, keys):
    page = show(tocsin.detect(pad.site(READINGS, wind, **keys)))
    assert page.locator("#timeline canvas").count() == 1
    assert page.locator(".detail:visible").count() == 1


def test_what_has_no_report_is_refused(tmp_path):
    with pytest.raises(tocsin.InputError, match="not of a GasSite"):
        tocsin.write_report(pad.site(None), tmp_path / "report.html")


def test_names_stay_text(show):
    name = "</script><img src=x onerror=alert(1)>{{7*7}}"
    keys = {"sensors": pad.SENSORS.replace("E", name), "sources": pad.SOURCES.replace("A", name)}
    site = pad.site(READINGS.rename(columns={"E": name}), WIND, name=name, **keys)
    page = show(tocsin.detect(site))
    assert page.locator("img[src=x]").count() == 0
    for part in ("h1", "#events", "#map", "#fit", "#timeline", "#health"):
        assert name in page.locator(part).inner_text()


def test_the_arrow_of_a_west_wind_points_east(show):
    wind = pad.weather(1).assign(wind_from_deg=270.0)
    page = show(tocsin.simulate(pad.site(None, wind), "A", rate_kg_h=1))
    arrow = page.locator(".wind")
    tip = "e => new DOMMatrix(getComputedStyle(e).transform).transformPoint({x: 0, y: 1}).x"
    assert (arrow.inner_text(), arrow.evaluate(tip)) == ("↓", pytest.approx(1))


def test_the_90_percent_region_of_a_normal_cloud():
    surface = probability_surface(np.random.default_rng(0).normal([10, -20], [5, 2], (1000, 2)))
    west, south, east, north = surface.bounds_m
    area = (surface.values < 90).mean() * (east - west) * (north - south)
    assert area == pytest.approx(np.pi * 4.605 * 5 * 2, rel=0.25)
    assert ((west + east) / 2, (south + north) / 2) == pytest.approx((10, -20), abs=1)


def test_blind_spots_lie_downwind_and_the_rest_is_seen_at_the_rate_shown():
    wind = pad.weather(8, turn_deg_h=0, bearing=180)
    rates = np.median(least_rates(tocsin.detect(pad.site(pad.quiet(wind), wind))), axis=0)
    assert rates[0].min() > 1e4  # north of every sensor
    least = rates[len(rates) * 115 // 180, len(rates) // 2]  # at source C
    for factor, events in ((0.2, 0), (3, 1)):
        readings = pad.quiet(wind) + pad.plume(wind, "C", factor * least, 6, 7)
        assert len(pad.detect(readings, wind)) == events


def test_the_rain_report_is_drawn_offline(show):
    name = "</script><img src=x onerror=alert(1)>"
    sensors = valley.SENSORS.replace("G01", name)
    site = valley.site(valley.RAIN.rename(columns={"G01": name}), sensors=sensors)
    page = show(tocsin.evaluate(tocsin.detect(site, since=valley.SINCE, by_kind=True)))
    page.locator("#events tbody", has_text="warning").first.click()
    assert "mm in" in page.locator("#levels tr").first.inner_text()
    assert page.locator("#map path[fill='#c92f1d']").count() > 0
    assert page.locator("#strips canvas, #probability canvas, .scored canvas").count() == 4
    assert name in page.locator("#health").inner_text()
    assert page.locator("img[src=x]").count() == 0


def test_a_rain_report_with_no_positions_or_emergencies(show):
    site = valley.site(valley.hourly()[0], None, sensors=None)
    page = show(tocsin.detect(site, lead_h=3))
    assert "No probability is claimed" in page.locator("header").inner_text()
    assert page.locator("canvas").count() == 2
