"""The cache of compiled code. It overrides private parts of Numba, so a new Numba must pass this to be allowed."""

import json
import subprocess
import sys

import pytest
from factories import fields, squares, write_tiff

import hsimap

LATER_RUN = """
import json, sys
from numba.core import event
import hsimap

with event.install_recorder("numba:compile") as recorder:
    hsimap.classify("scene.tif", "labels.tif")
compiled = [begun.data["dispatcher"].__name__ for _, begun in recorder.buffer if begun.is_start]
print(json.dumps({"compiled": compiled, "modules": list(sys.modules)}))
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
