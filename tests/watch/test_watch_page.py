import live
import pandas as pd
import pytest
import valley
from live import LEAK, WIND, alerts, send
from playwright.sync_api import expect

import tocsin

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture
def phone(browser):
    """A page that fails the test on a script error, or a request to another host."""
    context, faults = browser.new_context(viewport={"width": 375, "height": 700}), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request", lambda r: r.url.startswith(("http://127.0.0.1", "data:")) or faults.append(r)
    )
    yield page
    context.close()
    assert not faults


def fits(page):
    return page.locator("html").bounding_box()["width"] == page.evaluate(
        "document.documentElement.scrollWidth"
    )


def test_the_gas_page_follows_a_release_and_says_when_it_is_cut_off(serve, phone):
    ago = pd.Timestamp.now("UTC").floor("min") - LEAK.index[125]
    values, wind = (
        LEAK.shift(freq=ago - pd.Timedelta("1h")),
        WIND.shift(freq=ago - pd.Timedelta("1h")),
    )
    with serve(live.site({"levels": {MARKUP: 3}, "silent_s": 7200}, name=MARKUP)) as client:
        phone.goto(str(client.base_url))
        expect(phone.locator("#headline")).to_contain_text("not an all clear")
        send(client, values[:110], wind[:110])
        expect(phone.locator(".calm #headline")).to_have_text("No alarm")
        send(client, values[110:180], wind[110:180])
        expect(phone.locator(".alarm #headline")).to_contain_text("Gas release: A")
        expect(phone.locator("#map .downwind")).to_have_count(1)
        expect(phone.locator("#map .leaflet-image-layer")).to_have_count(1)
        expect(phone.locator("#wind .wind")).to_be_visible()
        expect(phone.locator("#map .key")).to_have_count(0)
        expect(phone.locator("#series canvas")).to_be_visible()
        expect(phone.locator("#working")).to_contain_text("8 of 8")
        phone.get_by_role("button", name="Acknowledge").click()
        phone.get_by_label("Note").fill(MARKUP)
        phone.get_by_role("button", name="Confirm").click()
        expect(phone.locator("#log")).to_contain_text(f"acknowledged: {MARKUP}")
        assert alerts(client, "release")[0]["acknowledged"]
        assert phone.locator("img[src=x]").count() == 0
        assert fits(phone)
    expect(phone.locator(".unknown #headline")).to_contain_text("No contact")


def test_the_rain_page_overrides_a_level(serve, phone):
    site = tocsin.Site.build(
        hazard="rain",
        sensors=valley.SENSORS,
        readings={"unit": "mm"},
        threshold={"alpha": 20.0, "beta": 0.5},
        watch={"interval_s": 86400},
    )
    with serve(site) as client:
        send(client, valley.RAIN[1000:1005].tz_localize("UTC") * 0)
        phone.goto(str(client.base_url))
        phone.locator("#zones tr", has_text="NW").get_by_role("button").click()
        phone.get_by_label("Note").fill("River over the road")
        phone.get_by_role("button", name="Confirm").click()
        expect(phone.locator(".alarm #headline")).to_have_text("Rain warning: NW")
        expect(phone.locator("#map path[fill='#c92f1d']")).to_have_count(1)
        expect(phone.locator("#zones tr").first).to_contain_text("River over the road")
        assert fits(phone)
