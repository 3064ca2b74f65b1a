import gc
import logging
import sys
from dataclasses import replace
from functools import lru_cache

import pytest
import typer.main
from hypothesis import HealthCheck, settings
from threadpoolctl import ThreadpoolController

from hsimap.cli import main
from hsimap.io.scenes.catalogue import SCENES

pytest_plugins = ["without_extras", "message_watch"]

settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

gc.set_threshold(50_000)  # as in the command


def pytest_collection_finish():
    """The libraries and the tests that are loaded by now stay to the end, so nothing need look for cycles in them."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def set_up_once():
    """Keep two things that each run would work out anew: the command's options, and which libraries do BLAS."""

    @lru_cache(1)
    def libraries(_module_count):  # only an import brings in another
        return ThreadpoolController()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hsimap.core.process_state.ThreadpoolController", lambda: libraries(len(sys.modules)))
        patch.setattr(typer.main, "get_command", lru_cache(typer.main.get_command))
        yield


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
