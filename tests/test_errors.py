import shlex
import sys

from tocsin.errors import install_command


def test_an_extra_is_installed_into_this_python(monkeypatch):
    monkeypatch.setattr(sys, "executable", python := "/my env/bin/python")
    install = ["pip", "install", "tocsin[gis]"]
    monkeypatch.setattr("tocsin.errors.find_spec", {"pip": True}.get)
    assert shlex.split(install_command("gis")) == [python, "-m", *install]
    monkeypatch.setattr("tocsin.errors.find_spec", {}.get)
    assert shlex.split(install_command("gis")) == ["uv", *install, "--python", python]
