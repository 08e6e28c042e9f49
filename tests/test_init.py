import json
import sys
import tomllib

import openpyxl
import pytest

from tocsin import InputError, Site
from tocsin.cli import init as command
from tocsin.cli import main
from tocsin.site.draft import init
from tocsin.site.draft.questions import QUESTIONS

PLACES = "id,x_m,y_m,z_m\n{},0,0,2\n{},40,0,2\n"
LOG = "time,S1,S2\n2024-05-{0} 10:00,2.1,2\n2024-05-{0} 10:01,2.2,2\n"
WIND = "time,speed_m_s,direction\n2024-05-13 10:00,3,270\n2024-05-13 10:01,3,275\n"
PAD = {
    "masts.csv": PLACES.format("S1", "S2"),
    "equipment.csv": PLACES.format("Tank", "Flare"),
    "logs/day 13.csv": LOG.format(13),
    "logs/day 14.csv": LOG.format(14),
    "met.txt": WIND,
    "venting.csv": "start,end,source\n2024-05-13 10:00,2024-05-13 11:00,Tank\n",
    "photo.jpg": "",
    "out/report.html": "",
    "out/readings.csv": LOG.format(15),
}
ANSWERS = {"unit": "ppm", "gas": "CH4", "timezone": "Europe/Rome", "wind_height": 3}
RAIN = "date,rain\n2024-01-13,4\n2024-01-14,0\n"
VALLEY = {
    "Hill.csv": RAIN,
    "Ford.csv": RAIN,
    "list.csv": "name,lon,lat,installed date\nHill,11,44,2001-05-01\nFord,11.1,44.1,2003-06-01\n",
    "callouts.csv": "date,lon,lat,kind\n2024-01-13,11,44,flood\n",
}


def outline(size, **properties):
    ring = [[11, 44], [11 + size, 44], [11 + size, 44 + size], [11, 44 + size], [11, 44]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return json.dumps({"features": [{"properties": properties, "geometry": geometry}]})


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, text in files.items():
            (path := tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "site"

    return folder


def keys_of(draft):
    assert draft.problem is None
    return tomllib.loads(draft.path.read_text(encoding="utf-8"))


def test_each_file_is_known_by_its_content_or_its_name(folder):
    draft = init(folder(PAD), **ANSWERS)
    assert keys_of(draft) == {
        "hazard": "release",
        "timezone": "Europe/Rome",
        "gas": "CH4",
        "sensors": "masts.csv",
        "sources": "equipment.csv",
        "planned": "venting.csv",
        "readings": {"file": "logs/day*.csv", "unit": "ppm", "stamp": "start"},
        "wind": {"file": "met.txt", "height_m": 3, "stamp": "start"},
    }
    assert any(line.startswith("Not used: 'photo.jpg'") for line in draft.lines)
    assert Site.load(draft.path).readings.values.shape == (4, 2)


@pytest.mark.parametrize("left_out", ANSWERS)
def test_no_unit_gas_zone_or_height_is_guessed(folder, left_out):
    with pytest.raises(InputError) as refusal:
        init(path := folder(PAD), **ANSWERS | {left_out: None})
    assert str(refusal.value).count("(--") == 1
    assert f"(--{left_out.replace('_', '-')})" in str(refusal.value)
    assert not (path / "site.toml").exists()


def test_without_a_terminal_all_open_questions_are_one_message(folder, capsys):
    assert main(["init", str(folder(PAD))]) == 2
    [message] = capsys.readouterr().err.splitlines()
    assert message.count("(--") == len(ANSWERS)
    assert set(command.ANSWERS) == set(QUESTIONS)


def test_a_terminal_is_asked_until_the_answer_can_be_used(folder, monkeypatch, capsys):
    answers = iter(["ppm", "metane", "16.04", "", "3 m", "Rome", "Europe/Rome"])
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _: next(answers))
    path = folder(PAD)
    assert main(["init", str(path)]) == 0
    assert "Did you mean 'Europe/Rome'? In what time zone" in capsys.readouterr().out
    site = Site.load(path / "site.toml")
    assert (site.gas, site.wind_height_m, site.timezone) == (16.04, 3, "Europe/Rome")


def test_a_site_file_is_never_overwritten_but_may_go_elsewhere(folder, tmp_path):
    path = folder(PAD | {"site.toml": "mine"})
    with pytest.raises(InputError, match="there already"):
        init(path, **ANSWERS)
    draft = init(path, out=tmp_path / "new", name='A "B"\n[wind]', **ANSWERS)
    site = Site.load(draft.path)
    assert (site.name, len(site.readings.values)) == ('A "B"\n[wind]', 4)
    assert (path / "site.toml").read_text() == "mine"


def test_what_a_logger_states_is_used_and_said(folder):
    rows = "".join(f"2024-05-13T1{n}:00Z,2,3,270\n" for n in range(2))
    draft = init(
        folder({"a.csv": "Hour ending,North (mg/m3),WS_6m,WD_6m\n" + rows}), wind_unit="kt"
    )
    assert keys_of(draft) == {
        "hazard": "release",
        "readings": {"file": "a.csv", "unit": "mg/m3", "stamp": "end"},
        "wind": {"file": "a.csv", "height_m": 6, "unit": "knots", "stamp": "end"},
    }
    assert "From 'a.csv': the wind is at 6 m." in draft.lines


@pytest.mark.parametrize("files", [PAD, {}], ids=["record", "rose"])
def test_a_wind_speed_with_no_unit_is_asked_about(folder, files):
    path = folder(files | {"met.txt": WIND.replace("speed_m_s", "speed").replace(",3,", ",36,")})
    with pytest.raises(InputError, match=r"\(--wind-unit\)$"):
        init(path, **ANSWERS)
    with pytest.raises(InputError, match="--wind-unit 'beaufort'"):
        init(path, wind_unit="beaufort", **ANSWERS)
    site = Site.load(init(path, wind_unit="km/h", **ANSWERS).path)
    speeds = site.wind.values["wind_speed_m_s"] if files else site.wind_rose.speed_m_s
    assert max(speeds) == pytest.approx(10)


def test_a_unit_on_some_columns_only_and_hourly_stamps_are_asked_about(folder):
    rows = "time,S1,CO2 (ppm)\n2024-05-13T10:00Z,1,400\n2024-05-13T11:00Z,1,400\n"
    with pytest.raises(InputError, match=r"\(--unit\).*\(--stamp\)"):
        init(folder({"a.csv": rows}))


def test_what_a_reader_cannot_settle_is_asked_for_that_file_only(folder):
    log = "time;Süd\n01/02/2024 10:00;1,234\n01/02/2024 10:01;1,235\n".encode("cp1252")
    path = folder({"log.csv": log, "sensors.csv": "id,x_m,y_m,z_m\nSüd,0.5,0,2\n"})
    with pytest.raises(InputError, match=r"--encoding.*--date-order.*--decimal"):
        init(path, **ANSWERS)
    site = Site.load(init(path, encoding="cp1252", date_order="mdy", decimal=",", **ANSWERS).path)
    assert site.readings.values.loc["2024-01-02", "Süd"].tolist() == [1.234, 1.235]
    assert site.sensors["x_m"].tolist() == [0.5]


def test_footprints_and_a_stations_wind_make_a_site_to_plan(folder):
    files = {"a.geojson": outline(1e-4, top=9), "fence.geojson": outline(1e-3), "b.csv": WIND}
    with pytest.raises(InputError, match=r"--use a.geojson=ROLE.*--wind-height"):
        init(folder(files))
    draft = init(folder(files), use={"a.*": "buildings"}, wind_height=10, buildings_height="top")
    assert keys_of(draft) == {
        "hazard": "release",
        "buildings": "a.geojson",
        "buildings_height": "top",
        "wind_rose": "b.csv",
        "design": {"fence": "fence.geojson"},
        "wind": {"height_m": 10},
    }


def test_answers_about_buildings_count_where_the_file_could_be_read_without_them(folder):
    path = folder({"buildings.geojson": outline(1e-4, height=9, eaves=100)})
    draft = init(path, buildings_height="eaves", buildings_height_unit="ft")
    assert Site.load(draft.path).buildings.heights_m == pytest.approx([30.48])


def test_times_with_a_source_are_not_taken_for_planned_venting_unasked(folder):
    with pytest.raises(InputError, match=r"Is 'unplanned\.csv' planned, truth or none"):
        init(folder(PAD | {"unplanned.csv": PAD["venting.csv"]}), **ANSWERS)


def test_gauge_files_among_others_are_listed(folder):
    path = folder(VALLEY | {"areas.geojson": outline(1, name="Upper")})
    answers = {"timezone": "Europe/Rome", "unit": "mm", "day_ends": "09:00", "since": "2024-01-01"}
    draft = init(path, **answers)
    assert keys_of(draft)["readings"]["file"] == "{Ford.csv,Hill.csv}"
    site = Site.load(draft.path)
    assert (set(site.readings.gauges), site.zones.names) == ({"Hill", "Ford"}, ("Upper",))
    assert (site.readings.calendar.offset_min, site.emergencies.since.day) == (540, 1)
    assert path / "Hill.csv" in site.inputs


def test_a_pattern_never_takes_in_the_site_file(folder):
    draft = init(folder({"a.csv": LOG.format(13), "b.txt": LOG.format(14)}), **ANSWERS)
    assert len(Site.load(draft.path).readings.values) == 4


def test_the_sheets_of_a_workbook(folder):
    book = openpyxl.Workbook()
    for name, text in {"Masts": PAD["masts.csv"], "May": LOG.format(13), "Met": WIND}.items():
        sheet = book.create_sheet(name)
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save((path := folder({"notes.md": ""})) / "pad.xlsx")
    keys = keys_of(init(path, **ANSWERS))
    assert (keys["sensors"], keys["readings"]["file"]) == ("pad.xlsx#Masts", "pad.xlsx#May")


def test_a_fault_in_a_file_is_named_and_the_answers_are_kept(folder, capsys):
    path = folder({"log.csv": LOG.format(13).replace("2.2", "high")})
    options = ["--hazard=release", "--unit=mg/m3", "--timezone=UTC", "--stamp=end"]
    assert main(["init", str(path), *options]) == 2
    assert "cannot be used yet. log.csv, line 3" in capsys.readouterr().err
    assert Site.load(path / "site.toml").unit == "mg/m3"


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"notes.txt": "Call the lab"}, {}, "holds no table or map.*notes.txt"),
        ({"log.csv": LOG.format(13)}, {}, r"gas release or rain\? \(--hazard\)$"),
        (PAD | {"b.csv": WIND.replace("_m_s", "_mph")}, ANSWERS, "Which file holds the wind"),
        (
            VALLEY | {"floods.csv": "date,homes\n2024-01-13,4\n"},
            {},
            "emergencies, readings or none",
        ),
        (PAD, ANSWERS | {"unit": "mm"}, "--unit 'mm': Unknown unit"),
        (PAD, {"use": {"mast.csv": "sensors"}}, "Did you mean 'masts.csv'"),
        (PAD, {"use": {"masts.csv": "sensor"}}, "Did you mean 'sensors'"),
        (PAD, {"time_zone": "UTC"}, "Did you mean 'timezone'"),
    ],
)
def test_refusals(folder, files, options, message):
    with pytest.raises(InputError, match=message):
        init(folder(files), **options)


def test_published_exports(data, tmp_path):
    use = {"ghcn*": "none", "alerta*": "none"}
    draft = init(data / "gauge-exports", out=tmp_path, use=use, timezone="Europe/Rome", day_ends=9)
    assert keys_of(draft)["sensors"].endswith("sir_stazioni.csv")
    assert set(Site.load(draft.path).readings.gauges) == {"TOS01000991", "TOS19000077"}
