"""Copying the labels that the user starts with into ``labels.gpkg``.

They may come from any format, also a raster, and become points and polygons that can be edited. Read again, those give
the same pixels, classes and groups. The file keeps a digest of each label that it was ever given. So when the same
command is run again, no label is copied twice, and one that the user has changed or deleted in the app stays so.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import shapely

from hsimap.app.storage.editor import Editor, editing
from hsimap.app.storage.label_file import IMPORTED, LABELS_FILE
from hsimap.app.storage.workspace import Workspace
from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.errors import InputError
from hsimap.core.groups import find_groups
from hsimap.core.labels import Labels
from hsimap.core.messages import Command, File
from hsimap.core.notes import Note
from hsimap.io.class_values import value_key
from hsimap.io.outputs.digests import digest_of
from hsimap.io.vectors.app_labels import PLOT, SUGGESTED
from hsimap.io.vectors.covering import pixels_under
from hsimap.io.vectors.stacking import outline_of

MAX_LABELS = 20_000
_EDITABLE_TYPES = [shapely.GeometryType.POINT, shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON]


@dataclass(frozen=True)
class _Label:
    """A shape, and the pixels that it labels, as indices into the arrays of the user's `Labels`."""

    shape: shapely.Geometry
    pixels: Array


def library_of(labels: Labels | None) -> Labels | None:
    """Return only the library spectra among some labels, with their classes. None if there are none."""
    if labels is None or labels.library is None:
        return None
    spectra = labels.select(np.empty(0, np.int64)).without_empty_classes()
    return replace(spectra, name=labels.library.name, notes=(), coverage=(), losses=(), field=None)


def import_labels(workspace: Workspace, labels: Labels) -> list[Note]:
    """Copy those labels into the workspace that it was never given before. Returns notes on what was done."""
    if workspace.sample_path.exists() and any(map(workspace.sample_path.samefile, labels.files)):
        raise InputError(
            "{file} is this folder's random sample, which the app uses by itself. Leave it out.", file=labels.name
        )
    shapes = _as_shapes(labels)
    if len(shapes) > MAX_LABELS:
        raise InputError(
            "{file} has {count:,} separate labels, and the app can edit up to {most:,}. Give fewer, or use {classify}.",
            file=labels.name,
            count=len(shapes),
            most=MAX_LABELS,
            classify=Command("classify"),
        )
    with editing(workspace, title=None) as editor:
        copied, conflicting = _copy_new_labels(editor, labels, shapes)
        for library_class in compress(labels.legend, labels.spectrum_counts):
            editor.find_or_add_class(library_class)

    notes = []
    if copied:
        finding = "Copied {count:,} labels from {file} to {saved}. Edits go only there."
        notes.append(Note(finding, audience="analyst", count=copied, file=labels.name, saved=File(LABELS_FILE)))
    if conflicting:
        finding = "Left out {count:,} new or changed labels of {file}, which overlap those in {saved}."
        notes.append(Note(finding, audience="analyst", count=conflicting, file=labels.name, saved=File(LABELS_FILE)))
    return notes


def _copy_new_labels(editor: Editor, labels: Labels, shapes: list[_Label]) -> tuple[int, int]:
    """Insert each shape that is new and overlaps no saved label.

    Returns how many were inserted, and how many were left out although they say something else than the saved labels.
    """
    known_digests = {row["digest"] for row in editor.edit.query(f"SELECT digest FROM {IMPORTED}")}
    is_saved, is_saved_alike = _compare_with_saved(labels, editor.label_file.drawn)
    flat_pixels = labels.grid.flatten(labels.positions)
    plots = _plot_names(labels)
    copied = 0
    conflicting = 0
    for label in sorted(shapes, key=lambda label: -len(label.pixels)):  # so that no label hides a smaller one
        first_pixel = label.pixels[0]
        entry = labels.legend[labels.classes[first_pixel]]
        digest = _digest(flat_pixels[label.pixels], entry.name)
        if digest in known_digests:
            continue
        editor.edit.insert(IMPORTED, {"digest": digest})
        if not is_saved[label.pixels].any():
            cells = {PLOT: plots[first_pixel] or None, SUGGESTED: 1 if labels.is_suggested[first_pixel] else None}
            editor.insert(label.shape, editor.find_or_add_class(entry).name, cells)
            copied += 1
        elif not is_saved_alike[label.pixels].all():
            conflicting += 1
    return copied, conflicting


def _digest(flat_pixels: Array, class_name: str) -> str:
    """Identify a label by its pixels and its class, whichever file or format it comes from."""
    return digest_of(np.sort(flat_pixels).astype("<i8").tobytes(), value_key(class_name).encode())


def _compare_with_saved(labels: Labels, saved: Labels | None) -> tuple[Array, Array]:
    """Tell for each labelled pixel whether it has a saved label, and whether it has one of the same class."""
    if saved is None:
        return np.zeros(len(labels), bool), np.zeros(len(labels), bool)
    saved = saved.matched_to(labels.legend)
    pixels = labels.grid.flatten(labels.positions)
    saved_pixels = saved.grid.flatten(saved.positions)
    class_count = len(saved.legend)
    is_saved_alike = np.isin(pixels * class_count + labels.classes, saved_pixels * class_count + saved.classes)
    return np.isin(pixels, saved_pixels), is_saved_alike


def _as_shapes(labels: Labels) -> list[_Label]:
    """Turn labelled pixels into shapes: the user's own where those will do, and outlines of the remaining patches."""
    originals = list(_original_shapes(labels))
    has_shape = np.zeros(len(labels), bool)
    for label in originals:
        has_shape[label.pixels] = True
    remaining = np.flatnonzero(~has_shape)

    # Neighbouring pixels share an outline only if they agree in their group, their class and in being suggested.
    kinds = (labels.groups * len(labels.legend) + labels.classes) * 2 + labels.is_suggested
    patches = find_groups(labels.positions[remaining], kinds[remaining])
    patch_pixels = [remaining[members] for members in indices_by_key(patches)]
    return originals + [_Label(outline_of(labels.positions[pixels]), pixels) for pixels in patch_pixels]


def _original_shapes(labels: Labels) -> Iterator[_Label]:
    """Yield those of the user's points and polygons that label exactly the pixels under them, all in the same way.

    That leaves out lines, points with a radius, and polygons that lost some pixels to another class.
    """
    flat_pixels = labels.grid.flatten(labels.positions)  # sorted
    for coverage in labels.coverage:  # one for each vector file
        pixel_counts = np.bincount(coverage.owners)
        features = np.unique(coverage.owners)
        features = features[np.isin(shapely.get_type_id(coverage.shapes[features]), _EDITABLE_TYPES)]
        positions, feature_indices = pixels_under(coverage.shapes[features], labels.grid)[0]
        for members in indices_by_key(feature_indices):
            feature = features[feature_indices[members[0]]]
            under = np.unique(labels.grid.flatten(positions[members]))
            pixels = np.searchsorted(flat_pixels, under).clip(max=len(flat_pixels) - 1)
            is_exact = len(under) == pixel_counts[feature] and np.array_equal(flat_pixels[pixels], under)
            if is_exact and _all_equal(labels.classes[pixels]) and _all_equal(labels.is_suggested[pixels]):
                yield _Label(coverage.shapes[feature], pixels)


def _plot_names(labels: Labels) -> Array:
    """Return the plot of each labelled pixel, or "" for none. Labels of one plot are read again as one group.

    A group whose parts do not touch would fall apart, so it is given a made-up plot unless the user has named one.
    """
    plots = np.full(len(labels), "", object) if labels.plots is None else labels.plots.astype(object)
    patches = find_groups(labels.positions, labels.classes)
    for group in indices_by_key(labels.groups):
        is_scattered = not _all_equal(patches[group])
        has_one_plot = bool(plots[group[0]]) and _all_equal(plots[group])
        if is_scattered and not has_one_plot:
            row, column = labels.positions[group[0]]
            plots[group] = f"group at row {row}, column {column}"
    return plots


def _all_equal(values: Array) -> bool:
    return bool((values == values[0]).all())
