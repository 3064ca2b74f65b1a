"""The cache of compiled code. It overrides private parts of Numba, so a new Numba must pass this to be allowed."""

import json
import runpy
import subprocess
import sys

import pytest
from factories import fields, squares, write_tiff

import hsimap
from hsimap.core.compiling import awaits_compiling

LATER_RUN = """
import gc, json, sys
from numba.core import event
import hsimap

with event.install_recorder("numba:compile") as recorder:
    hsimap.classify("scene.tif", "labels.tif")
compiled = [begun.data["dispatcher"].__name__ for _, begun in recorder.buffer if begun.is_start]
modules = list(sys.modules)

from hsimap.cli.first_run import compile_late_loops

loops = [found for found in gc.get_objects() if type(found).__name__ == "CPUDispatcher"]
signatures = [sum(len(loop.signatures) for loop in loops)]
compile_late_loops()
signatures.append(sum(len(loop.signatures) for loop in loops))
print(json.dumps({"compiled": compiled, "modules": modules, "signatures": signatures}))
"""


@pytest.fixture(scope="module")
def later_run(tmp_path_factory):
    """What a new process compiles and imports in order to repeat a `classify` that this process has done."""
    folder = tmp_path_factory.mktemp("compiling")
    cube, truth = fields(24, 36)
    scene = write_tiff(folder / "scene.tif", cube)
    labels = write_tiff(folder / "labels.tif", squares(truth).astype("u1"))
    hsimap.classify(scene, labels)
    return json.loads(subprocess.check_output([sys.executable, "-c", LATER_RUN], cwd=folder))


def test_a_later_run_compiles_nothing(later_run):
    assert later_run["compiled"] == []


def test_a_later_run_does_not_load_what_only_compiling_needs(later_run):
    assert "numba.np.linalg" not in later_run["modules"]


def test_the_loops_are_compiled_ahead_for_the_types_that_a_run_gives_them(later_run):
    after_the_run, after_compiling_ahead = later_run["signatures"]
    assert after_compiling_ahead == after_the_run


def test_a_loop_awaits_compiling_until_its_first_call(tmp_path):
    source = tmp_path / "loop.py"
    source.write_text("from hsimap.core.compiling import compiled\n@compiled()\ndef twice(x): return 2 * x")
    twice = runpy.run_path(str(source), run_name=__name__)["twice"]
    assert awaits_compiling(twice)
    assert twice(2) == 4
    assert not awaits_compiling(twice)
