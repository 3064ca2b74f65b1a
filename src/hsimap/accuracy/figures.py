"""The figures that describe a map. Accuracies run from 0 to 1, and a figure that is undefined is None."""

from dataclasses import dataclass, field
from typing import Literal

#: Below this a map is little better than guessing.
POOR_KAPPA = 0.2


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """How often the map is right, and how that is known. Figures run from 0 to 1, and one that is undefined is None.

    Without test labels they are an *estimate* for the whole map, from labels that were held out at the map's own
    distances from them. Only a random sample measures a map: see `sample` and `assess`.

    Attributes
    ----------
    basis
        ``held-out groups`` for the estimate, ``test labels``, or ``held-out sample`` for a random sample that also
        trained the map, and whose points were each judged by a model that had not seen them.
    overall, overall_interval
        The share of the map that is right, and its likely range. With test labels, the share of those.
    overall_by_polygon, tested_polygons, polygon_confusion
        If the test labels are polygons: the share of them whose main class on the map is right, as `export` finds it
        for parcels; their number; and their counts, arranged as in ``confusion``.
    before_sample, before_sample_interval
        If a sample trained the map: the strictly independent accuracy of the map that it was drawn on, at 95%.
    average, kappa
        The mean producer's accuracy of the classes tested; Cohen's kappa.
    cross_validated
        The plain share of held-out pixels that were right, in ``folds`` folds of whole polygons: ``tested_pixels`` in
        ``tested_groups``. It holds for places as near to other labels as the labels are.
    measured_share
        With a random sample: the share of the map that it was drawn from, if that is known. The figures hold there.
    position_only
        What the nearest-label baseline scores on the same test. It copies a class, and ignores the spectrum.
    away, away_interval, away_distance
        The estimate from spatial cross-validation alone, whose pixels lay typically that far from a training pixel.
    map_distance, far_share, far_distance
        The typical distance from a pixel of the map to the nearest label; and the share of the map that lies
        beyond ``far_distance``, which is three times the labels' spacing. Distances are in pixels.
    independent_places
        How many separate tests the labels amount to. The range narrows with its root.
    line_left_out, line_left_out_interval, lines_left_out
        With several cubes: the overall accuracy on a line that the model did not see, and how many took that turn.
    confusion, confusion_shares
        Pixel counts, with a row for each true class and a column for each mapped one, both in the order of
        ``confusion_classes``; and for an estimate or a stratified sample the shares of the map, from which all
        figures come. An estimate counts the pixels of the map.
    untested_classes
        Those that have no figures of their own, for lack of a second polygon or of test labels.
    """

    basis: Literal["held-out groups", "test labels", "held-out sample"] | None = None
    overall: float | None = None
    average: float | None = None
    kappa: float | None = None
    overall_interval: tuple[float, float] | None = None
    overall_by_polygon: float | None = None
    before_sample: float | None = None
    before_sample_interval: tuple[float, float] | None = None
    cross_validated: float | None = None
    measured_share: float | None = None
    position_only: float | None = None
    away: float | None = None
    away_interval: tuple[float, float] | None = None
    away_distance: float | None = None
    map_distance: float | None = None
    far_share: float | None = None
    far_distance: float | None = None
    independent_places: float | None = None
    line_left_out: float | None = None
    line_left_out_interval: tuple[float, float] | None = None
    lines_left_out: int = 0
    folds: int = 0
    tested_pixels: int = 0
    tested_groups: int = 0
    tested_polygons: int = 0
    confusion_classes: tuple[str, ...] = field(default=(), repr=False)
    confusion: tuple[tuple[int, ...], ...] = field(default=(), repr=False)
    confusion_shares: tuple[tuple[float, ...], ...] | None = field(default=None, repr=False)
    polygon_confusion: tuple[tuple[int, ...], ...] = field(default=(), repr=False)
    untested_classes: tuple[str, ...] = field(default=(), repr=False)

    @property
    def is_estimate(self) -> bool:
        """Whether ``overall`` is the estimate for the whole map. In a report of format 1 it is not."""
        return self.basis == "held-out groups" and self.confusion_shares is not None

    @property
    def is_measured(self) -> bool:
        """Whether the figures come from a random sample."""
        return self.basis in ("test labels", "held-out sample") and self.confusion_shares is not None

    @property
    def has_class_figures(self) -> bool:
        """Whether test labels or a sample have measured each class.

        From the training labels alone, a class's accuracy misses the truth by some 20 points on average. So pages then
        show neither it nor the confusion matrix.
        """
        return self.basis in ("test labels", "held-out sample")

    @property
    def percent_format(self) -> str:
        """The format of its figures. An estimate is never good to a tenth of a point, so it gets whole percents."""
        return ".1%" if self.has_class_figures else ".0%"

    def producers_accuracy(self, index: int) -> float | None:
        """The share of a class's reference pixels that the map gives that class."""
        matrix = self.confusion_shares or self.confusion
        tested = sum(matrix[index]) if matrix else 0
        if not tested or self.confusion_classes[index] in self.untested_classes:
            return None
        return matrix[index][index] / tested

    def users_accuracy(self, index: int) -> float | None:
        """The share of the tested pixels mapped as a class that belong to it. None if it was not tested."""
        matrix = self.confusion_shares or self.confusion
        mapped = sum(row[index] for row in matrix)
        tested = self.is_measured or self.producers_accuracy(index) is not None
        return matrix[index][index] / mapped if mapped and tested else None
