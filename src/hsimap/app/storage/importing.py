"""Taking the user's own labels into the app's file: the same pixels, classes and groups, and each label only once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import PurePath

import numpy as np
import rasterio.features
import shapely
from affine import Affine

from hsimap.app.storage.editor import editing
from hsimap.app.storage.label_file import IMPORTED, LABELS_FILE
from hsimap.app.storage.workspace import Workspace
from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.errors import InputError
from hsimap.core.groups import find_groups
from hsimap.core.labels import Labels
from hsimap.io.class_values import value_key
from hsimap.io.outputs.digests import digest_of
from hsimap.io.vectors.app_labels import PLOT, SUGGESTED
from hsimap.io.vectors.covering import pixels_under

MAX_LABELS = 20_000
_DRAWABLE = [shapely.GeometryType.POINT, shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON]


@dataclass(frozen=True)
class _Label:
    """A shape, and the indices of the pixels that it labels."""

    shape: shapely.Geometry
    pixels: Array


def library_of(labels: Labels | None) -> Labels | None:
    """The spectra among some labels, with their classes."""
    if labels is None or labels.library is None:
        return None
    spectra = labels.select(np.empty(0, np.int64)).without_empty_classes()
    return replace(spectra, name=labels.library.name, notes=(), coverage=(), losses=(), field=None)


def import_labels(workspace: Workspace, labels: Labels) -> list[str]:
    """Add those that were never taken in, so that what was changed or deleted since stays so. Returns notes."""
    name, keys = PurePath(labels.name).name, labels.grid.flatten(labels.positions)
    if workspace.sample_path.exists() and any(map(workspace.sample_path.samefile, labels.files)):
        raise InputError(f"{labels.name} is this folder's random sample, whose points never train. Leave it out.")
    found = list(_as_shapes(labels))
    if len(found) > MAX_LABELS:
        raise InputError(
            f"{labels.name} has {len(found):,} separate labels, and the app can edit up to {MAX_LABELS:,}. "
            "Give fewer, or use `hsimap classify`."
        )
    plots, added, overlapping = _plots(labels), 0, 0
    with editing(workspace, None) as editor:
        known = {row["digest"] for row in editor.edit.select(f"digest FROM {IMPORTED}")}
        is_taken, agrees = _against(labels, editor.file.drawn)
        entries = [labels.legend[labels.classes[label.pixels[0]]] for label in found]
        digests = [
            digest_of(np.sort(keys[label.pixels]).astype("<i8").tobytes(), value_key(entry.name).encode())
            for label, entry in zip(found, entries, strict=True)
        ]
        for label, entry, digest in zip(found, entries, digests, strict=True):
            if digest in known:
                continue
            editor.edit.insert(IMPORTED, {"digest": digest})
            if is_taken[label.pixels].any():
                overlapping += not agrees[label.pixels].all()
                continue
            cells = {PLOT: plots[label.pixels[0]] or None, SUGGESTED: int(labels.is_suggested[label.pixels[0]]) or None}
            editor.insert(label.shape, editor.class_like(entry).name, cells)
            added += 1
        for entry in compress(labels.legend, labels.spectrum_counts):
            editor.class_like(entry)
    notes = [f"Copied {added:,} labels from {name} to {LABELS_FILE}. Edits go only there."] if added else []
    if overlapping:
        notes.append(f"Left out {overlapping:,} new or changed labels of {name}, which overlap those in {LABELS_FILE}.")
    return notes


def _against(labels: Labels, others: Labels | None) -> tuple[Array, Array]:
    """Which of the labels' pixels the others have too, and which with the same class."""
    if others is None:
        return np.zeros(len(labels), bool), np.zeros(len(labels), bool)
    others = others.matched_to(labels.legend)
    ours, theirs = (some.grid.flatten(some.positions) for some in (labels, others))
    size = len(others.legend)
    return np.isin(ours, theirs), np.isin(ours * size + labels.classes, theirs * size + others.classes)


def _as_shapes(labels: Labels) -> Iterator[_Label]:
    """A feature keeps its shape if that labels just what it did. Any other pixels are outlined."""
    keys, left = labels.grid.flatten(labels.positions), np.ones(len(labels), bool)
    kinds = (labels.groups * len(labels.legend) + labels.classes) * 2 + labels.is_suggested
    for coverage in labels.coverage:
        owners = np.unique(coverage.owners)
        owners = owners[np.isin(shapely.get_type_id(coverage.shapes[owners]), _DRAWABLE)]
        positions, indices = pixels_under(coverage.shapes[owners], labels.grid)[0]
        covered = np.bincount(coverage.owners)
        for entries in indices_by_key(indices):
            owner, under = owners[indices[entries[0]]], np.unique(labels.grid.flatten(positions[entries]))
            pixels = np.searchsorted(keys, under).clip(max=len(keys) - 1)
            is_whole = len(under) == covered[owner] and np.array_equal(keys[pixels], under)
            if is_whole and not np.ptp(labels.classes[pixels]) and not np.ptp(kinds[pixels] % 2):
                left[pixels] = False
                yield _Label(coverage.shapes[owner], pixels)
    rest = np.flatnonzero(left)
    for patch in indices_by_key(find_groups(labels.positions[rest], kinds[rest])):
        yield _Label(outline_of(labels.positions[rest[patch]]), rest[patch])


def outline_of(positions: Array) -> shapely.Geometry:
    """A shape that labels just these (n, 2) pixels."""
    if len(positions) == 1:
        return shapely.Point(positions[0, ::-1] + 0.5)
    corner = positions.min(axis=0)
    image = np.zeros(positions.max(axis=0) - corner + 1, np.uint8)
    image[tuple((positions - corner).T)] = 1
    pieces = rasterio.features.shapes(image, image > 0, transform=Affine.translation(*corner[::-1]))
    return shapely.union_all([shapely.geometry.shape(piece) for piece, _ in pieces])


def _plots(labels: Labels) -> Array:
    """For each pixel the user's name of its plot. A group that has none, and whose parts do not touch, gets one."""
    plots = np.full(len(labels), "", object) if labels.plots is None else labels.plots.astype(object)
    patches = find_groups(labels.positions, labels.classes)
    for group in indices_by_key(labels.groups):
        if np.ptp(patches[group]) and (len(set(plots[group])) > 1 or not plots[group[0]]):
            plots[group] = "group at row {}, column {}".format(*labels.positions[group[0]])
    return plots
