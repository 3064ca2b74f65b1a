"""Labels from a table of points, lines and polygons, with a record of what became of each."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.label_features import FeatureCoverage
from hsimap.core.labels import Labels, name_key
from hsimap.core.messages import listing
from hsimap.core.notes import caution
from hsimap.core.spelling import slips_among
from hsimap.io.class_values import read_classes, styled
from hsimap.io.labels.class_column import (
    class_cells,
    column_to_fill_in,
    find_column,
    has_column,
    is_from_suggest,
    is_suggested,
    only_candidate,
)
from hsimap.io.labels.sample_layer import REFERENCE, STRATUM, WEIGHT, as_class_names, is_sample, point_weights
from hsimap.io.styles import given_style, vector_style
from hsimap.io.vectors.covering import pixels_under, single_parts
from hsimap.io.vectors.feature_table import FeatureTable
from hsimap.io.vectors.placing import FAR, in_pixels


def feature_labels(
    table: FeatureTable, cube: Cube, field: str | None, group_field: str | None, radius: float, style: Path | None
) -> Labels:
    """Label the pixels under each feature with the class in its ``field``."""
    name, notes = table.name, list(table.notes)
    has_shape = shapely.get_num_coordinates(table.shapes) > 0
    if not has_shape.any():
        raise InputError(next(iter(table.faults.values()), f"No feature of {name} has a geometry that can be read."))
    if table.class_column and not has_column(table.columns, field):
        field = table.class_column
    elif to_fill_in := column_to_fill_in(table.columns, field):
        field = to_fill_in
    elif field is None:
        field = only_candidate(name, {column: cells[has_shape] for column, cells in table.columns.items()})
        notes.append(f"{name}: the classes were taken from the column '{field}'.")
    field = find_column(name, table.columns, field)
    values = class_cells(name, table.columns, field)
    if sampled := is_sample(table):
        values = as_class_names(table, values)
    elif {REFERENCE, STRATUM} <= set(map(name_key, table.columns)):
        notes.append(
            caution(
                f"{name} has strata but no column '{WEIGHT}' with their shares of the map, so its points count "
                "equally. Add that column for figures that describe the map."
            )
        )
    named = values != ""
    if faulty := [fault for row, fault in table.faults.items() if named[row]]:
        raise InputError(faulty[0])

    usable = np.flatnonzero(named & has_shape)
    if not len(usable):
        raise InputError(f"No feature of {name} has both a class and a geometry.")
    legend, classes, class_notes = read_classes(name, values[usable].tolist())
    styles = table.styles if field == table.class_column else {}
    styles = given_style(style, [column for column in table.columns if column != field]) if style else styles
    if not styles:
        styles, source = vector_style(Path(name), table.layer, field)
        notes += [f"{name}: class names and colours come from {source}."] if styles else []
    legend = styled(legend, styles)

    placed, placing_notes = in_pixels(table, cube.name, cube.grid)
    positions, owners, parts, outranked = _covered_pixels(placed[usable], classes, cube.grid, radius)
    if not len(positions):
        raise InputError(
            f"The labels miss the image: {name} {_extent(placed[usable])}, and {cube.name} has {cube.grid}. Check that "
            "they belong to this scene. If their CRS is missing or wrong, give it with --crs, or --crs pixels."
        )
    if radius and not np.isin(shapely.get_dimensions(placed[usable]), 0).any():
        notes.append(f"{name} has no points, so --point-radius changes nothing.")
    left, top, right, bottom = shapely.bounds(placed).T
    on_image = np.isin(np.arange(len(values)), usable[owners])
    overhangs = (np.minimum(left, top) < -0.5) | (right > cube.grid.columns + 0.5) | (bottom > cube.grid.rows + 0.5)
    problems = {
        "no class": ~named,
        "no geometry": named & ~has_shape,
        "off the image": named & has_shape & ~on_image,
        "partly off the image": on_image & overhangs,
    }
    class_names = values.copy()
    class_names[usable] = [legend[index].name for index in classes]
    coverage = FeatureCoverage(
        file=name,
        id_word=table.id_word,
        ids=table.ids,
        classes=class_names,
        shapes=placed,
        problems=problems,
        owners=usable[owners],
        pixels=cube.grid.flatten(positions),
        outranked=outranked,
    )
    notes += slips_among(name, Counter(class_names[usable]))
    notes += [*class_notes, *placing_notes, *_problem_notes(coverage, field)]

    passed_over = pixels_under(placed[~named & has_shape & is_from_suggest(table.columns)], cube.grid)[0][0]
    owners, plots, group_field = owners[~outranked], None, group_field or table.group_column
    has_fixed_columns = table.class_column or is_from_suggest(table.columns)
    if group_field and (has_column(table.columns, group_field) or not has_fixed_columns):
        plots = table.columns[find_column(name, table.columns, group_field)][usable][owners].astype(str)
    strata = weights = None
    if sampled:
        strata, weights = point_weights(table, usable[owners], cube.grid.flatten(positions[~outranked]))
    suggested = np.full(len(values), is_suggested(table.columns)) if table.suggested is None else table.suggested
    labels = Labels(
        name,
        cube.grid,
        legend,
        positions=positions[~outranked],
        classes=classes[owners],
        plots=plots,
        notes=tuple(notes),
        coverage=(coverage,),
        suggested=suggested[usable[owners]],
        field=None if table.class_column else field,
        passed_over=tuple(map(tuple, passed_over.tolist())),
        ties=parts[~outranked],
        strata=strata,
        weights=weights,
    )
    held_out = np.isin(cube.grid.flatten(labels.positions), cube.grid.flatten(held_out_pixels(table, cube)))
    return labels.without(held_out, "points of the random sample")


def held_out_pixels(table: FeatureTable, cube: Cube) -> Array:
    """The rows and columns, (n, 2), that none of a table's features may label."""
    if table.held_out is None:
        return np.empty((0, 2), np.int64)
    return pixels_under(in_pixels(replace(table, shapes=table.held_out), cube.name, cube.grid)[0], cube.grid)[0][0]


def _covered_pixels(shapes: Array, classes: Array, grid: Grid, radius: float) -> tuple[Array, Array, Array, Array]:
    """Each pixel once for each shape over it: its position, that shape and its part, and whether it yields there."""
    pieces, owner_of = single_parts(shapes)
    (firm, weak), classes = pixels_under(pieces, grid, radius), classes[owner_of]
    firm_keys, weak_keys = grid.flatten(firm[0]), grid.flatten(weak[0])
    agrees = np.isin(weak_keys << 8 | classes[weak[1]], firm_keys << 8 | classes[firm[1]])
    outranked = np.append(np.zeros(len(firm_keys), bool), np.isin(weak_keys, firm_keys) & ~agrees)
    positions, parts = np.concatenate([firm[0], weak[0]]), np.append(firm[1], weak[1])
    once = np.unique(grid.flatten(positions) * len(shapes) + owner_of[parts], return_index=True)[1]
    return positions[once], owner_of[parts[once]], parts[once], outranked[once]


def _problem_notes(coverage: FeatureCoverage, field: str) -> list[str]:
    size = len(coverage.ids)
    beaten = (np.bincount(coverage.owners, minlength=size) > 0) & ~np.isin(
        np.arange(size), coverage.owners[~coverage.outranked]
    )
    which = {
        f"have an empty '{field}'": coverage.problems["no class"],
        "have no readable geometry": coverage.problems["no geometry"],
        "lie off the image": coverage.problems["off the image"],
        "are smaller than a pixel, and lie under another class": beaten,
    }
    return [
        f"{coverage.file}: skipped {skipped.sum():,} of {size:,} features, which {cause} "
        f"({coverage.id_word} {listing(coverage.ids[skipped], 10)})."
        for cause, skipped in which.items()
        if skipped.any()
    ]


def _extent(shapes: Array) -> str:
    points = shapely.get_coordinates(shapes)
    if not len(points := points[np.abs(points).max(axis=1) < FAR]):
        return "has no place in the image's CRS"
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return f"spans rows {top:,.0f} to {bottom:,.0f} and columns {left:,.0f} to {right:,.0f}"
