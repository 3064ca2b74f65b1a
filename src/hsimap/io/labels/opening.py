"""Opening labels of any kind, and joining several files of them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid
from hsimap.core.labels import Labels
from hsimap.core.messages import listing
from hsimap.core.spelling import slips_for
from hsimap.io.cubes import CubeSource, open_cube
from hsimap.io.feature_files import read_feature_file
from hsimap.io.labels.class_column import with_new_classes
from hsimap.io.labels.from_features import feature_labels
from hsimap.io.labels.from_library import library_labels, read_library
from hsimap.io.labels.from_raster import raster_labels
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
        of rows × columns. Or a picture with one colour for each class. Or a spectral library: ENVI's .sli, or a table
        of spectra. Or a benchmark scene's name, for its ground truth.
    cube
        The image, or anything that `open_cube` takes.
    field
        The column that holds the class. Needed unless only one could.
    group_field
        A column, such as a plot or a tree, whose features are held out together.
    layer
        The layer, sheet or array of a file or an xarray Dataset that has several.
    crs
        The labels' CRS, if they have none or a wrong one; or ``pixels`` or ``pixels-from-1``.
    point_radius
        A point also labels the pixels whose centres lie within this many metres.
    style
        A QGIS .qml with class names and colours, in place of the one beside or inside the file.
    encoding
        That of a CSV, ROI, shapefile or classification header, if it is not UTF-8.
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
    - In a raster, ENVI's classes ``Unclassified`` and ``Masked Pixels`` are unlabelled. 0 is a class only where another
      nodata value covers most of the raster.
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
        if source.grid != cube.grid or (source.library and source.library.spectra.shape[1] != len(cube.bands)):
            raise InputError(f"{source.name} was opened for another image than {cube.name}. Open it for this one.")
        return source
    _check_options(point_radius, encoding)
    frame, style_file = parse_frame(crs), existing(style) if style else None
    if isinstance(source, str) and source in SCENES:
        raster = replace(scene_truth(source, layer, data), nodata=0)
    else:
        source = existing(source) if isinstance(source, str | Path) else source
        with reading(source if isinstance(source, Path) else f"This {type(source).__name__}", "labels"):
            if isinstance(source, Path) and (library := read_library(source, layer, encoding)):
                return library_labels(library, cube, field, style_file)
            if (table := read_features(source, cube, layer, frame, encoding)) is not None:
                if len(cube.parts) > 1 and isinstance(table.frame, Pixels):
                    raise InputError(
                        f"{table.name} gives rows and columns, which do not say which of several cubes is meant. "
                        "Give the labels in map coordinates, as a vector file."
                    )
                labels = feature_labels(table, cube, field, group_field, point_radius, style_file)
                return replace(labels, files=files_among(source, style)).settled()
            if isinstance(source, Path):
                refuse_labels_among_bands(source, cube)
                raster = open_raster(source, Request(2, layer, encoding=encoding))
                raster = raster if style_file else _with_style_beside(raster)
            else:
                raster = raster_in_memory("label", source, Request(2, layer))
    if unused := field or group_field or (point_radius and "--point-radius"):
        raster = raster.noting(f"{raster.name} is a raster, so '{unused}' does not apply to it.")
    if frame is not None:
        grid = Grid(*raster.grid.shape) if isinstance(frame, Pixels) else replace(raster.grid, crs=frame)
        raster = replace(raster, grid=grid)
    labels = raster_labels(replace(raster, styles=given_style(style_file)) if style_file else raster, cube)
    return replace(labels, files=files_among(source, style)).settled()


def _check_options(point_radius: float, encoding: str | None) -> None:
    if not 0 <= point_radius < math.inf:
        raise InputError(f"The point radius must be 0 or more metres, not {point_radius}.")
    try:
        "x".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"There is no encoding '{encoding}'. Usual ones are utf-8, cp1252, gbk and utf-16.") from None


def read_features(
    source: object, cube: Cube, layer: str | None, frame: Frame, encoding: str | None
) -> FeatureTable | None:
    """The features of a file or a GeoDataFrame. None for anything else, such as a raster."""
    if isinstance(source, Path):
        table = read_feature_file(source, cube.name, cube.grid, layer, frame, encoding)
    else:
        table = read_geodata("label", source).in_frame(frame) if is_geodata(source) else None
    return table and with_new_classes(table)


def _with_style_beside(raster: Raster) -> Raster:
    styles, source = raster_style(Path(raster.name))
    note = f"{raster.name}: class names and colours come from {source}."
    return replace(raster, styles=styles).noting(note) if styles else raster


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
        band_counts = {labels.library.spectra.shape[1] for labels in (joined, more) if labels.library}
        if more.grid != joined.grid or len(band_counts) > 1:
            raise InputError(
                f"{more.name} was opened for another image than {joined.name}. Open both for the same one."
            )
        names, known = [entry.name for entry in more.legend], [entry.name for entry in joined.legend]
        more = more.matched_to(joined.legend)
        added = [entry.name for entry in more.legend[len(known) :]]
        if len(added) == len(names) and all(map(str.isdigit, names)) != all(map(str.isdigit, known)):
            raise InputError(
                f"{more.name} has the classes {listing(names)}, and {joined.name} has {listing(known)}. "
                "Numbers cannot be matched to names: use the same in both files."
            )
        if added:
            more = more.noting(f"{more.name} adds the classes {listing(added)}.", *slips_for(more.name, added, known))
        joined = joined.followed_by(more).settled()
    return joined
