import sys
from argparse import ArgumentParser
from datetime import UTC, date

import pandas as pd
import pytest

from tocsin import InputError, Site
from tocsin.cli import news as command
from tocsin.rain.news import dates, documents, news, sources

RSS = """<?xml version="1.0" encoding="ISO-8859-1"?><rss version="2.0"><channel><title>x</title>
<item><title>Città allagata a Pisa - Notizie di Genova</title><source url="">Notizie di Genova</source>
<link>https://www.paper.invalid/a?utm_source=x</link><pubDate>Tue, 14 May 2024 23:30:00 GMT</pubDate></item>
<item><title>Pisa finisce sott'acqua</title><link>http://paper.invalid/a/</link>
<pubDate>Thu, 16 May 2024 10:00:00 GMT</pubDate></item></channel></rss>"""  # noqa: E501
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><entry><title>Frana a Barga</title>
<published>2012-11-12T10:00:00Z</published><updated>2020-01-01T10:00:00Z</updated></entry>
<entry><title>Frana a Vernio</title><updated>2020-01-01T10:00:00Z</updated></entry></feed>"""
EDITED = '<meta property="article:modified_time" content="2020-03-04T10:00:00Z">'


@pytest.mark.parametrize(
    ("text", "encoding", "charset"),
    [
        ("Forlì è sott\u2019acqua", "cp1252", None),
        ("Forlì è sott\u2019acqua", "cp1252", "iso-8859-1"),
        ("Forlì è sott\u2019acqua", "utf-8-sig", "no such"),
        ('<meta charset="iso-8859-1">Forlì', "utf-8", None),
        ('<meta charset="iso-8859-2">Powódź', "iso-8859-2", None),
        ("Powódź", "iso-8859-2", "iso-8859-2"),
    ],
)
def test_encodings(text, encoding, charset):
    assert documents.decoded(text.encode(encoding), charset) == text


def test_feeds(region, tmp_path):
    (tmp_path / "a.rss").write_bytes(RSS.encode("latin-1"))
    (tmp_path / "b.xml").write_bytes(ATOM.encode("utf-16"))
    (tmp_path / "c.xml").write_text("<rss><chan")
    found = news(region(), tmp_path)
    assert [(str(e.time), e.title) for e in found.emergencies.itertuples()] == [
        ("2012-11-12", "Frana a Barga"),
        ("2024-05-15", "Città allagata a Pisa"),
    ]
    assert found.items["reason"][1] == "duplicate"
    assert found.review["reason"][0] == "dated only by its last edit"
    assert "not a readable feed" in found.review["reason"][1]


@pytest.mark.parametrize(
    ("head", "body", "way"),
    [
        ('<link rel="canonical" href="http://paper.invalid/2012/11/12/frana">', "", "url"),
        ('<meta property="article:published_time" content="2012-11-11T23:30:00Z">', "", "metadata"),
        (
            '<script type="application/ld+json">{"datePublished": "2012-11-12"}</script>',
            "",
            "metadata",
        ),
        ('<meta name="DC.date.issued" content="2012-11-12">', "", "metadata"),
        ("", '<time datetime="2012-11-12">Monday</time>', "metadata"),
        ("", "<div>Aggiornato il 4 marzo 2020. Pubblicato il 12 novembre 2012</div>", "text"),
    ],
)
def test_a_page_edited_later_keeps_its_first_date(region, tmp_path, head, body, way):
    (path := tmp_path / "page.html").write_text(
        f"<html><head>{EDITED}{head}</head><body><nav>5 maggio 2021</nav>\x02<h1>Frana a Barga</h1>"
        f"{body}<p>La strada è chiusa.</p></body></html>",
        encoding="cp1252",
    )
    (row,) = news(region(), path).emergencies.itertuples()
    assert (row.time, row.dated_by) == (date(2012, 11, 12), way)


@pytest.mark.parametrize(
    "stamp",
    ["2020-06-08", "08 giugno 2020 16:39", "June 8th, 2020", "20200608T101500Z", "8 giu 2020"],
)
def test_stamps(stamp):
    assert dates.of_stamp(stamp, UTC) == date(2020, 6, 8)


def test_dates_in_addresses():
    for path in ("2020/06/08/a", "2020-06-08/a", "20_giugno_08/a", "20200608/a"):
        assert dates.in_url(f"http://paper.invalid/{path}") == date(2020, 6, 8)
    for path in ("2020/06/10-morti", "2020/13/08/a", "a?from=/2020/06/08/", "46033643/a"):
        assert dates.in_url(f"http://paper.invalid/{path}") is None


def test_dates_in_digits_need_an_order(region, tmp_path):
    (path := tmp_path / "t.csv").write_text("Titolo;Data\nFrana a Barga;03/04/2020\n", "utf-8-sig")
    with pytest.raises(InputError, match=r"line 2.*date_order"):
        news(region(), path)
    assert news(region(date_order="dmy"), path).emergencies["time"][0] == date(2020, 4, 3)


def test_day_numbers_and_counts_among_other_dates(region):
    stamps = ["43924", "43924.99", "1585908000.0", "2020/04/03", "3 aprile 2020"]
    items = news(region(), pd.DataFrame({"title": "Frana a Barga", "date": stamps})).items
    assert set(items["published"]) == {date(2020, 4, 3)}


def test_bad_input(region, tmp_path, monkeypatch):
    site = region()
    monkeypatch.setattr(sources, "MAX_BYTES", 100)
    (tmp_path / "big.html").write_text("<p>" * 100)
    (tmp_path / "empty").mkdir()
    for source, message in [
        (tmp_path / "big.html", "which is the limit"),
        (tmp_path / "empty", "no saved pages"),
        (tmp_path / "absent.xml", "Cannot read"),
        (pd.DataFrame({"a": [1]}), "'title' or 'url'"),
        ([], "Name a source"),
    ]:
        with pytest.raises(InputError, match=message):
            news(site, source)
    with pytest.raises(InputError, match="later than until"):
        news(site, tmp_path, since="2020-01-02", until="2020-01-01")
    with pytest.raises(InputError, match='hazard = "rain"'):
        news(Site.build(), tmp_path)
    with pytest.raises(InputError, match=r"hazards.*\[news\].*a word"):
        region({"hazards": ["*"]})


def test_a_missing_extra_names_the_install_command(region, monkeypatch):
    for name in ("collect", "sources", "web"):
        monkeypatch.delitem(sys.modules, f"tocsin.rain.news.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "protego", None)
    with pytest.raises(InputError, match=r"pip install 'tocsin\[news\]'"):
        news(region(), [])


def run(*words):
    parser = ArgumentParser()
    command.add_arguments(parser)
    command.run(parser.parse_args(list(map(str, words))))


@pytest.mark.parametrize(
    "gauges", ["lon,lat\nPoggio Uno,10,44\nB,12,43", "x_m,y_m\nPoggio Uno,0,900\nB,900,0"]
)
def test_the_output_is_a_sites_record(tmp_path, gauges):
    (tmp_path / "gauges.csv").write_text(f"id,{gauges}\n")
    (site := tmp_path / "site.toml").write_text(
        'hazard = "rain"\nname = "Toscana"\nsensors = "gauges.csv"\n[news]\nfetch = false\n'
    )
    (items := tmp_path / "items.csv").write_text(
        'title,published\n"=Frana a Poggio Uno, ""grave""",2024-05-15\n'
        "Allagamenti in Toscana,2024-05-20\nFrana a Barga,2024-05-21\n"
    )
    with pytest.raises(InputError, match="one of the inputs"):
        run(site, items, "--out", tmp_path)
    run(site, items, "--until", "2024-05-20", "--out", tmp_path / "out")
    written = tmp_path / "out" / "emergencies.csv"
    assert "'=Frana" in written.read_text()
    record = Site.load(site, emergencies=written).emergencies
    assert list(record.table["kind"]) == ["landslide", "flood"]
    assert record.zones.tolist() == [[False, True, False, False], [False] * 4]

    run(site, items, "--since", "2025-01-01", "--out", tmp_path / "out")
    assert Site.load(site, emergencies=written).emergencies is None


def test_headlines_in_a_named_sheet(region, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "press.xlsx") as book:
        pd.DataFrame({"note": ["none"]}).to_excel(book, sheet_name="About", index=False)
        rows = pd.DataFrame({"published": [date(2012, 11, 12)], "title": ["Frana a Barga"]})
        rows.to_excel(book, sheet_name="Press", index=False)
    assert [str(day) for day in news(region(), f"{path}#Press").emergencies.time] == ["2012-11-12"]
