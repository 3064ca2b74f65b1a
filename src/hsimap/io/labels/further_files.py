"""Which of the first label file's options hold for a further file, such as that of --labels or --test.

``--crs`` and ``--encoding`` overrule what the first file states, but never what a further one states. One that states
none takes them only if it has the first file's format. Where that reading misses the image and the other hits it, the
other is taken, with a note. So two files with the same wrong CRS need ``--crs`` only once.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rasterio.crs import CRS

from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.labels import Labels
from hsimap.core.messages import listing
from hsimap.io.class_values import are_misread_utf8
from hsimap.io.feature_files import TEXT_ENDINGS
from hsimap.io.labels.class_column import column_to_fill_in
from hsimap.io.labels.from_library import read_library
from hsimap.io.labels.opening import read_features
from hsimap.io.rasters.formats import existing, open_raster
from hsimap.io.rasters.raster import Request
from hsimap.io.scenes.catalogue import SCENES
from hsimap.io.text_files import marked_encoding
from hsimap.io.vectors.feature_table import FeatureTable, Frame, Pixels, SeveralLayersError, parse_frame
from hsimap.io.vectors.placing import too_close_for_pixels
from hsimap.io.vectors.shapefiles import ZIP_ENDINGS, shapefiles_in

#: `open_labels` for one file, wanting only the keywords ``crs`` and ``encoding``.
Opener = Callable[..., Labels]


def open_further_labels(
    source: str, first: str, cube: Cube, opener: Opener, crs: str | None, encoding: str | None
) -> Labels:
    """A further file keeps the CRS and the encoding that it states. If it states none, and is of the same format as
    the ``first``, it takes those that were given for that one.
    """
    if source in SCENES:
        return opener()
    same_format = _format(source) == _format(first)
    with reading(path := existing(source), "labels"):
        marked = marked_encoding(path) if path.suffix.lower() in (*TEXT_ENDINGS, ".hdr") else None
        stated = marked or any(file.states_encoding for file in shapefiles_in(path).values())
        inherited = encoding if same_format and not stated else None
        try:
            labels = _placed(path, cube, opener, crs, marked or inherited, same_format)
        except SeveralLayersError as error:
            raise InputError(
                f"{error.finding}, and --layer is only for the first file of labels. "
                "Save the one that you mean as a file of its own."
            ) from None
    names = [entry.name for entry in labels.legend]
    if inherited and are_misread_utf8(names, inherited):
        raise InputError(
            f"{path} seems to be UTF-8, and with the --encoding of {first} its classes are {listing(names)}. Save both "
            "files in one encoding, or let this one state its own, with a byte-order mark or a .cpg file."
        )
    return labels


def _format(source: str) -> str:
    ending = Path(source).suffix.lower()
    return ".shp" if ending in ZIP_ENDINGS else ending


def _placed(path: Path, cube: Cube, opener: Opener, crs: str | None, encoding: str | None, same_format: bool) -> Labels:
    """The likelier of two readings, with --crs and without, unless only the other puts the labels on the image."""
    if crs is None or read_library(path, None, encoding):
        return opener(encoding=encoding)
    given, table = parse_frame(crs), read_features(path, cube, None, None, encoding)
    if table is None:
        grid = open_raster(path, Request(2, encoding=encoding)).grid
        states_crs = bool(grid.transform and grid.crs)
    elif isinstance(given, Pixels) and too_close_for_pixels(table):
        return opener(encoding=encoding)  # true degrees, which as pixels would always hit the image
    else:
        states_crs = _states_crs(table, cube, given)
    likelier, other = (crs, None) if same_format and not states_crs else (None, crs)
    try:
        labels = opener(crs=likelier, encoding=encoding)
    except InputError:
        if same_format or not states_crs:
            with suppress(InputError):
                note = f"{path} fits the image only {'with' if other else 'without'} --crs {crs}, and is read so."
                return opener(crs=other, encoding=encoding).noting(note)
        raise
    if likelier:
        return labels.noting(f"{path} states no CRS, so --crs {crs} holds for it too.")
    if states_crs:
        return labels.noting(f"{path} keeps its own coordinate system: --crs does not apply to it.")
    return labels.noting(f"--crs does not apply to {path}, which is of another format than the first file of labels.")


def _states_crs(table: FeatureTable, cube: Cube, given: Frame) -> bool:
    """Whether the file says what its coordinates mean, so that ``given`` has nothing to add."""
    # The layers of `suggest` and `sample` are in the image's coordinates, also where it has no CRS. So are ROIs.
    if column_to_fill_in(table.columns, None) or (table.class_column and table.frame):
        return True
    # The columns of a CSV can say pixels or degrees, but neither where the count starts nor on which datum.
    if isinstance(table.frame, Pixels):
        return not isinstance(given, Pixels)
    if table.degrees_assumed and isinstance(given, CRS) and given.is_geographic:
        return False
    # GeoJSON claims degrees even where it was drawn on an image with no georeference.
    return table.frame is not None and not (cube.grid.transform is None and isinstance(given, Pixels))
