"""A result in plain sentences, for the page and for the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hsimap.accuracy.figures import POOR_KAPPA
from hsimap.core.messages import counted, listing
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.report.file_names import without_folders
from hsimap.report.table import one_line

if TYPE_CHECKING:
    from hsimap.results.result import Result

_MUCH_NOVEL, _MUCH_OF_A_CLASS, _WORTH_NAMING = 0.1, 0.25, 0.005
_WIDE_RANGE, _MUCH_FAR = 0.2, 0.2


def headline(result: Result) -> list[str]:
    """A few lines for someone who has not read the manual: how good the map is, how that is known, and what to do."""
    lines = (
        [accuracy_statement(result, "your labels"), _on_another_line(result)],
        [_far_from_labels(result), _unused(result)],
        [_unmapped(result), _novel(result)],
        [_next_step(result)],
    )
    return [line for sentences in lines if (line := " ".join(filter(None, sentences)))]


def title_of(result: Result) -> str:
    return one_line(result.title or "") or one_line(f"Land-cover map of {without_folders(result).inputs['cube']}")


def limits_statement(result: Result) -> str:
    """What the reader of a printed map should know besides its accuracy."""
    return " ".join(filter(None, [_on_another_line(result), _far_from_labels(result), _novel(result)]))


def library_alone(result: Result) -> bool:
    return all(entry.labelled_pixels == 0 for entry in result.classes)


def _whole(result: Result) -> str:
    return "area" if "area" in result.inputs else "map"


def accuracy_statement(result: Result, labels: str = "the training labels") -> str:
    accuracy = result.accuracy
    if accuracy.overall is None or accuracy.overall_interval is None:
        reason = "it was made with a saved model" if "model" in result.inputs else "no labels could be held out"
        reason = "it was made from a spectral library" if library_alone(result) else reason
        return f"The accuracy of this map is not known: {reason}."
    figure, span = f"{accuracy.overall:.1%}", "{:.1%} to {:.1%}".format(*accuracy.overall_interval)
    untested = sum(entry.recall is None and entry.precision is None for entry in result.classes)
    gaps = f" {untested} of the {len(result.classes)} classes could not be tested." if untested else ""
    if accuracy.is_estimate:
        return (
            f"Estimated accuracy of the whole {_whole(result)}: {figure}, with a likely range of {span}. "
            f"That is an estimate from {labels}; only a random sample can measure it.{gaps}"
        )
    if accuracy.is_measured:
        empty = f" Another {result.areas.empty:,} went unanswered." if result.areas and result.areas.empty else ""
        return (
            f"Measured accuracy: {figure} (95% interval {span}), from a stratified random sample of "
            f"{accuracy.tested_pixels:,} points.{empty}{measured_part(accuracy.measured_share)}{gaps}"
        )
    tested = "the test labels" if accuracy.basis == "test labels" else "held-out labels"
    return (
        f"Accuracy on {tested}: {figure}, with a likely range of {span}. It describes those "
        f"{accuracy.tested_pixels:,} pixels, which are no random sample of the map.{gaps}"
    )


def measured_part(share: float | None) -> str:
    """A sentence to add, if a sample speaks for only a part of the map."""
    return (
        ""
        if share is None or share > 0.995
        else f" That holds for the {max(share, 0.01):.0%} of the map that was assessed."
    )


def ground_distance(result: Result, pixels: float) -> str:
    if (metres := pixel_metres(result.grid)) is None:
        return counted(round(pixels), "pixel")
    metres = float(f"{pixels * metres:.2g}")
    return f"{metres:g} m" if metres < 1000 else f"{metres / 1000:g} km"


def _far_from_labels(result: Result) -> str:
    share, distance = result.accuracy.far_share, result.accuracy.far_distance
    if share is None or distance is None:
        return ""
    amount = f"{share:.0%}" if share >= 0.01 else "Under 1%"
    return f"{amount} of the {_whole(result)} lies far from any label (over {ground_distance(result, distance)})."


def _unused(result: Result) -> str:
    features, pixels = result.unused_features, result.unused_pixels
    if result.accuracy.far_share is None:  # it was made without labels, or does not say
        return ""
    counts = (features, "polygon or point", "polygons or points"), (pixels, "labelled pixel", "labelled pixels")
    lost = [counted(count, one, many) for count, one, many in counts if count]
    return f"{' and '.join(lost)} went unused; the notes say why." if lost else "No label went unused."


def _on_another_line(result: Result) -> str:
    found = result.accuracy.line_left_out
    return (
        ""
        if found is None
        else f"On a flight line that was left out of the training, the accuracy on its labels is {found:.0%}."
    )


def _unmapped(result: Result) -> str:
    if result.unmapped_share <= _WORTH_NAMING:
        return ""
    whole = "area" if "area" in result.inputs else "image"
    return f"{result.unmapped_share:.0%} of the {whole} is nodata or masked, and is neither mapped nor in any figure."


def novel_share(result: Result) -> float:
    return sum(entry.unlike_pixels or 0 for entry in result.classes) / max(
        sum(entry.mapped_pixels for entry in result.classes), 1
    )


def _doubted_classes(result: Result) -> list[str]:
    """Those of which much is novel, the largest such area first."""
    total = sum(entry.mapped_pixels for entry in result.classes)
    by_area = sorted(result.classes, key=lambda entry: -(entry.unlike_pixels or 0))
    least = [max(_MUCH_OF_A_CLASS * entry.mapped_pixels, _WORTH_NAMING * total) for entry in by_area]
    return [entry.name for entry, level in zip(by_area, least, strict=True) if (entry.unlike_pixels or 0) > level]


def _novel(result: Result) -> str:
    if result.classes[0].unlike_pixels is None:
        return "Every pixel gets one of the classes, even if it is a cover that no label describes."
    share = novel_share(result)
    if share < 0.01:
        return "Under 1% of the map is novel: unlike anything labelled."
    hectares = sum(entry.unlike_ha or 0 for entry in result.classes)
    area = f" ({hectares:,.{0 if hectares >= 10 else 2}f} ha)" if hectares else ""
    return f"{share:.0%} of the map{area} is novel: unlike anything labelled, so it may belong to none of the classes."


def _next_step(result: Result) -> str:
    """One step. While the range is wide, it is the one that narrows it most."""
    if result.areas:
        return ""
    accuracy, (low, high) = result.accuracy, result.accuracy.overall_interval or (0, 0)
    by_groups = sorted(
        (entry for entry in result.classes if entry.labelled_groups), key=lambda entry: entry.labelled_groups or 0
    )
    wide = accuracy.is_estimate and high - low > _WIDE_RANGE
    if library_alone(result) and not accuracy.is_measured:
        return "Next, measure the map with `hsimap sample` and `hsimap assess`."
    if lone := [entry.name for entry in by_groups if entry.labelled_groups == 1]:
        return f"Next, add a second polygon or point of {listing(lone, 3)}, far from the first."
    if accuracy.kappa is not None and accuracy.kappa < POOR_KAPPA and not wide:
        return "This is little better than guessing, so next check where the labels lie, with `hsimap inspect --out`."
    if wide and (accuracy.far_share or 0) > _MUCH_FAR:
        return "Next, narrow that range: add labels in the parts of the map that have none."
    if wide:
        fewest = listing([entry.name for entry in by_groups[:3]])
        return (
            f"Next, narrow that range: add more small polygons or points, apart from the others. Begin with {fewest}."
        )
    if suspects := len(result.label_check.suspects):
        return f"Next, check the {f'{suspects:,} labels' if suspects > 1 else 'label'} that the others contradict."
    if doubted := _doubted_classes(result):
        return f"Next, label the novel parts of {listing(doubted, 3)}; `hsimap suggest` says where."
    if novel_share(result) > _MUCH_NOVEL or (accuracy.far_share or 0) > _MUCH_FAR:
        return "Next, add labels where the map is least sure; `hsimap suggest` says where."
    if accuracy.is_measured:
        return "Next, get each class's area with `hsimap assess`."
    return "Next, measure the whole map and its areas with `hsimap sample` and `hsimap assess`."
