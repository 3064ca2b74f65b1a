"""The layer that `hsimap sample` writes, as it comes back filled in, perhaps in another format.

The strata of a sample, pixel by pixel. Its GeoPackage carries them, so that it can assess a later map.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.labels import name_key
from hsimap.core.messages import listing
from hsimap.io.class_values import value_key
from hsimap.io.labels.class_column import SAMPLE_COLUMNS, find_column
from hsimap.io.outputs.point_layer import layer_about
from hsimap.io.vectors.feature_table import FeatureTable


@dataclass(frozen=True)
class SampledGround:
    """``image`` has h + 1 in the stratum with ``ids[h]``, ``names[h]`` and the share ``weights[h]``, or else 0."""

    image: Array
    ids: Array
    names: Array
    weights: Array

    def to_bytes(self) -> bytes:
        np.savez_compressed(file := BytesIO(), **vars(self))
        return file.getvalue()

    def ids_at(self, positions: Array) -> Array:
        """The id of the stratum at each (row, column), or NaN."""
        return np.append(np.nan, self.ids)[self.image[tuple(positions.T)]]


def refuse_lost_classes(sample: str, unknown: Iterable[str], earlier: Iterable[str]) -> None:
    """Answers that are ``unknown`` to a map count as its errors, which is wrong if it only calls them otherwise."""
    keys = set(map(value_key, earlier))
    if lost := [name for name in unknown if value_key(name) in keys]:
        raise InputError(
            f"{sample} has reference labels with classes of the earlier map that this one does not know: "
            f"{listing(lost)}. If they were renamed, divided or merged without --merge, give those points the new "
            "classes. If they were dropped, type a new name, such as 'other'."
        )


def read_sampled_ground(path: Path) -> SampledGround | None:
    """None for a sample of format 1, and for one that was saved as another file."""
    from hsimap.io.outputs.point_layer import layer_attachment  # pyogrio loads pandas, wherever that is installed

    with reading(path, "a sample", "Change nothing in it but the reference."):
        if (attachment := layer_attachment(path)) is None:
            return None
        with np.load(BytesIO(attachment)) as arrays:
            return SampledGround(**arrays)


FORMAT_VERSION = 2
REFERENCE, STRATUM, WEIGHT = SAMPLE_COLUMNS
#: What people type where they cannot tell.
NO_ANSWER = {"", "?", "??", "-", "na", "n/a", "#n/a", "nan", "null", "unknown"}


def has_sample_columns(table: FeatureTable) -> bool:
    return set(SAMPLE_COLUMNS) <= set(map(name_key, table.columns))


def strata_and_weights(table: FeatureTable) -> tuple[Array, Array]:
    """Each row's stratum, and that stratum's share of the map. Both are NaN for a row that was added."""
    with reading(table.name, "a sample", "Change nothing in it but the reference."):
        strata, weights = (
            np.array([float(cell.replace(",", ".") or "nan") for cell in table.columns[column]])
            for column in (find_column(table.name, table.columns, key) for key in (STRATUM, WEIGHT))
        )
    return strata, weights


def is_sample(table: FeatureTable) -> bool:
    """Whether it has strata and weights, with one share of the map for each stratum. Other tools weight otherwise."""
    if not {STRATUM, WEIGHT} <= set(map(name_key, table.columns)):
        return False
    try:
        pairs = np.column_stack(strata_and_weights(table))
    except ValueError:
        return False
    strata, weights = np.unique(pairs[np.isfinite(pairs).all(axis=1)], axis=0).T
    return len(set(strata)) == len(strata) > 0 and weights.min() >= 0 and weights.sum() < 1.1


def as_class_names(table: FeatureTable, references: Array) -> Array:
    """A sample's reference labels, with the names of its map's classes for their ids, and empty where it has none."""
    strata = layer_about(Path(table.name), table.layer).get("strata", [])
    names = {value_key(entry["name"]): entry["name"] for entry in strata}
    ids = {str(entry["id"]): entry["name"] for entry in strata}
    numbers = {key for key in map(value_key, references) if key.isdigit()}
    meanings = dict.fromkeys(NO_ANSWER, "") | names | (ids if numbers <= ids.keys() and numbers - names.keys() else {})
    return np.array([meanings.get(value_key(reference), reference) for reference in references], object)


def point_weights(table: FeatureTable, rows: Array, pixels: Array) -> tuple[Array, Array]:
    """The stratum of these filled-in rows, and the share of the map that each stands for; 0 for one that was added."""
    strata, weights = (values[rows] for values in strata_and_weights(table))
    drawn, strata = np.isfinite(strata), np.nan_to_num(strata).astype(np.int64)
    index = np.unique(strata, return_inverse=True)[1]
    points = np.bincount(index[np.unique(pixels, return_index=True)[1]], minlength=len(index))  # a copied row is none
    return strata, drawn * np.fmax(weights, 1e-9) / points[index].clip(1)  # a tiny weight may be rounded to 0
