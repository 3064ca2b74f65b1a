"""Choosing the reader for a file, a folder or an array, and refusing files that people often give by mistake.

Raw values with an ENVI header are read by our own reader. Any other file goes to the reader of its format, which is
GDAL if we have none, and takes the facts about its bands from an ENVI header beside it. An HDF5 file is first offered
to each sensor's reader.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hsimap.core.errors import InputError, reading
from hsimap.core.messages import Command, File, Message, Option, listing
from hsimap.core.on_first_use import h5py
from hsimap.io.rasters.band_facts import BandFacts, with_agreeing_facts
from hsimap.io.rasters.bare_arrays import open_matlab, open_numpy
from hsimap.io.rasters.envi import data_files, data_of, has_own_format, open_envi, open_with_header
from hsimap.io.rasters.envi_header import Header, header_of, is_envi_header
from hsimap.io.rasters.esri import esri_header_of, is_esri_header, open_esri
from hsimap.io.rasters.gdal import open_gdal
from hsimap.io.rasters.hdf5 import open_file
from hsimap.io.rasters.netcdf import open_netcdf
from hsimap.io.rasters.raster import Raster, Request, array_raster
from hsimap.io.rasters.sensors import aviris, emit, neon, prisma, tanager
from hsimap.io.rasters.sensors.enmap_desis import Product
from hsimap.io.rasters.sensors.quality_bands import with_quality_masks
from hsimap.io.rasters.xarrays import Xarray, xarray_raster
from hsimap.io.text_files import refuse_entities

VECTOR_ENDINGS = (".gpkg", ".shp", ".geojson", ".json", ".kml", ".kmz", ".gml", ".fgb", ".csv", ".tsv")
HDF5_ENDINGS = (".h5", ".he5", ".hdf5", ".nc", ".nc4")
ARCHIVE_ENDINGS = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")

#: Such a file holds a whole cube, and may hold its labels too.
CONTAINER_ENDINGS = (*HDF5_ENDINGS, ".mat", ".npy")

_ARRAY_READERS: dict[str, Callable[[Path, Request], Raster]] = {".mat": open_matlab, ".npy": open_numpy}
# Each has `find_cube` and `open_product`, as the package `sensors` describes.
_HDF5_SENSORS = (emit, prisma, neon, tanager, aviris)

# What people give by mistake, by its ending. Each text completes the sentence "This file is ...".
_WRONG_KINDS = {
    **dict.fromkeys(ARCHIVE_ENDINGS, "an archive that is still packed. Unpack it, and give the file or folder inside"),
    **dict.fromkeys((".dbf", ".shx", ".prj", ".cpg"), "only a part of a shapefile. Give the .shp file"),
    **dict.fromkeys((".xlsx", ".xlsm", ".ods"), "a spreadsheet, not an image. Give the cube first, then the labels"),
    **dict.fromkeys((".xls", ".xlsb", ".numbers"), "a spreadsheet in a format that is not read. Save it as .xlsx"),
    **dict.fromkeys((".qgs", ".qgz"), "a QGIS project. Give the file of the layer itself"),
    ".qml": Message(
        "a QGIS style, with no data. Give the layer that it styles, and this file as {style}", style=Option("style")
    ),
    ".spc": "a list of band centres or a single spectrum, not an image. Give the image that it belongs to",
    ".roi": "ENVI's old binary ROI file. Export the ROIs from ENVI as text, XML or a shapefile",
    ".evf": "an ENVI vector file. Export it from ENVI as a shapefile",
    ".npz": "an archive of arrays. Save the one that you mean with numpy.save",
    ".aux.xml": "only a sidecar of another file. Give that file",
}


def existing(source: str | Path) -> Path:
    """Expand ``~`` in a path, and refuse it if nothing is there, or only an empty file."""
    path = Path(source).expanduser()
    name = File(source)
    with reading(name, "a file"):
        if not path.exists():
            raise InputError("{file} does not exist. Check the path.", file=name)
        if path.is_file() and not path.stat().st_size:
            raise InputError("{file} is an empty file. Save or copy it again.", file=name)
    return path


def in_result(path: Path, name: str) -> Path:
    """Return the file of this name in a result's folder. A path that is no folder is returned as it is."""
    if not path.is_dir():
        return path
    if not (path / name).exists():
        raise InputError(
            "{folder} has no {name}. Give the folder that {classify} wrote.",
            folder=path,
            name=name,
            classify=Command("classify", python="`Result.save()`"),
        )
    return existing(path / name)


def refuse_other_kinds(path: Path) -> None:
    """Refuse a file whose ending shows that it holds no data that we read, and say what to give instead."""
    for ending, kind in _WRONG_KINDS.items():
        if not (path.name.lower().endswith(ending) and path.is_file()):
            continue
        is_gzipped_envi = ending == ".gz" and header_of(path)
        if not is_gzipped_envi:
            raise InputError("{file} is {kind}.", file=path, kind=kind)


def open_raster(path: Path, request: Request) -> Raster:
    """Open a cube or a raster of one band, from a file or from a product's folder."""
    refuse_other_kinds(path)
    with reading(path, "an image"):
        product = Product.around(path) if request.axes == 3 else None
        if product:
            return product.open(lambda file: _open_file(file, request))
        if path.is_dir():
            return open_raster(_only_image_in(path), request)
        raster = _open_file(path, request)
        return with_quality_masks(raster) if request.decodes_quality else raster


def _open_file(path: Path, request: Request) -> Raster:
    """Open an image by its own file, or by its header."""
    is_header = path.suffix.lower() == ".hdr"
    if is_header and not is_envi_header(path):
        if is_esri_header(path):
            return _open_file(data_of(path), request)
        raise InputError(
            "{header} is no ENVI header: it does not begin with 'ENVI'. Give the image file itself.", header=path
        )
    header_path = path if is_header else header_of(path)
    is_layer_in_container = request.axes == 2 and path.suffix.lower() in CONTAINER_ENDINGS  # its cube has the header
    if header_path is None or is_layer_in_container:
        return _open_own_format(path, request, ())
    header = Header.read(header_path, request.encoding)
    if not has_own_format(path):
        _refuse_other_headers(header, path)
    data = data_of(path) if is_header else path
    leaves_layout_to_esri = "samples" not in header.entries and esri_header_of(data)
    if has_own_format(data) or leaves_layout_to_esri or not header.file_type.startswith(("envi", "other")):
        return open_with_header(data, header, partial(_open_own_format, data, request))
    _refuse_variable_and_axes(path, request)
    return open_envi(header, data)


def _refuse_other_headers(header: Header, given: Path) -> None:
    """Refuse the header of a spectral library, or of an image that only ENVI can read."""
    if "library" in header.file_type:
        raise InputError("{file} is a spectral library, not an image. Give the image to be mapped.", file=given)
    if "read procedures" in header.entries:
        raise InputError(
            "{header} names 'read procedures', which only ENVI can run. Export the image from there.",
            header=header.path,
        )


def _open_own_format(path: Path, request: Request, header_facts: Sequence[BandFacts]) -> Raster:
    """Open any file but raw ENVI. ``header_facts`` are what an ENVI header beside it says of its bands."""
    ending = path.suffix.lower()
    if ending in _ARRAY_READERS:
        return with_agreeing_facts(_ARRAY_READERS[ending](path, request), *header_facts)
    if ending in HDF5_ENDINGS and h5py.is_hdf5(path):
        return with_agreeing_facts(_open_hdf5(path, request), *header_facts)
    _refuse_variable_and_axes(path, request)
    if ending in (".xml", ".vrt"):
        refuse_entities(path)
    esri_header = None if has_own_format(path) else esri_header_of(path)
    return open_esri(esri_header, path, header_facts) if esri_header else open_gdal(path, header_facts)


def _refuse_variable_and_axes(path: Path, request: Request) -> None:
    if request.variable or request.order:
        raise InputError(
            "{file} says itself which image it holds, so a variable or axes do not apply to it.", file=path
        )


def _open_hdf5(path: Path, request: Request) -> Raster:
    """Open the file as a known sensor's product, unless the request is for something else in it."""
    file = open_file(path)
    if request.axes == 3 and not request.order:
        for sensor in _HDF5_SENSORS:
            cube = sensor.find_cube(file)
            if cube is None:
                continue
            if not request.variable or cube.name.endswith("/" + request.variable.strip("/")):
                return sensor.open_product(path, cube)
    return open_netcdf(path, file, request)


def _only_image_in(folder: Path) -> Path:
    """Return a folder's one image or, if it has none, its one archive, which is then refused as still packed."""
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]
    image_endings = (*CONTAINER_ENDINGS, ".hdr", ".tif", ".tiff")
    for endings in image_endings, ARCHIVE_ENDINGS:
        found = [path for path in files if path.suffix.lower() in endings and not emit.is_companion(path)]
        # A header does not count beside the file that it belongs to.
        found = [path for path in found if path.suffix.lower() != ".hdr" or not set(data_files(path)) & set(found)]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                "{folder} is a folder. Give one of its files: {files}. If some of them are the bands of one image, "
                "give those as a pattern with *, in quotes.",
                folder=folder,
                files=listing(File(path.name) for path in found),
            )
    raise InputError("{folder} is a folder with no image in it. Give the image file.", folder=folder)


def raster_in_memory(kind: str, source: Any, request: Request) -> Raster:
    """Wrap an array or an xarray object. ``kind`` says what it is for, such as ``cube``, and goes into its name."""
    if isinstance(source, Xarray):
        return xarray_raster(kind, source, request)
    is_table = hasattr(source, "columns")
    if is_table and any(dtype.kind not in "biuf" for dtype in getattr(source, "dtypes", ())):
        raise InputError(
            f"This {type(source).__name__} is no image and has no geometry. Make its points with "
            "geopandas.points_from_xy, or save it as CSV."
        )
    return array_raster(f"<{kind} array>", source, order=request.order)
