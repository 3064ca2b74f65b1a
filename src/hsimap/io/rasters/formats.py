"""Which reader opens which file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py

from hsimap.core.errors import InputError, reading
from hsimap.core.messages import listing
from hsimap.io.rasters.bare_arrays import open_matlab, open_numpy
from hsimap.io.rasters.envi import SELF_DESCRIBING, open_described, open_envi
from hsimap.io.rasters.envi_header import Header, header_of, is_envi_header
from hsimap.io.rasters.esri import open_esri
from hsimap.io.rasters.gdal import open_gdal
from hsimap.io.rasters.hdf5 import open_file
from hsimap.io.rasters.netcdf import open_netcdf
from hsimap.io.rasters.raster import Raster, Request, array_raster
from hsimap.io.rasters.sensors import aviris, emit, neon, prisma, tanager
from hsimap.io.rasters.sensors.enmap_desis import Product
from hsimap.io.rasters.xarrays import Xarray, xarray_raster
from hsimap.io.text_files import refuse_entities

VECTOR_ENDINGS = (".gpkg", ".shp", ".geojson", ".json", ".kml", ".kmz", ".gml", ".fgb", ".csv", ".tsv")
HDF5_ENDINGS = (".h5", ".he5", ".hdf5", ".nc", ".nc4")
ARCHIVE_ENDINGS = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")

#: Such a file holds a whole cube, and may hold its labels too.
CONTAINER_ENDINGS = (*HDF5_ENDINGS, ".mat", ".npy")

_ARRAY_READERS: dict[str, Callable[[Path, Request], Raster]] = {".mat": open_matlab, ".npy": open_numpy}
# Each has `find_cube(file)`, which knows its layout, and `open_product(path, cube)`.
_HDF5_SENSORS = (emit, prisma, neon, tanager, aviris)

# What people give by mistake.
_NO_DATA = {
    **dict.fromkeys(ARCHIVE_ENDINGS, "an archive that is still packed. Unpack it, and give the file or folder inside"),
    **dict.fromkeys((".dbf", ".shx", ".prj", ".cpg"), "only a part of a shapefile. Give the .shp file"),
    **dict.fromkeys((".xlsx", ".xlsm", ".ods"), "a spreadsheet, not an image. Give the cube first, then the labels"),
    **dict.fromkeys((".xls", ".xlsb", ".numbers"), "a spreadsheet in a format that is not read. Save it as .xlsx"),
    **dict.fromkeys((".qgs", ".qgz"), "a QGIS project. Give the file of the layer itself"),
    ".qml": "a QGIS style, with no data. Give the layer that it styles, and this file as --style",
    ".spc": "a list of band centres or a single spectrum, not an image. Give the image that it belongs to",
    ".roi": "ENVI's old binary ROI file. Export the ROIs from ENVI as text, XML or a shapefile",
    ".evf": "an ENVI vector file. Export it from ENVI as a shapefile",
    ".npz": "an archive of arrays. Save the one that you mean with numpy.save",
    ".aux.xml": "only a sidecar of another file. Give that file",
}


def existing(source: str | Path) -> Path:
    path = Path(source).expanduser()
    with reading(source, "a file"):
        if not path.exists():
            raise InputError(f"{source} does not exist. Check the path.")
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{source} is an empty file. Save or copy it again.")
    return path


def in_result(path: Path, name: str) -> Path:
    """A file, or the one of that name in a result's folder."""
    if path.is_dir() and not (path / name).exists():
        raise InputError(f"{path} has no {name}. Give the folder that `hsimap classify` wrote.")
    return existing(path / name) if path.is_dir() else path


def refuse_other_kinds(path: Path) -> None:
    for ending, kind in _NO_DATA.items():
        if path.name.lower().endswith(ending) and path.is_file() and not (ending == ".gz" and header_of(path)):
            raise InputError(f"{path} is {kind}.")


def open_raster(path: Path, request: Request) -> Raster:
    """Open a cube, or a raster of one band."""
    refuse_other_kinds(path)
    with reading(path, "an image"):
        ending = path.suffix.lower()
        if reader := _ARRAY_READERS.get(ending):
            return reader(path, request)
        if ending in HDF5_ENDINGS and h5py.is_hdf5(path):
            return _open_hdf5(path, request)
        if request.variable or request.order:
            raise InputError(f"{path} says itself which image it holds, so a variable or axes do not apply to it.")
        if request.axes == 3 and (product := Product.around(path)):
            return product.open(lambda file: _open_plain(file, request))
        if path.is_dir():
            return open_raster(_only_product_in(path), request)
        return _open_plain(path, request)


def _open_plain(path: Path, request: Request) -> Raster:
    ending = path.suffix.lower()
    if ending == ".hdr":
        return open_envi(Header.read(path, request.encoding)) if is_envi_header(path) else open_esri(path)
    if ending in (".xml", ".vrt"):
        refuse_entities(path)
    if ending not in HDF5_ENDINGS and (found := header_of(path)):
        header = Header.read(found, request.encoding)
        return open_described(path, header) if ending in SELF_DESCRIBING else open_envi(header, path)
    raster = open_gdal(path)
    headers = list(filter(Path.exists, map(path.with_suffix, (".hdr", ".HDR"))))
    return open_esri(headers[0], path) if raster.format == "ESRI raw" and headers else raster


def _open_hdf5(path: Path, request: Request) -> Raster:
    file = open_file(path)
    for sensor in _HDF5_SENSORS if request.axes == 3 and not request.order else ():
        cube = sensor.find_cube(file)
        if cube is not None and (not request.variable or cube.name.endswith("/" + request.variable.strip("/"))):
            return sensor.open_product(path, cube)
    return open_netcdf(path, file, request)


def _only_product_in(folder: Path) -> Path:
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]
    for endings in (*CONTAINER_ENDINGS, ".hdr", ".tif", ".tiff"), ARCHIVE_ENDINGS:
        found = [path for path in files if path.suffix.lower() in endings and not emit.is_companion(path)]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{folder} is a folder. Give one of its files: {listing(path.name for path in found)}.")
    raise InputError(f"{folder} is a folder with no image in it. Give the image file.")


def raster_in_memory(kind: str, source: Any, request: Request) -> Raster:
    """An array or an xarray object. ``kind`` says what it is for, such as ``cube``."""
    if isinstance(source, Xarray):
        return xarray_raster(kind, source, request)
    if hasattr(source, "columns") and any(dtype.kind not in "biuf" for dtype in getattr(source, "dtypes", ())):
        raise InputError(
            f"This {type(source).__name__} is no image and has no geometry. Make its points with "
            "geopandas.points_from_xy, or save it as CSV."
        )
    return array_raster(f"<{kind} array>", source, order=request.order)
