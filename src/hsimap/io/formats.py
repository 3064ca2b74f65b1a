"""Which reader opens which file."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from hsimap.core.errors import InputError, reading
from hsimap.io.envi import header_of, open_envi
from hsimap.io.gdal import open_gdal
from hsimap.io.matlab import open_matlab
from hsimap.io.raster import Raster, array_raster

VECTOR_ENDINGS = (".gpkg", ".shp", ".geojson", ".json", ".kml", ".kmz", ".gml", ".fgb", ".csv")

# By file ending. The second argument is the number of axes wanted, for files that hold several arrays.
_READERS: dict[str, Callable[[Path, int], Raster]] = {
    ".hdr": lambda path, _: open_envi(path),
    ".mat": open_matlab,
    ".npy": lambda path, _: array_raster(str(path), np.asarray(np.lib.format.open_memmap(path, "r"))),
    # These describe themselves, so an ENVI header of the same name is not about their bytes.
    **dict.fromkeys((".tif", ".tiff", ".jp2", ".png", ".vrt", ".nc"), lambda path, _: open_gdal(path)),
}


def existing(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{source} does not exist. Check the path.")
    return path


def open_raster(path: Path, axes: int) -> Raster:
    """Open a cube (3 axes) or a raster of labels (2)."""
    with reading(path, "an image"):
        if reader := _READERS.get(path.suffix.lower()):
            return reader(path, axes)
        header = header_of(path)
        return open_envi(header, path) if header else open_gdal(path)
