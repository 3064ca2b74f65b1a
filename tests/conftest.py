import logging
import sys
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, settings

from hsimap.cli import main
from hsimap.io.scenes.catalogue import SCENES

pytest_plugins = ["without_extras", "message_watch"]

settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command in this process, in tmp_path; return its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(logging.getLogger("hsimap"), "disabled", False)  # so that --quiet ends with the test

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hsimap", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def cache(monkeypatch, tmp_path):
    """An empty cache of benchmark scenes, and no address from which to fill it."""
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    for name, scene in SCENES.items():
        if scene.cube:
            cube, truth = (replace(file, folders=()) for file in (scene.cube, scene.truth))
            monkeypatch.setitem(SCENES, name, replace(scene, cube=cube, truth=truth))
    return tmp_path / "cache"
