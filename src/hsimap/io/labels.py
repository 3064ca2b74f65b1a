"""Opening labels of any kind, and joining several files of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, listing, reading
from hsimap.core.labels import Labels
from hsimap.io.cubes import CubeSource, open_cube
from hsimap.io.formats import VECTOR_ENDINGS, existing, open_raster
from hsimap.io.label_raster import raster_labels
from hsimap.io.label_vector import is_vector, vector_labels
from hsimap.io.raster import array_raster
from hsimap.io.scenes import SCENES

LabelSource = Labels | Array | str | Path

_RASTER_ENDINGS = (".hdr", ".mat", ".npy", ".tif", ".tiff")


def open_labels(
    source: LabelSource,
    cube: CubeSource,
    field: str | None = None,
    *,
    group_field: str | None = None,
    layer: str | None = None,
) -> Labels:
    """Place labels on the pixels of a cube.

    Parameters
    ----------
    source
        Points or polygons in any vector format and CRS; or a raster, a .mat or .npy file or an
        array of rows × columns, with 0 for unlabelled; or ``indian-pines`` for its ground truth.
    field
        The column of a vector file that holds the class. Needed unless only one could.
    group_field
        A column, such as a plot or a tree, whose features are held out together.
    layer
        The layer of a vector file that has several.

    Examples
    --------
    >>> open_labels("indian-pines", "indian-pines")
    <Labels indian-pines: 10249 pixels in 16 classes>
    """
    cube = open_cube(cube)
    if isinstance(source, Labels):
        if source.grid != cube.grid:
            raise InputError(f"{source.name} was opened for another image than {cube.name}. Open it for this one.")
        return source
    if isinstance(source, str) and source in SCENES:
        scene = SCENES[source]()
        labels = raster_labels(scene.truth, cube)
        legend = tuple(replace(entry, name=scene.class_names[entry.id], alias=entry.name) for entry in labels.legend)
        return replace(labels, legend=legend).settled()
    if isinstance(source, str | Path):
        return _read(existing(source), cube, field, group_field, layer).settled()
    return raster_labels(array_raster("<label array>", np.asanyarray(source)), cube).settled()


def _read(path: Path, cube: Cube, field: str | None, group_field: str | None, layer: str | None) -> Labels:
    ending = path.suffix.lower()
    with reading(path, "labels"):
        if ending in VECTOR_ENDINGS or (ending not in _RASTER_ENDINGS and is_vector(path)):
            return vector_labels(path, cube, field, group_field, layer)
        labels = raster_labels(open_raster(path, axes=2), cube)
    unused = field or group_field or layer
    return labels.noting(f"{path} is a raster, so '{unused}' does not apply to it.") if unused else labels


def join_labels(files: Sequence[Labels]) -> Labels:
    """Add further labels to the first, matching classes by name. The first file's ids stand."""
    joined = files[0]
    for more in files[1:]:
        names, known = [entry.name for entry in more.legend], [entry.name for entry in joined.legend]
        more = more.matched_to(joined.legend)
        added = [entry.name for entry in more.legend[len(known) :]]
        if len(added) == len(names) and all(map(str.isdigit, names)) != all(map(str.isdigit, known)):
            raise InputError(
                f"{more.name} has the classes {listing(names)}, and {joined.name} has {listing(known)}. "
                "Numbers cannot be matched to names: use the same in both files."
            )
        if added:
            more = more.noting(f"{more.name} adds the classes {listing(added)}.")
        plots = [np.full(len(part), "") if part.plots is None else part.plots for part in (joined, more)]
        joined = Labels(
            f"{joined.name} and {more.name}",
            joined.grid,
            more.legend,
            np.concatenate([joined.positions, more.positions]),
            np.concatenate([joined.classes, more.classes]),
            np.concatenate(plots),
            joined.notes + more.notes,
        ).settled()
    return joined
