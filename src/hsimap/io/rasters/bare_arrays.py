"""The readers of MATLAB and NumPy files, which hold arrays with no metadata.

MATLAB 7.3 and .npy files are read by window. An older MATLAB file is loaded whole.
"""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import scipy

from hsimap.core.errors import InputError, reading
from hsimap.core.messages import File, Option, listing
from hsimap.core.notes import Note
from hsimap.core.on_first_use import h5py
from hsimap.io.rasters.axes import BANDS_LAST
from hsimap.io.rasters.hdf5 import dataset_raster, open_file
from hsimap.io.rasters.raster import Raster, Request, array_raster

_MAX_LOADED_VALUES = 2 * 10**9


def choose_variable(
    source: Path | str, shapes: Mapping[str, tuple[int, ...]], request: Request, layer_option: str = ""
) -> str:
    """Return the name of the array that the request names, or else of the only one with the wanted number of axes.

    ``shapes`` has all the arrays of ``source``. ``layer_option`` replaces the usual advice on how to name a layer.
    """
    fitting = [name for name, shape in shapes.items() if len(shape) == request.axes]
    if request.or_one_band and not fitting:
        return choose_variable(source, shapes, Request(axes=2), layer_option)
    if request.variable is None:
        found = [name for name in fitting if min(shapes[name]) > 1]  # MATLAB gives even a number two axes
    else:
        wanted = request.variable.strip("/")
        found = [wanted] if wanted in fitting else [name for name in fitting if name.endswith("/" + wanted)]
    if len(found) == 1:
        return found[0]

    fitting_first = sorted(shapes, key=lambda name: name not in fitting)
    arrays = listing(f"{name} ({shape_text(shapes[name])})" for name in fitting_first)
    if not fitting:
        raise InputError(
            "{file} has no array with {axes} axes. It holds: {arrays}.{hint}",
            file=source,
            axes=request.axes,
            arrays=arrays or "nothing",
            hint=" An array inside a struct or a cell must be saved by itself." if isinstance(source, Path) else "",
        )
    not_found = f"There is no single array '{request.variable}' with {request.axes} axes. " if request.variable else ""
    raise InputError(
        "{not_found}Say with {option} which array of {file} you mean: {arrays}.",
        not_found=not_found,
        option=Option("variable") if request.axes == 3 else layer_option or Option("layer"),
        file=source,
        arrays=arrays,
    )


def shape_text(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def open_matlab(path: Path, request: Request) -> Raster:
    with reading(path, "a MATLAB file"):
        raster = _open_matlab_hdf5(path, request) if h5py.is_hdf5(path) else _load_matlab(path, request)
        return noting_assumed_axes(raster, request)


def _open_matlab_hdf5(path: Path, request: Request) -> Raster:
    file = open_file(path)
    # HDF5 shows MATLAB's axes in reverse.
    shapes = {name: item.shape[::-1] for name, item in file.items() if isinstance(item, h5py.Dataset)}
    order = (request.order or BANDS_LAST)[::-1]
    return dataset_raster(path, "MATLAB 7.3", file[choose_variable(path, shapes, request)], order)


def _load_matlab(path: Path, request: Request) -> Raster:
    shapes = {name: shape for name, shape, _ in scipy.io.whosmat(path)}
    name = choose_variable(path, shapes, request)
    if math.prod(shapes[name]) > _MAX_LOADED_VALUES:
        raise InputError(
            "{file} claims over {most:,} values. If that is true, save it with -v7.3.",
            file=path,
            most=_MAX_LOADED_VALUES,
        )
    array = scipy.io.loadmat(path, variable_names=[name])[name]
    return array_raster(File(path), array, "MATLAB", request.order)


def open_numpy(path: Path, request: Request) -> Raster:
    if request.variable:
        raise InputError(
            "{file} holds one array with no name, so '{variable}' does not apply to it.",
            file=path,
            variable=request.variable,
        )
    array = np.asarray(np.lib.format.open_memmap(path, "r"))
    return noting_assumed_axes(array_raster(File(path), array, "NumPy", request.order), request)


def noting_assumed_axes(raster: Raster, request: Request) -> Raster:
    """Add a note on the shape of a cube whose order of axes was not stated."""
    if request.order or request.axes == 2 or raster.bands == 1:
        return raster
    note = Note(
        "{file} is taken to be {grid} × {bands} bands.",
        "If not, give {axes}.",
        file=raster.name,
        grid=raster.grid,
        bands=raster.bands,
        axes=Option("axes"),
    )
    return raster.noting(note)
