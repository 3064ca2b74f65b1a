"""Choosing the reader for a file of points or polygons, be they labels, a reference, a mask or an area."""

from collections.abc import Callable
from pathlib import Path

from hsimap.core.grid import Grid
from hsimap.io.rasters.envi import SELF_DESCRIBING
from hsimap.io.rasters.envi_header import header_of
from hsimap.io.rasters.formats import HDF5_ENDINGS, VECTOR_ENDINGS, refuse_other_kinds
from hsimap.io.spreadsheets import SPREADSHEET_ENDINGS, read_sheet
from hsimap.io.text_files import read_text
from hsimap.io.vectors.csv_points import coordinate_header, read_csv
from hsimap.io.vectors.envi_rois import is_roi_text, read_roi_text, read_roi_xml
from hsimap.io.vectors.feature_table import FeatureTable, Frame
from hsimap.io.vectors.labelme import labelme_content, read_labelme
from hsimap.io.vectors.ogr import is_vector, read_ogr
from hsimap.io.vectors.scp import SCP_ENDINGS, read_scp

MAX_TEXT_MB = 200
TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".tab")
_RASTER_ENDINGS = (".hdr", ".mat", ".npy", *SELF_DESCRIBING, *HDF5_ENDINGS)


def read_feature_file(
    path: Path, image: str, grid: Grid, layer: str | None = None, frame: Frame = None, encoding: str | None = None
) -> FeatureTable | None:
    """Read a file's features. Return None if it is a file of another kind, such as a raster.

    ``image`` and ``grid`` are the name and the grid of the image that the features belong to.
    ``frame`` is the coordinate system that the user gave, if any.
    """
    grid = grid.ground  # a file knows nothing of plots that lie side by side
    text = table_text(path, layer, encoding, coordinate_header)
    if text is not None:
        return read_roi_text(path, text, grid) if is_roi_text(text) else read_csv(path, text, grid, frame)
    ending = path.suffix.lower()
    is_zipped_vector = ending == ".zip" and is_vector(path)
    if not is_zipped_vector:
        refuse_other_kinds(path)
    if ending == ".xml":
        return read_roi_xml(path, image, grid, frame)
    if ending in SCP_ENDINGS:
        return read_scp(path, encoding).in_frame(frame)
    if ending == ".json":
        content = labelme_content(read_text(path, MAX_TEXT_MB, encoding))
        if content:
            return read_labelme(path, content, image, grid)
    if not _is_for_ogr(path):
        return None
    from hsimap.io.vectors.app_labels import LAYER, as_app_labels, has_app_tables  # loads pyogrio

    table = read_ogr(path, layer, encoding)
    if table.layer == LAYER and has_app_tables(path):
        table = as_app_labels(path, table, grid)
    return table.in_frame(frame)


def _is_for_ogr(path: Path) -> bool:
    """Whether this is a vector file. OGR is asked only if neither the ending nor an ENVI header settles it."""
    ending = path.suffix.lower()
    if ending in VECTOR_ENDINGS:
        return True
    if ending in _RASTER_ENDINGS or (ending != ".zip" and header_of(path)):
        return False
    return is_vector(path)


def table_text(path: Path, sheet: str | None, encoding: str | None, is_wanted: Callable[[str], object]) -> str | None:
    """Return the text of a CSV or of one sheet of a workbook, or None for any other file.

    Unless ``sheet`` names it, the sheet is the one whose text ``is_wanted`` accepts.
    """
    ending = path.suffix.lower()
    if ending in SPREADSHEET_ENDINGS:
        return read_sheet(path, sheet, is_wanted)
    is_mapinfo = ending == ".tab" and is_vector(path)
    if ending in TEXT_ENDINGS and not is_mapinfo:
        return read_text(path, MAX_TEXT_MB, encoding)
    return None
