"""MATLAB and NumPy files, which say nothing about their arrays. MATLAB 7.3 and .npy are read by window."""

import math
from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np
import scipy

from hsimap.core.errors import InputError, reading
from hsimap.core.messages import File, listing
from hsimap.io.rasters.hdf5 import dataset_raster, open_file
from hsimap.io.rasters.raster import Raster, Request, array_raster

_MAX_LOADED_VALUES = 2 * 10**9


def choose_variable(path: Path | str, shapes: Mapping[str, tuple[int, ...]], request: Request, option: str = "") -> str:
    """The array that was named, or else the only one with the wanted number of axes. ``option`` is how to name one."""
    fitting = [name for name, shape in shapes.items() if len(shape) == request.axes]
    if request.or_one_band and not fitting:
        return choose_variable(path, shapes, Request(2), option)
    if request.variable is None:
        found = [name for name in fitting if min(shapes[name]) > 1]
    else:
        wanted = request.variable.strip("/")
        found = [name for name in fitting if name == wanted] or [n for n in fitting if n.endswith("/" + wanted)]
    if len(found) == 1:
        return found[0]
    held = listing(
        f"{name} ({'×'.join(map(str, shapes[name]))})" for name in sorted(shapes, key=lambda n: n not in fitting)
    )
    option = option or ("--variable" if request.axes == 3 else "--layer")
    if not fitting:
        hint = " An array inside a struct or a cell must be saved by itself." if isinstance(path, Path) else ""
        raise InputError(f"{path} has no array with {request.axes} axes. It holds: {held or 'nothing'}.{hint}")
    unknown = f"There is no single array '{request.variable}' with {request.axes} axes. " if request.variable else ""
    raise InputError(f"{unknown}Say with {option} which array of {path} you mean: {held}.")


def open_matlab(path: Path, request: Request) -> Raster:
    with reading(path, "a MATLAB file"):
        if not h5py.is_hdf5(path):
            shapes = {name: shape for name, shape, _ in scipy.io.whosmat(path)}
            name = choose_variable(path, shapes, request)
            if math.prod(shapes[name]) > _MAX_LOADED_VALUES:
                raise InputError(
                    f"{path} claims over {_MAX_LOADED_VALUES:,} values. If that is true, save it with -v7.3."
                )
            array = scipy.io.loadmat(path, variable_names=[name])[name]
            return noting_assumed_axes(array_raster(File(path), array, "MATLAB", request.order), request)
        file = open_file(path)
        # HDF5 shows MATLAB's axes in reverse.
        shapes = {name: item.shape[::-1] for name, item in file.items() if isinstance(item, h5py.Dataset)}
        data, order = file[choose_variable(path, shapes, request)], (request.order or (0, 1, 2))[::-1]
        return noting_assumed_axes(dataset_raster(path, "MATLAB 7.3", data, order), request)


def open_numpy(path: Path, request: Request) -> Raster:
    if request.variable:
        raise InputError(f"{path} holds one array with no name, so '{request.variable}' does not apply to it.")
    array = np.asarray(np.lib.format.open_memmap(path, "r"))
    return noting_assumed_axes(array_raster(File(path), array, "NumPy", request.order), request)


def noting_assumed_axes(raster: Raster, request: Request) -> Raster:
    if request.order or request.axes == 2 or raster.bands == 1:
        return raster
    return raster.noting(f"{raster.name} is taken to be {raster.grid} × {raster.bands} bands. If not, give --axes.")
