"""No memory left, a full disk, and other failures of the machine: one message, and no traceback."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest
from factories import fields, squares
from own_methods import Nearest

import hsimap
from hsimap.core.errors import reading

CUBE, TRUTH = fields(24, 36)
IMPOSSIBLE_BYTES = 2**60
GPU_ERRORS = [
    "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 3.81 GiB",
    "CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported",
    "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    "HIP out of memory. Tried to allocate 20.00 MiB",
    "MPS backend out of memory (MPS allocated: 8.9 GB, max allowed: 9.07 GB)",
]


def too_large(*_, **__):
    np.empty(IMPOSSIBLE_BYTES, np.uint8)


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def classify_when(run, monkeypatch):
    """Run the command with a function in place of the mapping of a tile, and give its one message."""

    def classify(failure):
        np.save("cube.npy", CUBE)
        np.save("labels.npy", squares(TRUTH))
        monkeypatch.setattr("hsimap.mapping.tiles.map_window", failure)
        status, _, errors = run("classify", "cube.npy", "labels.npy", "--method", "position", "--out", "result")
        assert status == 2
        assert errors.startswith("Error: ")
        assert errors.count("\n") == 1
        assert not list(Path().glob("result*"))
        return errors

    return classify


def test_out_of_memory_in_numpy_is_one_message(classify_when):
    assert "Out of memory: 1.00 EiB more were needed. Use fewer --threads" in classify_when(too_large)


def test_out_of_memory_in_pytorch_is_one_message(classify_when):
    import torch

    message = classify_when(lambda *_: torch.empty(IMPOSSIBLE_BYTES, dtype=torch.uint8))
    assert "Out of memory" in message
    assert "--set batch" in message
    assert "GPU" not in message


@pytest.mark.parametrize("text", GPU_ERRORS)
def test_out_of_memory_on_a_gpu_is_one_message(classify_when, text):
    message = classify_when(raising(RuntimeError(text)))
    assert "Out of memory on the GPU" in message
    assert "--device cpu" in message


@pytest.mark.parametrize(
    ("code", "way_out"),
    [(errno.ENOSPC, "set TMPDIR"), (errno.EACCES, "you may use them"), (errno.ENOMEM, "Out of memory")],
)
def test_any_other_error_of_the_system_is_one_message(classify_when, code, way_out):
    assert way_out in classify_when(raising(OSError(code, os.strerror(code), "some.file")))


def test_the_disk_is_not_blamed_when_memory_runs_out_in_writing(classify_when):
    error = hsimap.OutputError("Check the space.")
    error.__cause__ = MemoryError()
    assert classify_when(raising(error)).startswith("Error: Out of memory. ")


def test_a_fault_in_the_code_keeps_its_traceback(classify_when):
    with pytest.raises(RuntimeError, match="shapes differ"):
        classify_when(raising(RuntimeError("shapes differ")))


def test_a_file_is_not_blamed_when_memory_runs_out_in_reading_it():
    with pytest.raises(RuntimeError, match="CUDA"), reading("model.hsimap", "a model"):
        raise RuntimeError(GPU_ERRORS[0])


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (too_large, "Out of memory: 1.00 EiB"),
        (raising(RuntimeError(GPU_ERRORS[0])), "Out of memory on the GPU: 2.00 GiB"),
        (raising(OSError(errno.ENOSPC, "No space left on device")), "No space left on device. Free some space"),
    ],
)
def test_a_cube_that_exhausts_the_machine_stops_no_other(run, monkeypatch, failure, message):
    hsimap.classify(CUBE, squares(TRUTH), "forest", settings={"trees": 2}).save("model")
    np.save("large.npy", CUBE)
    np.save("small.npy", CUBE[:12])
    map_window = hsimap.mapping.tiles.map_window
    monkeypatch.setattr(
        "hsimap.mapping.tiles.map_window",
        lambda model, cube, *rest: (map_window if cube.grid.rows == 12 else failure)(model, cube, *rest),
    )
    status, printed, errors = run("predict", "model", "large.npy", "small.npy", "--out", "maps")
    assert status == 2
    assert "1 failed, 1 mapped" in printed
    assert f"large.npy is not mapped. {message}" in errors


def test_a_method_that_runs_out_of_memory_says_so_and_stops_no_other():
    class Greedy(Nearest):
        fit = too_large

    table = hsimap.compare(CUBE, TRUTH, {"greedy": Greedy(), "nearest": Nearest()}, runs=1)
    assert [run.method for run in table.runs] == ["nearest", "position"]
    assert table.failures[0].message.startswith("Out of memory: 1.00 EiB more were needed. Use fewer")
