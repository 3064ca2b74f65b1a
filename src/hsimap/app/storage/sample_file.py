"""``sample.gpkg``, the stratified random sample that measures the map: its points, and their answers so far.

A point's answer is the class that the user sees there, which the file keeps in its column of reference classes.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from hsimap.app.storage.transactions import Table
from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.messages import File
from hsimap.io.class_values import value_key
from hsimap.io.labels.class_column import find_column, with_new_classes
from hsimap.io.labels.sample_layer import REFERENCE, strata_and_weights
from hsimap.io.outputs.point_layer import layer_about
from hsimap.io.vectors.ogr import read_ogr
from hsimap.io.vectors.placing import in_pixels, on_image

SAMPLE_FILE = "sample.gpkg"
SAMPLE_DATABASE = "drawn"  # its name in SQL, while it is attached to a transaction on the labels
CANNOT_TELL = "?"
_ANSWERS_PER_STRATUM = 2  # the fewest that give a variance, and so a confidence interval


@dataclass(frozen=True, kw_only=True, eq=False)
class SampleFile:
    """A snapshot of the file.

    Attributes
    ----------
    table, columns
        The layer of points, and the names of its columns.
    ids, positions, strata, answers
        For each point its id, its row and column, its stratum, and its answer, which is "" until it has one.
    """

    table: Table
    columns: tuple[str, ...]
    ids: Array
    positions: Array
    strata: Array
    answers: Array

    @property
    def content(self) -> object:
        """A value that is equal for two snapshots with the same points and answers."""
        return self.ids.tolist(), self.positions.tolist(), self.answers.tolist()

    @property
    def has_class(self) -> Array:
        """Whether each point has a class as its answer. One that the user could not tell has none."""
        return np.array([value_key(answer) not in ("", CANNOT_TELL) for answer in self.answers], bool)

    @property
    def answers_needed(self) -> int:
        """How many more answers it takes until there are figures."""
        return int(self._is_needed.sum())

    @cached_property
    def unanswered(self) -> Array:
        """The indices of the points without an answer, in the order in which they are asked.

        The file's order is random. The points that the first figures need go ahead. Within each stratum the order
        stays, so the answered points are always a random sample of it.
        """
        can_wait = (self.answers == "") & ~self._is_needed
        return np.concatenate([np.flatnonzero(self._is_needed), np.flatnonzero(can_wait)])

    @cached_property
    def _is_needed(self) -> Array:
        """Whether each point is among the first unanswered ones of a stratum that still has too few answers."""
        is_unanswered = self.answers == ""
        has_class = self.has_class
        is_needed = np.zeros(len(self.ids), bool)
        for stratum in indices_by_key(self.strata):
            missing = max(_ANSWERS_PER_STRATUM - has_class[stratum].sum(), 0)
            unanswered = stratum[is_unanswered[stratum]]
            is_needed[unanswered[:missing]] = True
        return is_needed


def read_sample_file(path: Path, cube: Cube) -> SampleFile:
    name = File(path.name)
    with reading(name, "a sample", "Move it out of the folder."):
        stored = read_ogr(path)
        table = with_new_classes(stored)
        if layer_about(path, table.layer).get("kind") != "sample":
            raise InputError(
                "{file} is no sample of hsimap's, and is left as it is. Move it out of the folder.", file=name
            )
    shapes = in_pixels(table, cube.name, cube.grid)[0]
    points, table_rows = shapely.get_coordinates(shapes, return_index=True)
    are_single_points = len(table_rows) == len(set(table_rows))
    if not are_single_points or not on_image(points, cube.grid).all():
        raise InputError(
            "{file} has points that do not lie on {cube}. Move it out of the folder.", file=name, cube=cube.name
        )
    strata, _ = strata_and_weights(table)
    answers = table.columns[find_column(name, table.columns, REFERENCE)]
    return SampleFile(
        table=Table(table.layer or "", SAMPLE_DATABASE),
        columns=tuple(stored.columns),
        ids=table.ids[table_rows].astype(np.int64),
        positions=np.floor(points[:, ::-1]).astype(np.int64),
        strata=strata[table_rows],
        answers=answers[table_rows],
    )
