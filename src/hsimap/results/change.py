"""What a result of `change` has besides its map: the classes of the two dates, and how much went from each to each."""

from dataclasses import dataclass, field

from hsimap.core.arrays import Array
from hsimap.core.labels import Legend


@dataclass(frozen=True, kw_only=True)
class Transition:
    """One row of `Change.table`: the ground that was one class on the earlier date, and one on the later.

    Attributes
    ----------
    earlier, later
        The names of the two classes. They are equal for unchanged ground.
    id
        The class that shows this ground on the map of change. Transitions that were pooled share one.
    pixels, hectares
        A plain count of the map, which is not corrected for its errors. There are no hectares without a CRS.
    """

    earlier: str
    later: str
    id: int
    pixels: int
    hectares: float | None

    @property
    def name(self) -> str:
        return transition_name(self.earlier, self.later)


@dataclass(frozen=True, kw_only=True, eq=False)
class Change:
    """`Result.change`: the two dates behind a map of change. A raster whose file was deleted is None.

    Attributes
    ----------
    legend
        The classes of the two dates.
    table
        The from-and-to table, with a `Transition` for each pair of classes that has pixels. It is empty if the map was
        edited.
    members
        By the id of each changed class of the map, the names of the transitions that it stands for.
    earlier, later
        The class ids of each date, (rows, columns); 0 is nodata. They differ only where there is a transition.
    magnitude
        How far the spectra changed, (rows, columns), in standard deviations of unchanged ground. NaN is nodata.
    threshold
        The magnitude above which they count as changed.
    is_widespread
        Whether so much had changed that the threshold was taken from the unchanged ground, not from the whole scene.
    """

    legend: Legend
    table: tuple[Transition, ...]
    members: dict[int, list[str]]
    threshold: float
    is_widespread: bool
    earlier: Array | None = field(default=None, repr=False)
    later: Array | None = field(default=None, repr=False)
    magnitude: Array | None = field(default=None, repr=False)

    @property
    def date_classes(self) -> list[str]:
        """The names of the classes of the two dates."""
        return [entry.name for entry in self.legend]

    @property
    def possible_classes(self) -> list[str]:
        """The names of all that a point can be: each class, followed by every transition from it."""
        names = self.date_classes
        return [transition_name(first, second) for first in names for second in dict.fromkeys([first, *names])]


def transition_name(earlier: str, later: str) -> str:
    """Ground that kept its class goes by the name of that.

    >>> transition_name("forest", "cleared"), transition_name("forest", "forest")
    ('forest to cleared', 'forest')
    """
    return earlier if earlier == later else f"{earlier} to {later}"
