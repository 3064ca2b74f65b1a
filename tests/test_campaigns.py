"""Saved models on further scenes: other band centres, many cubes, a cluster, and runs that break off."""

import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
from factories import MAP_INFO, fields, squares, write_envi, write_tiff
from numpy.testing import assert_allclose, assert_array_equal

import hsimap
from hsimap.core.band_matching import with_bands
from hsimap.core.cube import Bands
from hsimap.core.errors import ClusterError
from hsimap.core.parallel import each, running, thread_budget
from hsimap.io.rasters.unpacking import Unpacked

CUBE, TRUTH = fields(noise=1.5)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return hsimap.classify(CUBE, squares(TRUTH)).save(tmp_path_factory.mktemp("model"))


def with_centres(folder, centres, values):
    return hsimap.open_cube(write_envi(folder / "a.img", values, wavelength="{" + ",".join(map(str, centres)) + "}"))


def test_bands_are_interpolated_between_near_centres_but_not_across_a_gap(tmp_path):
    wanted = (500, 510, 520, 530, 700, 710)
    centres = np.array([713, 703, 527, 523, 513, 503, 493.0])
    cube, notes = with_bands(
        with_centres(tmp_path, centres, CUBE[..., :1] + centres), Bands(6, tuple(range(6)), wanted), "it"
    )
    assert_allclose(cube.read(), CUBE[..., :1] + (500, 510, 520, 527, 703, 710), rtol=1e-6)
    assert "6 of the 6 bands" in notes[0]
    assert "3.0 nm" in notes[0]
    with pytest.raises(hsimap.InputError, match="no usable band within 11 nm of 700, 710"):
        with_bands(with_centres(tmp_path, centres[2:], CUBE[..., :5]), Bands(6, tuple(range(6)), wanted), "it")


def test_a_bad_cube_stops_no_other_and_finished_ones_are_skipped(run, model):
    for name in "a", "c":
        np.save(f"{name}.npy", CUBE)
    Path("b.npy").write_text("damaged")
    command = "predict", model, "a.npy", "b.npy", "absent.npy", "c.npy", "--out", "maps"
    status, printed, errors = run(*command)
    assert status == 2
    assert "2 mapped, 2 failed" in printed
    assert "b.npy is not mapped" in errors
    assert "novel" in printed
    assert errors.count("For lack of wavelengths") == 1
    assert sorted(os.listdir("maps")) == ["a", "c"]  # noqa: PTH208

    np.save("b.npy", CUBE)
    before = Path("maps/a/map.tif").stat().st_mtime_ns
    assert "2 finished before, 1 mapped, 1 failed" in run(*command)[1]
    date = Path("c.npy").stat().st_mtime
    np.save("c.npy", CUBE[::-1])
    os.utime("c.npy", (date, date))
    assert "maps/c is of another model, cube or options" in run(*command)[2]
    assert "4 failed" in run(*command, "--nodata", "7")[1]
    assert Path("maps/a/map.tif").stat().st_mtime_ns == before
    assert "3 mapped" in run(*command, "--overwrite")[1]

    Path("more").mkdir()
    np.save("more/a.npy", CUBE)
    assert "maps/more-a/map.tif: mapped" in run("predict", model, "a.npy", "more/a.npy", "--out", "maps")[1]


def test_a_cluster_gives_the_same_map_also_when_a_worker_is_killed(model, tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.chdir(tmp_path)
    write_envi(tmp_path / "scene.img", CUBE, map_info=MAP_INFO)
    write_tiff(tmp_path / "mask.tif", (np.indices(TRUTH.shape).sum(axis=0) < 9).astype("u1"))
    alone = hsimap.predict(model, hsimap.open_cube("scene.hdr", mask="mask.tif"), tile=8)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        client.run(os.chdir, "/")
        workers = list(client.run(os.getpid).values())

        def kill(step, done, total):
            if step == "Mapping" and done == 1:
                os.kill(workers.pop(), signal.SIGKILL)

        cube = hsimap.open_cube("scene.hdr", mask="mask.tif")
        spread = hsimap.predict(model, cube, scheduler=cluster.scheduler_address, tile=8, progress=kill)
        assert len(workers) == 1
        assert not alone.map[0, 0]
        for name in "map", "confidence", "unlike":
            assert_array_equal(getattr(spread, name), getattr(alone, name))
        assert_array_equal(spread.materials.preview, alone.materials.preview)

        np.save("other.npy", CUBE)
        outcomes = hsimap.predict_all(
            model, ["scene.hdr", "absent.hdr", "other.npy"], "maps", scheduler=cluster.scheduler_address
        )
        assert [outcome.state for outcome in outcomes] == ["mapped", "failed", "mapped"]
        Path("scene.hdr").unlink()
        with pytest.raises(hsimap.InputError, match="Every worker must see the cube"):
            hsimap.predict(model, cube, scheduler=cluster.scheduler_address)


def test_a_lost_scheduler_ends_a_campaign_with_its_cause(model, tmp_path):
    import dask
    from distributed import LocalCluster

    np.save(tmp_path / "a.npy", CUBE)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path, "silence_logs": 50}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),  # or the cluster takes 30 seconds to give up
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **options) as cluster,
    ):

        def close(step, done, total):
            if step == "Mapping" and done == 1:
                cluster.sync(cluster.scheduler.close)

        with pytest.raises(ClusterError, match="connection to the scheduler is lost"):
            address = cluster.scheduler_address
            hsimap.predict_all(
                model, [tmp_path / "a.npy"], tmp_path / "maps", scheduler=address, tile=3, progress=close
            )
    assert not list(tmp_path.glob("maps/*"))


def test_a_scheduler_that_does_not_answer_is_named(model, monkeypatch):
    with pytest.raises(ClusterError, match="no address"):
        hsimap.predict(model, CUBE, scheduler="tpc://127.0.0.1:1")
    monkeypatch.setattr("hsimap.mapping.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed, pytest.raises(ClusterError, match="No Dask scheduler answers"):
        closed.bind(("127.0.0.1", 0))
        hsimap.predict(model, CUBE, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize("room", [500, 3000, 20_000])
def test_a_full_disk_leaves_nothing_and_spares_the_earlier_result(model, tmp_path, room):
    result, earlier = hsimap.predict(model, CUBE), Path(shutil.copytree(model, tmp_path / "earlier"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for folder in tmp_path / "new", earlier:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(hsimap.OutputError, match="Check the space"):
                result.save(folder, overwrite=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [earlier]
    assert all((earlier / file.name).read_bytes() == file.read_bytes() for file in model.iterdir())


def test_a_run_killed_while_writing_leaves_no_folder_and_is_made_again(model, tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", CUBE)
    code = (
        "import os, sys, hsimap, hsimap.results.store as store\n"
        "store.report_record = lambda *_: os.kill(os.getpid(), 9)\n"
        "hsimap.predict_all(sys.argv[1], ['a.npy'], 'maps')"
    )
    assert subprocess.run([sys.executable, "-c", code, model], cwd=tmp_path).returncode == -9
    assert [path.name for path in (tmp_path / "maps").iterdir()] == ["a.partial"]
    monkeypatch.setattr("hsimap.io.outputs.staging._STARTED", time.time())
    assert hsimap.predict_all(model, [tmp_path / "a.npy"], tmp_path / "maps")[0].state == "mapped"
    assert [path.name for path in (tmp_path / "maps").iterdir()] == ["a"]


@pytest.mark.parametrize("layout", [{"tiled": True, "blockxsize": 16, "blockysize": 16}, {"interleave": "band"}])
def test_a_large_geotiff_is_unpacked_once_and_reads_the_same(tmp_path, monkeypatch, layout):
    path = write_tiff(tmp_path / "a.tif", CUBE, compress="deflate", **layout)
    with rasterio.open(path, "r+") as file:
        file.write_mask(TRUTH != 2)
    expected, fetched = hsimap.open_cube(path).read(), []
    monkeypatch.setattr("hsimap.io.rasters.unpacking.SMALL_BYTES", 0)
    monkeypatch.setattr("hsimap.io.rasters.unpacking._CHUNK_BYTES", 20_000)
    monkeypatch.setattr(
        "hsimap.io.rasters.gdal.Unpacked", lambda fetch, *rest: Unpacked(lambda w: fetched.append(w) or fetch(w), *rest)
    )
    with running(3):
        cube = hsimap.open_cube(path)
        windows = [window.grown(3, cube.grid.window) for window in cube.grid.window.tiles(11, 13)]
        for window, values in zip(windows, each(cube.read, windows), strict=True):
            assert_array_equal(values, expected[window.slices])
    assert sum(np.prod(window.shape) for window in fetched) == TRUTH.size
    assert np.isnan(expected).any()


@pytest.mark.parametrize("axes", ["rows,columns,bands", "bands,rows,columns", "bands,columns,rows"])
def test_a_large_hdf5_cube_is_unpacked_and_reads_the_same(tmp_path, monkeypatch, axes):
    order = [["rows", "columns", "bands"].index(axis) for axis in axes.split(",")]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", data=CUBE.transpose(order), dtype=">f4", chunks=(5, 7, 3), compression=1)
    monkeypatch.setattr("hsimap.io.rasters.unpacking.SMALL_BYTES", 0)
    monkeypatch.setattr("hsimap.io.rasters.unpacking._CHUNK_BYTES", 5000)
    with running(3):
        cube = hsimap.open_cube(tmp_path / "a.h5", axes=axes)
        windows = cube.grid.window.tiles(11, 13)
        for window, values in zip(windows, each(cube.read, windows), strict=True):
            assert_array_equal(values, CUBE[window.slices].astype("f4"))
    assert isinstance(cube.raster.read, Unpacked)


def test_a_thread_unpacks_further_chunks_while_another_is_at_its_own(monkeypatch):
    monkeypatch.setattr("hsimap.io.rasters.unpacking._CHUNK_BYTES", 1)
    values, last_fetched = np.arange(4.0).reshape(4, 1, 1), threading.Event()

    def fetch(window):
        if window.top == 3:
            last_fetched.set()
        assert window.top or last_fetched.wait(20)
        return values[window.slices]

    read = Unpacked(fetch, values.shape, values.dtype, (1, 1))
    with running(2):
        assert each(lambda _: read(hsimap.Window(0, 0, 1, 1)).item(), range(2)) == [0, 0]


def test_few_large_items_share_all_the_cores():
    with running(6):
        assert each(lambda _: thread_budget(), range(5), at_most=2) == [3] * 5
        assert each(lambda _: thread_budget(), range(5)) == [1] * 5
