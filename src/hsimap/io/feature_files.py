"""Which reader opens which file of points or polygons, be they labels, a reference, a mask or an area."""

from collections.abc import Callable
from pathlib import Path

from hsimap.core.grid import Grid
from hsimap.io.rasters.envi import SELF_DESCRIBING
from hsimap.io.rasters.envi_header import header_of
from hsimap.io.rasters.formats import HDF5_ENDINGS, VECTOR_ENDINGS, refuse_other_kinds
from hsimap.io.spreadsheets import SPREADSHEET_ENDINGS, read_sheet
from hsimap.io.text_files import read_text
from hsimap.io.vectors.app_labels import LAYER, as_app_labels, has_app_tables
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
    """None for any other file, such as a raster. ``frame`` is what the user says of the coordinates."""
    ending = path.suffix.lower()
    if (text := table_text(path, layer, encoding, coordinate_header)) is not None:
        return read_roi_text(path, text, grid) if is_roi_text(text) else read_csv(path, text, grid, frame)
    if not (ending == ".zip" and is_vector(path)):
        refuse_other_kinds(path)
    if ending == ".xml":
        return read_roi_xml(path, image, grid)
    if ending in SCP_ENDINGS:
        return read_scp(path, encoding).in_frame(frame)
    if ending == ".json" and (content := labelme_content(read_text(path, MAX_TEXT_MB, encoding))):
        return read_labelme(path, content, image, grid)
    if ending not in VECTOR_ENDINGS and (
        ending in _RASTER_ENDINGS or (ending != ".zip" and header_of(path)) or not is_vector(path)
    ):
        return None
    table = read_ogr(path, layer, encoding)
    return (as_app_labels(path, table, grid) if table.layer == LAYER and has_app_tables(path) else table).in_frame(
        frame
    )


def table_text(path: Path, sheet: str | None, encoding: str | None, is_wanted: Callable[[str], object]) -> str | None:
    """The text of a CSV, or of the wanted sheet of a workbook. None for any other file."""
    ending = path.suffix.lower()
    if ending in SPREADSHEET_ENDINGS:
        return read_sheet(path, sheet, is_wanted)
    is_text = ending in TEXT_ENDINGS and not (ending == ".tab" and is_vector(path))
    return read_text(path, MAX_TEXT_MB, encoding) if is_text else None
