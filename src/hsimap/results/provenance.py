"""Where a result came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hsimap.core.arrays import Array


@dataclass(frozen=True, kw_only=True)
class InputNames:
    """The names of a result's inputs, by the part that each played. One that played no part is None.

    Attributes
    ----------
    cube, lines, stack
        The image; the cubes of a mosaic; and the layers that were stacked on it.
    labels, field, test
        The training labels, their class column, and the test labels.
    later, later_labels
        For a map of change, the image of the later date and any labels for it. ``cube`` is then the earlier date.
    model
        The model that `predict` was given.
    map
        The class raster, if another tool made the map.
    area, zones
        The boundary of the map, and the zones in which its classes were counted.
    sample
        The random sample that measured the map.
    """

    cube: str | None = None
    lines: str | None = None
    later: str | None = None
    labels: str | None = None
    later_labels: str | None = None
    field: str | None = None
    test: str | None = None
    model: str | None = None
    map: str | None = None
    stack: str | None = None
    area: str | None = None
    zones: str | None = None
    sample: str | None = None

    def by_role(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name}

    @property
    def subject(self) -> str:
        """What the map is known by: its cube, or else the other tool's raster."""
        return self.cube or self.map or ""


@dataclass(frozen=True, kw_only=True)
class Job:
    """What `predict_all` needs to tell whether a cube is finished.

    Attributes
    ----------
    request
        A digest of the model, the options and the files that were named.
    files_read
        The fingerprint of each file that the cube was read from, by its path from the cube's folder. Those include
        the files that nobody named, such as the sources of a VRT.
    """

    request: str
    files_read: dict[str, str] | None


@dataclass(frozen=True, eq=False)
class TrainedSample:
    """The points of a random sample that trained a map, (n, 2), and the id of each one's held-out class."""

    positions: Array
    held_out_ids: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Provenance:
    """`Result.provenance`: what made a map, from what, and whether it is still as it was made.

    Attributes
    ----------
    made_by
        ``classify``, ``predict``, ``change`` or ``another tool``.
    inputs
        The name of each input by its role: ``cube``, ``labels``, ``model``, ``sample`` and so on.
    training_pixels
        The rows and columns, (n, 2), of the map's pixels whose labels trained the model. None if they are not known.
    trained_sample
        If a random sample is among those: its ``positions``, and the ``held_out_ids`` that models without them gave.
    lists_all_training
        Whether those are all of them. A model from hsimap 0.2 knows only some.
    is_edited
        Whether ``map.tif`` was changed after hsimap wrote it.
    files
        The files that were read to make the result. Saving it never replaces one of them.
    """

    made_by: Literal["classify", "predict", "change", "another tool"]
    inputs: InputNames
    training_pixels: Array | None = field(default=None, repr=False)
    trained_sample: TrainedSample | None = field(default=None, repr=False)
    lists_all_training: bool = False
    is_edited: bool = False
    files: tuple[Path, ...] = ()
    job: Job | None = field(default=None, repr=False)
