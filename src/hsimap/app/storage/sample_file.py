"""``sample.gpkg``, the stratified random sample that measures the map: its points, and their answers so far.

A point's answer is the class that the user sees there, which the file keeps in its column of reference classes.

The map learns from the answers only if the file has a row in the table ``hsimap_learning``. That table is not listed in
the GeoPackage, so a GIS does not show it. The choice thus belongs to one sample, and no later sample inherits it.
"""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from hsimap.app.storage.transactions import Table, Transaction
from hsimap.areas.held_out import MOST_UNANSWERED
from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.messages import File
from hsimap.io.class_values import value_key
from hsimap.io.geopackage import connect, has_table
from hsimap.io.labels.class_column import find_column, with_new_classes
from hsimap.io.labels.sample_layer import REFERENCE, strata_and_weights
from hsimap.io.outputs.digests import digest_of
from hsimap.io.outputs.layer_form import NEW_CLASS
from hsimap.io.outputs.point_layer import layer_about
from hsimap.io.vectors.ogr import read_ogr
from hsimap.io.vectors.placing import in_pixels, on_image
from hsimap.model.sample_training import FEWEST_ANSWERS

SAMPLE_FILE = "sample.gpkg"
SAMPLE_DATABASE = "drawn"  # its name in SQL, while it is attached to a transaction on the labels
CANNOT_TELL = "?"
_ANSWERS_PER_STRATUM = 2  # the fewest that give a variance, and so a confidence interval
_LEARNING = Table("hsimap_learning", SAMPLE_DATABASE)


@dataclass(frozen=True, kw_only=True, eq=False)
class SampleFile:
    """A snapshot of the file.

    Attributes
    ----------
    draw
        A name that tells this sample from any other. Extending the sample keeps it.
    stratum_names
        The classes of the map that it was drawn on.
    table, columns
        The layer of points, and the names of its columns.
    ids, positions, strata, answers
        For each point its id, its row and column, its stratum, and its answer, which is "" until it has one.
    weights
        For each point, its stratum's share of the map.
    learns
        Whether the map is to learn from the answers. Otherwise the sample is independent, and only measures the map.
    """

    draw: str
    stratum_names: tuple[str, ...]
    table: Table
    columns: tuple[str, ...]
    ids: Array
    positions: Array
    strata: Array
    answers: Array
    weights: Array
    learns: bool

    @property
    def points(self) -> object:
        """A value that is equal for two snapshots with the same points."""
        return self.ids.tolist(), self.positions.tolist()

    @cached_property
    def content(self) -> object:
        """A value that is equal for two snapshots with the same points and answers."""
        return self.points, self.answers.tolist()

    @property
    def is_complete(self) -> bool:
        return not len(self.unanswered)

    @property
    def answered(self) -> int:
        return len(self.ids) - len(self.unanswered)

    @property
    def gives_figures(self) -> bool:
        """Whether there are enough answers to measure a map. If the map learns from them, a few less may do."""
        return (self.learns and self.can_train) or bool(self.has_class.any() and not self.answers_needed)

    @cached_property
    def can_train(self) -> bool:
        """Whether there are enough answers both to train a map and to measure it."""
        strata = indices_by_key(self.strata)
        unanswered_share = sum(self.weights[stratum[0]] for stratum in strata if not self.has_class[stratum].any())
        return bool(self.has_class.sum() >= FEWEST_ANSWERS and unanswered_share <= MOST_UNANSWERED)

    @cached_property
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

    @property
    def listed_order(self) -> Array:
        """The indices of all points, in the order in which they are asked if each gets a class. It never changes."""
        return self._with_first_of_each_stratum_ahead(np.ones(len(self.ids), bool))

    @property
    def asking_order(self) -> Array:
        """The indices of all points, such that those with a class are in the order in which `unanswered` gave them."""
        return self._with_first_of_each_stratum_ahead(self.has_class)

    def _with_first_of_each_stratum_ahead(self, may_go_ahead: Array) -> Array:
        can_wait = np.ones(len(self.ids), bool)
        for stratum in indices_by_key(self.strata):
            candidates = stratum[may_go_ahead[stratum]]
            can_wait[candidates[:_ANSWERS_PER_STRATUM]] = False
        return np.argsort(can_wait, kind="stable")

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

    def cells_for(self, answer: str) -> dict[str, str | None]:
        """Return the cells that give a point this answer."""
        cells: dict[str, str | None] = {REFERENCE: answer or None}
        if NEW_CLASS in self.columns:  # a name that was typed there in a GIS would override the answer
            cells[NEW_CLASS] = None
        return cells


def store_learning(edit: Transaction, learns: bool) -> None:
    """Record whether the map is to learn from the sample that is attached to the transaction."""
    edit.connection.execute(f"CREATE TABLE IF NOT EXISTS {_LEARNING} (fid INTEGER PRIMARY KEY)")
    rows = edit.query(f"SELECT fid FROM {_LEARNING}")
    if learns and not rows:
        edit.insert(_LEARNING, {"fid": 1})
    elif not learns:
        for row in rows:
            edit.delete(_LEARNING, row["fid"])


def _read_learning(path: Path) -> bool:
    with closing(connect(path)) as connection:
        if not has_table(connection, _LEARNING.name):
            return False
        return bool(connection.execute(f"SELECT 1 FROM {_LEARNING.name}").fetchall())


def read_sample_file(path: Path, cube: Cube) -> SampleFile:
    name = File(path.name)
    with reading(name, "a sample", "Move it out of the folder."):
        stored = read_ogr(path)
        table = with_new_classes(stored)
        about = layer_about(path, table.layer)
        if about.get("kind") != "sample":
            raise InputError(
                "{file} is no sample of hsimap's, and is left as it is. Move it out of the folder.", file=name
            )
        learns = _read_learning(path)
        first_points = about["points"] - sum(extension["points"] for extension in about.get("extensions", ()))
        draw = digest_of(repr((about["map"], about["seed"], first_points)).encode())
        stratum_names = tuple(str(stratum["name"]) for stratum in about["strata"])
    shapes = in_pixels(table, cube.name, cube.grid)[0]
    points, table_rows = shapely.get_coordinates(shapes, return_index=True)
    are_single_points = len(table_rows) == len(set(table_rows))
    if not are_single_points or not on_image(points, cube.grid).all():
        raise InputError(
            "{file} has points that do not lie on {cube}. Move it out of the folder.", file=name, cube=cube.name
        )
    strata, weights = strata_and_weights(table)
    answers = table.columns[find_column(name, table.columns, REFERENCE)]
    return SampleFile(
        draw=draw,
        stratum_names=stratum_names,
        table=Table(table.layer or "", SAMPLE_DATABASE),
        columns=tuple(stored.columns),
        ids=table.ids[table_rows].astype(np.int64),
        positions=np.floor(points[:, ::-1]).astype(np.int64),
        strata=strata[table_rows],
        answers=answers[table_rows],
        weights=weights[table_rows],
        learns=learns,
    )
