import pytest

from tocsin.readings.output import replacing, together, write_text


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("fault", [KeyboardInterrupt, MemoryError])
def test_an_interrupted_write_leaves_the_earlier_files_whole_and_of_one_run(tmp_path, fault):
    def run(text, fault=None):
        with together():
            write_text(tmp_path / "events.csv", text)
            with replacing(tmp_path / "report.html") as partial:
                partial.write_text(text)
                if fault:
                    raise fault

    run("old")
    with pytest.raises(fault):
        run("new", fault)
    assert contents(tmp_path) == {"events.csv": "old", "report.html": "old"}
    run("new")
    assert contents(tmp_path) == {"events.csv": "new", "report.html": "new"}
