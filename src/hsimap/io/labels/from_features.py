"""Labels from a table of points, lines and polygons.

The steps are to find the class column, to make the legend, and to rasterise the shapes onto the image's grid. A record
of the pixels under each feature stays with the labels, so that later notes can name the features that they concern.
"""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.label_features import FeatureCoverage
from hsimap.core.labels import Labels, Legend
from hsimap.core.messages import Option, listing
from hsimap.core.notes import Note, caution
from hsimap.core.spelling import slips_among
from hsimap.io.class_values import read_classes, styled
from hsimap.io.labels.class_column import (
    class_cells,
    column_to_fill_in,
    find_column,
    has_column,
    has_columns,
    is_from_suggest,
    is_suggested,
    only_candidate,
)
from hsimap.io.labels.sample_layer import (
    REFERENCE,
    STRATUM,
    WEIGHT,
    as_class_names,
    is_sample,
    point_weights,
    stated_population,
)
from hsimap.io.styles import given_style, vector_style
from hsimap.io.vectors.covering import pixels_under, single_parts
from hsimap.io.vectors.feature_table import FeatureTable
from hsimap.io.vectors.placing import FAR, in_pixels

_OVERHANG = 0.5  # pixels by which a shape may pass the image's edge without being reported


@dataclass(frozen=True)
class _FeaturePixels:
    """Each pixel, once for every feature that covers it.

    Attributes
    ----------
    positions
        The row and column, (n, 2).
    features
        The feature's row in the table.
    classes
        The feature's index in the legend.
    parts
        A number for the single point, line or polygon, of which a feature may have several.
    outranked
        Whether a feature of another class takes precedence at this pixel. `pixels_under` has the rule.
    """

    positions: Array
    features: Array
    classes: Array
    parts: Array
    outranked: Array


def feature_labels(
    table: FeatureTable, cube: Cube, field: str | None, group_field: str | None, radius: float, style: Path | None
) -> Labels:
    """Label the pixels under each feature with the class in its ``field``. `open_labels` explains the arguments.

    A pixel appears once for each feature over it, until the caller calls `Labels.settled`.
    """
    has_shape = shapely.get_num_coordinates(table.shapes) > 0
    _check_any_shape(table, has_shape)
    field, field_notes = _class_field(table, field, has_shape)
    values = class_cells(table.name, table.columns, field)
    is_stratified_sample = is_sample(table)
    if is_stratified_sample:
        values = as_class_names(table, values)
    has_class = values != ""
    usable = _usable_rows(table, has_class, has_shape)

    legend, classes, class_notes = read_classes(table.name, values[usable].tolist())
    legend, style_notes = _styled_legend(legend, table, field, style)
    class_names = values.copy()
    class_names[usable] = [legend[index].name for index in classes]

    shapes, placing_notes = in_pixels(table, cube.name, cube.grid)
    covered = _rasterise(shapes, usable, classes, cube.grid, radius)
    if not len(covered.positions):
        raise _labels_miss_image(table.name, shapes[usable], cube)
    coverage = FeatureCoverage(
        file=table.name,
        id_word=table.id_word,
        ids=table.ids,
        classes=class_names,
        shapes=shapes,
        problems=_feature_problems(shapes, has_class, has_shape, covered, cube.grid),
        owners=covered.features,
        pixels=cube.grid.flatten(covered.positions),
        outranked=covered.outranked,
    )
    notes = (
        *table.notes,
        *field_notes,
        *([] if is_stratified_sample else _missing_weight_notes(table)),
        *style_notes,
        *_unused_radius_notes(table.name, shapes[usable], radius),
        *slips_among(table.name, Counter(class_names[usable])),
        *class_notes,
        *placing_notes,
        *_skipped_feature_notes(coverage, field),
    )

    kept = ~covered.outranked
    features = covered.features[kept]
    unanswered_suggestions = shapes[~has_class & has_shape & is_from_suggest(table.columns)]
    passed_over = _positions_under(unanswered_suggestions, cube.grid)
    labels = Labels(
        table.name,
        cube.grid,
        legend,
        positions=covered.positions[kept],
        classes=covered.classes[kept],
        plots=_plots(table, group_field, features),
        notes=notes,
        coverage=(coverage,),
        suggested=_suggested_features(table)[features],
        field=None if table.class_column else field,
        passed_over=tuple(map(tuple, passed_over.tolist())),
        ties=covered.parts[kept],
    )
    if is_stratified_sample:
        strata, weights = point_weights(table, features, coverage.pixels[kept])
        labels = replace(labels, strata=strata, weights=weights, population=stated_population(table))
    is_held_out = np.isin(coverage.pixels[kept], cube.grid.flatten(held_out_pixels(table, cube)))
    return labels.without(is_held_out, "points of the random sample")


def held_out_pixels(table: FeatureTable, cube: Cube) -> Array:
    """Return the rows and columns, (n, 2), that none of a table's features may label."""
    if table.held_out is None:
        return np.empty((0, 2), np.int64)
    points, _ = in_pixels(replace(table, shapes=table.held_out), cube.name, cube.grid)
    return _positions_under(points, cube.grid)


def _positions_under(shapes: Array, grid: Grid) -> Array:
    firm, _ = pixels_under(shapes, grid)
    return firm.positions


def _check_any_shape(table: FeatureTable, has_shape: Array) -> None:
    if has_shape.any():
        return
    if table.faults:
        raise InputError(next(iter(table.faults.values())))
    raise InputError("No feature of {file} has a geometry that can be read.", file=table.name)


def _class_field(table: FeatureTable, field: str | None, has_shape: Array) -> tuple[str, list[Note]]:
    """Return the name of the class column, and a note if it had to be guessed.

    ``field`` may be meant for another file of labels, so a table that lacks it falls back on its format's own column.
    """
    notes = []
    answer_column = column_to_fill_in(table.columns, field)
    if table.class_column and not has_column(table.columns, field):
        field = table.class_column
    elif answer_column:
        field = answer_column
    elif field is None:
        field = only_candidate(table.name, {column: cells[has_shape] for column, cells in table.columns.items()})
        notes.append(Note("{file}: the classes were taken from the column '{field}'.", file=table.name, field=field))
    return find_column(table.name, table.columns, field), notes


def _usable_rows(table: FeatureTable, has_class: Array, has_shape: Array) -> Array:
    """Return the rows that have both a class and a shape. A row with a class and an unreadable shape is refused."""
    for row, fault in table.faults.items():
        if has_class[row]:
            raise InputError(fault)
    usable = np.flatnonzero(has_class & has_shape)
    if not len(usable):
        raise InputError("No feature of {file} has both a class and a geometry.", file=table.name)
    return usable


def _styled_legend(legend: Legend, table: FeatureTable, field: str, style: Path | None) -> tuple[Legend, list[Note]]:
    """Apply the user's ``style``, or else the format's own names and colours, or else a QGIS style near the file."""
    if style:
        other_columns = [column for column in table.columns if column != field]
        return styled(legend, given_style(style, other_columns)), []
    if table.styles and field == table.class_column:
        return styled(legend, table.styles), []
    styles, source = vector_style(Path(table.name), table.layer, field)
    notes = []
    if styles:
        notes.append(Note("{file}: class names and colours come from {source}.", file=table.name, source=source))
    return styled(legend, styles), notes


def _rasterise(shapes: Array, rows: Array, classes: Array, grid: Grid, radius: float) -> _FeaturePixels:
    """Find the pixels under ``shapes[rows]``, which are in pixel coordinates and have these ``classes``."""
    part_shapes, shape_of_part = single_parts(shapes[rows])
    class_of_part = classes[shape_of_part]
    firm, weak = pixels_under(part_shapes, grid, radius)
    firm_pixels = grid.flatten(firm.positions)
    weak_pixels = grid.flatten(weak.positions)

    # A class index fits into 8 bits, so one integer can stand for a pair of a pixel and a class.
    firm_pairs = firm_pixels << 8 | class_of_part[firm.owners]
    weak_pairs = weak_pixels << 8 | class_of_part[weak.owners]
    weak_is_outranked = np.isin(weak_pixels, firm_pixels) & ~np.isin(weak_pairs, firm_pairs)

    positions = np.concatenate([firm.positions, weak.positions])
    parts = np.append(firm.owners, weak.owners)
    outranked = np.append(np.zeros(len(firm_pixels), bool), weak_is_outranked)
    # Where a feature covers a pixel several times, the first entry stays, which is a firm one if there is any.
    pixel_and_shape = grid.flatten(positions) * len(rows) + shape_of_part[parts]
    _, first = np.unique(pixel_and_shape, return_index=True)
    return _FeaturePixels(
        positions=positions[first],
        features=rows[shape_of_part[parts[first]]],
        classes=class_of_part[parts[first]],
        parts=parts[first],
        outranked=outranked[first],
    )


def _feature_problems(
    shapes: Array, has_class: Array, has_shape: Array, covered: _FeaturePixels, grid: Grid
) -> dict[str, Array]:
    """Return, for each problem, a mask of the features that have it."""
    left, top, right, bottom = shapely.bounds(shapes).T
    starts_outside = np.minimum(left, top) < -_OVERHANG
    ends_outside = (right > grid.columns + _OVERHANG) | (bottom > grid.rows + _OVERHANG)
    is_on_image = np.isin(np.arange(len(shapes)), covered.features)
    return {
        "no class": ~has_class,
        "no geometry": has_class & ~has_shape,
        "off the image": has_class & has_shape & ~is_on_image,
        "partly off the image": is_on_image & (starts_outside | ends_outside),
    }


def _plots(table: FeatureTable, group_field: str | None, features: Array) -> Array | None:
    """Return the plot of each of these rows of the table, or None if there is no column of plots."""
    group_field = group_field or table.group_column
    if not group_field:
        return None
    # The user cannot be expected to have added the column to a file whose columns a program chose.
    has_fixed_columns = table.class_column or is_from_suggest(table.columns)
    if has_fixed_columns and not has_column(table.columns, group_field):
        return None
    column = find_column(table.name, table.columns, group_field)
    return table.columns[column][features].astype(str)


def _suggested_features(table: FeatureTable) -> Array:
    """Return a mask of the features that were chosen for being hard to classify."""
    if table.suggested is not None:
        return table.suggested
    return np.full(len(table.shapes), is_suggested(table.columns))


def _missing_weight_notes(table: FeatureTable) -> list[Note]:
    """Caution against a table that has strata, although it cannot be weighted as a stratified sample."""
    if not has_columns(table.columns, (REFERENCE, STRATUM)):
        return []
    note = caution(
        "{file} has strata but no column '{weight}' with their shares of the map, so its points count equally.",
        "Add that column for figures that describe the map.",
        file=table.name,
        weight=WEIGHT,
    )
    return [note]


def _unused_radius_notes(name: str, shapes: Array, radius: float) -> list[Note]:
    if not radius or (shapely.get_dimensions(shapes) == 0).any():
        return []
    option = Option("point_radius")
    return [Note("{file} has no points, so {radius} changes nothing.", audience="analyst", file=name, radius=option)]


def _skipped_feature_notes(coverage: FeatureCoverage, field: str) -> list[Note]:
    rows = np.arange(len(coverage.ids))
    covers_a_pixel = np.bincount(coverage.owners, minlength=len(rows)) > 0
    labels_a_pixel = np.isin(rows, coverage.owners[~coverage.outranked])
    skipped_by_cause = {
        f"have an empty '{field}'": coverage.problems["no class"],
        "have no readable geometry": coverage.problems["no geometry"],
        "lie off the image": coverage.problems["off the image"],
        "are smaller than a pixel, and lie under another class": covers_a_pixel & ~labels_a_pixel,
    }
    return [
        Note(
            "{file}: skipped {count:,} of {total:,} features, which {cause} ({id_word} {ids}).",
            file=coverage.file,
            count=skipped.sum(),
            total=len(rows),
            cause=cause,
            id_word=coverage.id_word,
            ids=listing(coverage.ids[skipped], 10),
        )
        for cause, skipped in skipped_by_cause.items()
        if skipped.any()
    ]


def _labels_miss_image(name: str, shapes: Array, cube: Cube) -> InputError:
    points = shapely.get_coordinates(shapes)
    points = points[np.abs(points).max(axis=1) < FAR]
    if len(points):
        left, top = points.min(axis=0)
        right, bottom = points.max(axis=0)
        extent = f"spans rows {top:,.0f} to {bottom:,.0f} and columns {left:,.0f} to {right:,.0f}"
    else:
        extent = "has no place in the image's CRS"
    return InputError(
        "The labels miss the image: {file} {extent}, and {image} has {grid}. Check that they belong to this scene. "
        "If their CRS is missing or wrong, give it with {crs}, or {pixels}.",
        file=name,
        extent=extent,
        image=cube.name,
        grid=cube.grid,
        crs=Option("crs"),
        pixels=Option("crs", "pixels"),
    )
