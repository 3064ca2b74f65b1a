"""The benchmark scenes by name. Downloads come from a server on loopback."""

import hashlib
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from factories import as_raster, fields
from scipy.io import savemat

import hsimap
from hsimap.io.scenes.catalogue import SCENES

CUBE, TRUTH = fields()


@pytest.fixture
def served(tmp_path, monkeypatch, cache):
    """Salinas-A's addresses: one that is closed, one without the files, one with other files, and the right one."""
    for folder, shift in ("wrong", 1), ("right", 0):
        (tmp_path / folder).mkdir()
        savemat(tmp_path / folder / "SalinasA_corrected.mat", {"salinasA_corrected": CUBE + shift})
        savemat(tmp_path / folder / "SalinasA_gt.mat", {"salinasA_gt": np.array([0, 1, 10, 14 - shift])[TRUTH]})
    with (
        HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server,
        socket.socket() as closed,
    ):
        closed.bind(("127.0.0.1", 0))
        folders = [f"http://127.0.0.1:{closed.getsockname()[1]}/"]
        folders += [f"http://127.0.0.1:{server.server_port}/{name}/" for name in ("empty", "wrong", "right")]
        scene = SCENES["salinas-a"]
        cube, truth = (
            replace(
                file, sha256=hashlib.sha256((tmp_path / "right" / file.name).read_bytes()).hexdigest(), folders=folders
            )
            for file in (scene.cube, scene.truth)
        )
        monkeypatch.setitem(SCENES, "salinas-a", replace(scene, cube=cube, truth=truth))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folders
        server.shutdown()


def test_the_first_mirror_with_the_right_file_is_used_and_then_the_cache(served):
    cube = hsimap.open_cube("salinas-a")
    names = {entry.id: entry.name for entry in hsimap.open_labels("salinas-a", cube).legend}
    assert names == {1: "Brocoli_green_weeds_1", 10: "Corn_senesced_green_weeds", 14: "Lettuce_romaine_7wk"}
    served.clear()
    assert np.array_equal(hsimap.open_cube("salinas-a").read(), CUBE)


def test_when_no_address_serves_it_says_what_to_fetch_and_where_to_put_it(served, cache, run):
    served.pop()
    status, _, errors = run("compare", "salinas-a", "salinas-a", "--out", "out")
    assert status == 2
    assert not list(cache.iterdir())
    for part in str(cache), "--data", "no answer", "HTTP 404", "another SHA-256", served[0] + "SalinasA_corrected.mat":
        assert part in errors


def test_a_file_put_in_place_is_used_as_it_is(served, cache, tmp_path, run):
    served.clear()
    status, printed, _ = run("inspect", "salinas-a", "salinas-a", "--data", "wrong")
    assert status == 0
    assert "Lettuce_romaine_6wk" in printed
    (tmp_path / "wrong").rename(cache)
    assert np.array_equal(hsimap.open_cube("salinas-a").read(), CUBE + 1)
    assert np.array_equal(hsimap.open_cube("salinas-a", data=tmp_path / "right").read(), CUBE)


def test_the_wrapped_values_of_ksc_are_negative(tmp_path, cache):
    values = np.rint(100 * CUBE).astype(np.int64)
    values[0, 0, :3], values[0, 1, 0] = (-1, -11, 0), 65524
    savemat(tmp_path / "KSC.mat", {"KSC": values.astype(np.uint16)})
    for cube in hsimap.open_cube("ksc", data=tmp_path), hsimap.open_cube(tmp_path / "KSC.mat"):
        assert np.array_equal(cube.read(), values)


def test_each_scene_names_all_its_classes():
    counts = {name: len(scene.classes.split(", ")) for name, scene in SCENES.items()}
    assert counts == {"indian-pines": 16, "pavia-university": 9, "ksc": 13, "salinas": 16, "salinas-a": 16}


def test_indian_pines_has_the_published_values():
    cube = hsimap.open_cube("indian-pines")
    arrays = cube.read(), as_raster(hsimap.open_labels("indian-pines", cube)), cube.bands.wavelengths_nm
    digests = [hashlib.sha256(np.array(array, "<f8").tobytes()).hexdigest()[:16] for array in arrays]
    assert digests == ["236ae7a94618caa1", "b7a0163ca5a5e783", "3f9ad5dcbd375d1f"]
