"""MATLAB files. Version 7.3 is read by window; the older ones can only be read whole."""

from pathlib import Path

import h5py
from scipy.io import loadmat, whosmat

from hsimap.core.errors import InputError, listing, reading
from hsimap.core.grid import Grid
from hsimap.io.raster import Raster, array_raster


def open_matlab(path: Path, axes: int) -> Raster:
    """Open the file's one array that has this many axes."""
    with reading(path, "a MATLAB file"):
        if not h5py.is_hdf5(path):
            name = _choose(path, {name: shape for name, shape, _ in whosmat(path)}, axes)
            return array_raster(str(path), loadmat(path, variable_names=[name])[name])
        file = h5py.File(path, "r")
        # HDF5 shows MATLAB's axes in reverse.
        shapes = {name: item.shape[::-1] for name, item in file.items() if isinstance(item, h5py.Dataset)}
        array = file[_choose(path, shapes, axes)]
        if axes == 2:
            return array_raster(str(path), array[()].T)
        bands, columns, rows = array.shape
        read = reading(path, "a MATLAB file")(lambda window: array[:, window.slices[1], window.slices[0]].T)
        return Raster(str(path), Grid(rows, columns), bands, array.dtype, read)


def _choose(path: Path, shapes: dict[str, tuple[int, ...]], axes: int) -> str:
    fitting = [name for name, shape in shapes.items() if len(shape) == axes and min(shape) > 1]
    if len(fitting) != 1:
        held = listing(f"{name} ({'×'.join(map(str, shape))})" for name, shape in shapes.items())
        raise InputError(
            f"{path} must hold exactly one array with {axes} axes, and holds: {held or 'nothing'}. "
            "Save the one that you mean in a file of its own."
        )
    return fitting[0]
