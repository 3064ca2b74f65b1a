"""Opening labels of any kind, and joining several files of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.colours import DefaultColour
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid
from hsimap.core.labels import Labels, Legend, name_key
from hsimap.core.messages import Option, listing
from hsimap.core.notes import Note
from hsimap.core.spelling import slips_for
from hsimap.io.cubes import CubeSource, open_cube
from hsimap.io.feature_files import read_feature_file
from hsimap.io.labels.class_column import with_new_classes
from hsimap.io.labels.from_features import feature_labels
from hsimap.io.labels.from_library import ReadAs, as_library, library_labels, read_library
from hsimap.io.labels.from_raster import raster_labels
from hsimap.io.libraries.library import Library
from hsimap.io.outputs.replacing import files_among
from hsimap.io.rasters.formats import existing, open_raster, raster_in_memory
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.rasters.xarrays import Xarray
from hsimap.io.scenes.catalogue import SCENES, scene_truth
from hsimap.io.stacks.opening import refuse_labels_among_bands
from hsimap.io.styles import given_style, raster_style
from hsimap.io.vectors.feature_table import FeatureTable, Frame, Pixels, parse_frame
from hsimap.io.vectors.geodata import GeoData, is_geodata, read_geodata

LabelSource = Labels | Array | Xarray | GeoData | str | Path


def open_labels(
    source: LabelSource,
    cube: CubeSource,
    field: str | None = None,
    *,
    group_field: str | None = None,
    layer: str | None = None,
    crs: str | int | CRS | None = None,
    point_radius: float = 0,
    style: str | Path | None = None,
    encoding: str | None = None,
    read_as: ReadAs | None = None,
    data: str | Path | None = None,
) -> Labels:
    """Place labels on the pixels of a cube.

    Points and polygons are brought into the cube's CRS, and a label raster onto its grid. A pixel that is given two
    classes is left out. Whatever was assumed or skipped is in the result's ``notes``.

    Parameters
    ----------
    source
        Points, lines or polygons in any CRS: a GeoDataFrame, any vector file, a CSV or spreadsheet, ENVI ROIs, or a
        file of labelme or SCP. Or whole numbers, with 0 for unlabelled: a raster file, an xarray object, or an array
        of rows × columns. Or a picture with one colour for each class. Or a spectral library: ENVI's .sli, a table of
        spectra, or the EnMAP-Box's profiles. Or a benchmark scene's name, for its ground truth.
    cube
        The image, or anything that `open_cube` takes.
    field
        The column that holds the class. Needed unless only one could.
    group_field
        A column, such as a plot or a tree, whose features are held out together.
    layer
        The layer, sheet or array of a file or an xarray Dataset that has several.
    crs
        The labels' CRS, if they have none or a wrong one; or ``pixels`` or ``pixels-from-1``. For lists of pixels in
        ENVI's XML, ``pixels`` puts the column first, and ``pixels-row-first`` the row.
    point_radius
        A point also labels the pixels whose centres lie within this many metres.
    style
        A QGIS .qml with class names and colours, in place of the one beside or inside the file.
    encoding
        That of a CSV, ROI, shapefile or classification header, if it is not UTF-8.
    read_as
        For a file that has both places and spectra: ``points`` labels the image at its places, and ``library`` trains
        on its own spectra. By default the places are used if all lie on the image, and the spectra if none does.
    data
        A folder in which a benchmark scene's files are looked for.

    Returns
    -------
    Labels
        The labelled pixels with their legend, for this cube and any other on its grid. A spectral library is brought to
        this cube's bands and scale.

    Notes
    -----
    - Without ``field``, numberings, constants and measurements are not taken for the class. It stops and asks if
      another column may be a class column that was never filled in.
    - In a table, 0 is a class like any other. Of several kinds of coordinates, degrees come first, unless they have
      four decimals or fewer. A row whose coordinates cannot be read stops the run.
    - A polygon that holds no pixel centre, and a point's radius, yield to a point or a larger polygon of another class.
    - In a raster, ENVI's classes ``Unclassified`` and ``Masked Pixels`` are unlabelled. 0 is a class only where the
      legend names it as one, or another nodata value covers most of the raster. If 0 then outnumbers all other
      classes together, it may still be a background, and the raster is refused.
    - In labelme's JSON a shape covers those drawn before it, and ``_background_`` and ``__ignore__`` cut holes.
    - A shapefile's encoding is that of its ``.cpg`` file, or else of its ``.dbf`` header.
    - A style is looked for as ``x.qml``, then ``x.*.qml``, then inside the file. It never changes an id.
    - A library is averaged under each band of the cube, and gaps in it are never bridged. Without wavelengths, or for a
      cube of several dates, it needs exactly the cube's bands. It is refused if its scale stays unclear, or if its
      spectra resemble none of the scene's.
    - Of more than 200,000 labelled pixels, `classify` keeps at least 500 of each class.

    Examples
    --------
    >>> labels = open_labels("indian-pines", "indian-pines")
    >>> labels
    <Labels indian-pines: 10249 pixels in 16 classes>
    >>> labels.legend[0].name, int(labels.counts[0])
    ('Alfalfa', 46)

    With polygons of your own:

    >>> open_labels(geopandas.read_file("fields.gpkg"), "scene.tif", field="crop")  # doctest: +SKIP
    """
    cube = open_cube(cube, data=data)
    if isinstance(source, Labels):
        _check_opened_for(source, cube)
        return source
    _check_options(point_radius, encoding, read_as)
    frame = parse_frame(crs)
    style_file = existing(style) if style else None
    if isinstance(source, str) and source in SCENES:
        raster = replace(scene_truth(source, layer, data), nodata=0)
    else:
        if isinstance(source, str | Path):
            source = existing(source)
        name = source if isinstance(source, Path) else f"This {type(source).__name__}"
        with reading(name, "labels"):
            content: Library | FeatureTable | None
            content = read_library(source, layer, encoding) if isinstance(source, Path) else None
            content = content or read_features(source, cube, layer, frame, encoding)
            if isinstance(content, FeatureTable):
                content = as_library(content, cube, read_as)
            if isinstance(content, Library):
                labels = library_labels(content, cube, field, style_file)
                return replace(labels, files=tuple(dict.fromkeys((*labels.files, *files_among(source, style)))))
            if content is not None:
                _refuse_pixels_on_mosaic(content, cube)
                labels = feature_labels(content, cube, field, group_field, point_radius, style_file)
                return replace(labels, files=files_among(source, style)).settled()
            raster = _open_label_raster(source, cube, layer, encoding, look_for_style=not style_file)

    raster = raster.noting(*_unused_option_notes(raster, field, group_field, point_radius))
    raster = _in_frame(raster, frame)
    if style_file:
        raster = replace(raster, styles=given_style(style_file))
    labels = raster_labels(raster, cube)
    return replace(labels, files=files_among(source, style)).settled()


def _check_opened_for(labels: Labels, cube: Cube) -> None:
    has_other_bands = labels.library and labels.library.spectra.shape[1] != len(cube.bands)
    if labels.grid != cube.grid or has_other_bands:
        raise InputError(
            "{file} was opened for another image than {image}. Open it for this one.", file=labels.name, image=cube.name
        )


def _check_options(point_radius: float, encoding: str | None, read_as: str | None) -> None:
    if read_as not in (None, *get_args(ReadAs)):
        raise InputError("{option} is 'points' or 'library', not '{value}'.", option=Option("read_as"), value=read_as)
    if not 0 <= point_radius < math.inf:
        raise InputError(f"The point radius must be 0 or more metres, not {point_radius}.")
    try:
        "x".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"There is no encoding '{encoding}'. Usual ones are utf-8, cp1252, gbk and utf-16.") from None


def read_features(
    source: object, cube: Cube, layer: str | None, frame: Frame, encoding: str | None
) -> FeatureTable | None:
    """Read the features of a file or a GeoDataFrame. Return None for anything else, such as a raster."""
    table = None
    if isinstance(source, Path):
        table = read_feature_file(source, cube.name, cube.grid, layer, frame, encoding)
    elif is_geodata(source):
        table = read_geodata("label", source).in_frame(frame)
    return None if table is None else with_new_classes(table)


def _refuse_pixels_on_mosaic(table: FeatureTable, cube: Cube) -> None:
    if len(cube.parts) > 1 and isinstance(table.frame, Pixels):
        raise InputError(
            "{file} gives rows and columns, which do not say which of several cubes is meant. "
            "Give the labels in map coordinates, as a vector file.",
            file=table.name,
        )


def _open_label_raster(
    source: Any, cube: Cube, layer: str | None, encoding: str | None, look_for_style: bool
) -> Raster:
    """Open a file, an array or an xarray object. With ``look_for_style``, a file takes the QGIS style beside it."""
    if not isinstance(source, Path):
        return raster_in_memory("label", source, Request(2, layer))
    refuse_labels_among_bands(source, cube)
    raster = open_raster(source, Request(2, layer, encoding=encoding))
    if not look_for_style:
        return raster
    styles, style_name = raster_style(Path(raster.name))
    if not styles:
        return raster
    note = Note("{file}: class names and colours come from {style}.", file=raster.name, style=style_name)
    return replace(raster, styles=styles).noting(note)


def _unused_option_notes(raster: Raster, field: str | None, group_field: str | None, point_radius: float) -> list[Note]:
    """Note the first of the given options that only apply to points and polygons."""
    unused = field or group_field
    if not unused and point_radius:
        unused = Option("point_radius")
    if not unused:
        return []
    note = Note(
        "{file} is a raster, so '{unused}' does not apply to it.", audience="analyst", file=raster.name, unused=unused
    )
    return [note]


def _in_frame(raster: Raster, frame: Frame) -> Raster:
    """Give a raster the CRS that the user names. If that is "pixels", drop its georeference."""
    if frame is None:
        return raster
    if isinstance(frame, Pixels):
        return replace(raster, grid=Grid(*raster.grid.shape))
    return replace(raster, grid=replace(raster.grid, crs=frame))


def join_labels(files: Sequence[Labels]) -> Labels:
    """Join several sets of labels for one image, such as a field survey and the points that `suggest` placed.

    Classes are matched by name. A pixel that two sets give different classes is left out, with a note.

    Parameters
    ----------
    files
        What `open_labels` returned for each. The ids and colours of the first stand, and new classes are added.

    Returns
    -------
    Labels
        The pixels of them all, each once.

    Examples
    --------
    >>> import numpy as np
    >>> cube = np.random.default_rng(0).random((2, 3, 4))
    >>> spring = open_labels(np.array([[1, 0, 2], [0, 0, 0]]), cube)
    >>> summer = open_labels(np.array([[0, 0, 0], [2, 0, 5]]), cube)
    >>> joined = join_labels([spring, summer])
    >>> [entry.name for entry in joined.legend], joined.counts.tolist()
    (['1', '2', '5'], [1, 2, 1])
    """
    if not files:
        raise InputError("There are no labels to join. Give at least one set.")
    joined = files[0]
    for more in files[1:]:
        _check_same_image(joined, more)
        joined = joined.followed_by(_in_legend_of(joined, more)).settled()
    return joined


def _check_same_image(earlier: Labels, more: Labels) -> None:
    band_counts = {labels.library.spectra.shape[1] for labels in (earlier, more) if labels.library}
    if more.grid != earlier.grid or len(band_counts) > 1:
        raise InputError(
            "{file} was opened for another image than {earlier}. Open both for the same one.",
            file=more.name,
            earlier=earlier.name,
        )


def _with_colours_stated_in(further: Legend, legend: Legend) -> Legend:
    """Where only a further file states the colour of a class, take that."""
    stated = {name_key(entry.name): entry.colour for entry in further if not isinstance(entry.colour, DefaultColour)}
    return tuple(
        replace(entry, colour=stated.get(name_key(entry.name), entry.colour))
        if isinstance(entry.colour, DefaultColour)
        else entry
        for entry in legend
    )


def _in_legend_of(earlier: Labels, more: Labels) -> Labels:
    """Express ``more`` in the legend of the ``earlier`` labels, with notes on the classes that it adds."""
    names = [entry.name for entry in more.legend]
    known = [entry.name for entry in earlier.legend]
    matched = more.matched_to(_with_colours_stated_in(more.legend, earlier.legend))
    added = [entry.name for entry in matched.legend[len(known) :]]
    none_matches = len(added) == len(names)
    only_one_has_numbers = all(map(str.isdigit, names)) != all(map(str.isdigit, known))
    if none_matches and only_one_has_numbers:
        raise InputError(
            "{file} has the classes {names}, and {earlier} has {known}. "
            "Numbers cannot be matched to names: use the same in both files.",
            file=more.name,
            names=listing(names),
            earlier=earlier.name,
            known=listing(known),
        )
    if not added:
        return matched
    note = Note("{file} adds the classes {names}.", file=more.name, names=listing(added))
    return matched.noting(note, *slips_for(more.name, added, known))
