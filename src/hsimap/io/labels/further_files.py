"""Which of the first label file's options hold for a further file of labels, or for one of test labels.

A command takes one ``crs`` and one ``encoding``, but may take several files. These options overrule what the first file
states, but never what a further one states. One that states none takes them only if it has the first file's format.

If a further file misses the image by that rule, and hits it with the opposite choice of ``crs``, the opposite is taken,
with a note. So two files with the same wrong CRS need it only once.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rasterio.crs import CRS

from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.labels import Labels
from hsimap.core.messages import File, Option, listing
from hsimap.core.notes import Note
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
    """Open the file ``source``. ``crs`` and ``encoding`` are those that were given for the ``first`` file."""
    if source in SCENES:
        return opener()
    has_same_format = _format(source) == _format(first)
    path = existing(source)
    with reading(path, "labels"):
        is_text = path.suffix.lower() in (*TEXT_ENDINGS, ".hdr")
        encoding_by_mark = marked_encoding(path) if is_text else None
        states_encoding = encoding_by_mark or any(file.states_encoding for file in shapefiles_in(path).values())
        inherited_encoding = encoding if has_same_format and not states_encoding else None
        try:
            labels = _open_in_fitting_crs(
                path, cube, opener, crs, encoding_by_mark or inherited_encoding, has_same_format
            )
        except SeveralLayersError as error:
            raise InputError(
                "{finding}, and {layer} is only for the first file of labels. "
                "Save the one that you mean as a file of its own.",
                finding=error.finding,
                layer=Option("layer"),
            ) from None
    names = [entry.name for entry in labels.legend]
    if inherited_encoding and are_misread_utf8(names, inherited_encoding):
        raise InputError(
            "{file} seems to be UTF-8, and with the {encoding} of {first} its classes are {names}. Save both files in "
            "one encoding, or let this one state its own, with a byte-order mark or a .cpg file.",
            file=path,
            encoding=Option("encoding"),
            first=File(first),
            names=listing(names),
        )
    return labels


def _format(source: str) -> str:
    """Return a file's ending. A zip archive counts as a shapefile."""
    ending = Path(source).suffix.lower()
    return ".shp" if ending in ZIP_ENDINGS else ending


def _open_in_fitting_crs(
    path: Path, cube: Cube, opener: Opener, crs: str | None, encoding: str | None, has_same_format: bool
) -> Labels:
    """Open a further file with or without the first file's ``crs``, by the module's rule, and note which it was."""
    if crs is None or read_library(path, None, encoding):
        return opener(encoding=encoding)
    if path.suffix.lower() == ".xml":  # ENVI's ROIs take only the order of their pixels from it
        return opener(crs=crs)
    given_frame = parse_frame(crs)
    table = read_features(path, cube, None, None, encoding)
    if table is None:
        grid = open_raster(path, Request(2, encoding=encoding)).grid
        states_crs = bool(grid.ground.transform and grid.crs)
    elif isinstance(given_frame, Pixels) and too_close_for_pixels(table):
        return opener(encoding=encoding)  # true degrees, which as pixels would always hit the image
    else:
        states_crs = _states_crs(table, cube, given_frame)

    inherits_crs = has_same_format and not states_crs
    try:
        labels = opener(crs=crs if inherits_crs else None, encoding=encoding)
    except InputError:
        if states_crs and not has_same_format:  # nothing suggests that it shares the first file's fault
            raise
        with suppress(InputError):
            labels = opener(crs=None if inherits_crs else crs, encoding=encoding)
            return labels.noting(_opposite_choice_note(path, crs, "without" if inherits_crs else "with"))
        raise
    return labels.noting(_usual_choice_note(path, crs, states_crs, has_same_format))


def _opposite_choice_note(path: Path, crs: str, with_or_without: str) -> Note:
    return Note(
        "{file} fits the image only {with_or_without} {crs}, and is read so.",
        audience="analyst",
        file=path,
        with_or_without=with_or_without,
        crs=Option("crs", crs),
    )


def _usual_choice_note(path: Path, crs: str, states_crs: bool, has_same_format: bool) -> Note:
    if states_crs:
        template = "{file} keeps its own coordinate system: {option} does not apply to it."
    elif has_same_format:
        template = "{file} states no CRS, so {option_with_value} holds for it too."
    else:
        template = "{option} does not apply to {file}, which is of another format than the first file of labels."
    return Note(template, audience="analyst", file=path, option=Option("crs"), option_with_value=Option("crs", crs))


def _states_crs(table: FeatureTable, cube: Cube, given: Frame) -> bool:
    """Whether the file says what its coordinates mean, so that the ``given`` frame has nothing to add."""
    # The layers of `suggest` and `sample` are in the image's coordinates, also where it has no CRS. So are ROIs.
    if column_to_fill_in(table.columns, None) or (table.class_column and table.frame):
        return True
    # The columns of a CSV can say pixels or degrees, but neither where the count starts nor on which datum.
    if isinstance(table.frame, Pixels):
        return not isinstance(given, Pixels)
    if table.degrees_assumed and isinstance(given, CRS) and given.is_geographic:
        return False
    # GeoJSON claims degrees even where it was drawn on an image with no georeference.
    if cube.grid.ground.transform is None and isinstance(given, Pixels):
        return False
    return table.frame is not None
