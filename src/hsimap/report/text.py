"""A result in sentences for the analyst: how good the map is, how that is known, and what to do next."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hsimap.accuracy.figures import POOR_KAPPA, Accuracy
from hsimap.accuracy.label_check import Recognition
from hsimap.core.area_units import SHARES, area_text
from hsimap.core.messages import Command, Message, Option, counted, words_for
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.report.table import aligned, one_line

if TYPE_CHECKING:
    from hsimap.results.class_table import ClassSummary
    from hsimap.results.measured_areas import MeasuredAreas
    from hsimap.results.result import Result

WORTH_NAMING = 0.005  # as a share of the map
_WIDE_RANGE = 0.2  # between the ends of the accuracy's likely range
_MOST_MISTAKES_NAMED = 3

NOTHING_TO_JUDGE = (
    "No label could be checked against the others. That needs two separate polygons or points of the same class."
)


def headline(result: Result) -> list[str]:
    """A few lines on how good the map is and how that is known, and the step to take next."""
    lines = [
        [_amount_of_change(result)],
        [accuracy_statement(result, "your labels"), _on_another_line(result)],
        [_far_from_labels(result), _unused(result)],
        [_unmapped(result), _novel(result)],
    ]
    findings = [" ".join(filter(None, sentences)) for sentences in lines]
    return list(filter(None, [*findings, _next_step(result)]))


def title_of(result: Result) -> str:
    """The title that the user gave, or else one that names the cube or the other tool's raster."""
    inputs = result.provenance.inputs
    name = words_for(inputs.subject, "client")
    default = f"Land-cover map of {name}" if inputs.cube else f"Land-cover map: {name}"
    if inputs.later:
        default = f"Land-cover change from {name} to {words_for(inputs.later, 'client')}"
    return one_line(result.title or "") or one_line(default)


def legend_sections(result: Result) -> dict[str, list[ClassSummary]]:
    """The classes under the headings of a legend. Only a map of change has headings, and its changes come first."""
    if result.change is None:
        return {"": list(result.classes)}
    sections = {
        "Changed": [entry for entry in result.classes if entry.id in result.change.members],
        "Unchanged": [entry for entry in result.classes if entry.id not in result.change.members],
    }
    return {heading: classes for heading, classes in sections.items() if classes}


def _amount_of_change(result: Result) -> str:
    if result.change is None:
        return ""
    if result.areas:
        return _measured_change(result, result.areas)
    changes = [entry for entry in result.classes if entry.id in result.change.members and entry.mapped_pixels]
    if not changes:
        return "The map shows no change."
    share = sum(entry.mapped_pixels for entry in changes) / sum(entry.mapped_pixels for entry in result.classes)
    largest = max(changes, key=lambda entry: entry.mapped_pixels)
    percent = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    return (
        f"The map shows change on {_mapped_size(changes)}, which is {percent} of it. The largest change is "
        f"{one_line(largest.name)}, on {_mapped_size([largest])}. Those are plain counts, with the map's errors."
    )


def _measured_change(result: Result, areas: MeasuredAreas) -> str:
    """Name the largest of the map's changes by its corrected area."""
    measured = filter(None, map(areas.of_class, legend_sections(result).get("Changed", [])))
    largest = max(measured, key=lambda entry: entry.area_share or 0, default=None)
    if largest is None or not largest.area_share or largest.area_share_interval is None:
        return "The sample confirms no change that the map shows."
    size = SHARES.text(largest.area_share, largest.area_share_interval)
    if largest.area_ha is not None:
        size = area_text(largest.area_ha, interval=largest.area_ha_interval)
    return f"Corrected by the sample, the map's largest change is {one_line(largest.name)}, on {size}."


def _mapped_size(classes: list[ClassSummary]) -> str:
    hectares = sum(entry.mapped_ha or 0 for entry in classes)
    return area_text(hectares or None, sum(entry.mapped_pixels for entry in classes))


def minimum_area(as_typed: str) -> str:
    return as_typed.replace("m2", "m²").replace("px", "pixels")


def library_alone(result: Result) -> bool:
    """Whether the map was trained on a spectral library, with no labels on the image."""
    return all(entry.labelled_pixels == 0 for entry in result.classes)


def mapped_ground(result: Result) -> str:
    """The word for all that was mapped."""
    return "area" if result.provenance.inputs.area else "map"


def accuracy_statement(result: Result, labels: str = "the training labels") -> str:
    """The overall accuracy with its interval, and what it rests on. ``labels`` is what to call the training labels."""
    accuracy = result.accuracy
    if accuracy.overall is None or accuracy.overall_interval is None:
        return f"The accuracy of this map is not known: {_why_unknown(result)}."
    figure, span = overall_and_range(accuracy)
    untested = sum(entry.recall is None and entry.precision is None for entry in result.classes)
    gaps = f" {untested} of the {len(result.classes)} classes could not be tested." if untested else ""
    if accuracy.is_estimate:
        return (
            f"Estimated accuracy of the whole {mapped_ground(result)}: {figure}, with a likely range of {span}. "
            f"That is an estimate from {labels}; only a random sample can measure it.{gaps}"
        )
    if accuracy.is_measured:
        skipped = result.areas.skipped if result.areas else 0
        unanswered = f" Another {skipped:,} went unanswered." if skipped else ""
        return (
            f"Measured accuracy: {figure} (95% interval {span}), from a stratified random sample of "
            f"{accuracy.tested_pixels:,} points.{unanswered}{measured_part(accuracy.measured_share)}{gaps}"
            f"{cross_validation_statement(accuracy)}"
        )
    tested = "the test labels" if accuracy.basis == "test labels" else "held-out labels"
    return (
        f"Accuracy on {tested}: {figure}, with a likely range of {span}. It describes those "
        f"{accuracy.tested_pixels:,} pixels, which are no random sample of the map.{polygon_statement(accuracy)}{gaps}"
    )


def polygon_statement(figures: Accuracy | MeasuredAreas) -> str:
    """A sentence to add, with a space before it, if the reference was polygons."""
    if figures.overall_by_polygon is None:
        return ""
    right = round(figures.overall_by_polygon * figures.tested_polygons)
    polygons = counted(figures.tested_polygons, "polygon")
    return f" By polygon it is {figures.overall_by_polygon:.1%}: the main class is right in {right:,} of {polygons}."


def overall_and_range(accuracy: Accuracy) -> tuple[str, str]:
    """A known overall accuracy and its range as text, with no more digits than they support."""
    assert accuracy.overall_interval is not None
    form = accuracy.percent_format
    low, high = accuracy.overall_interval
    return f"{accuracy.overall:{form}}", f"{low:{form}} to {high:{form}}"


def class_facts(result: Result) -> list[str]:
    """A `recognition_statement` for each class. Only a map whose accuracy is estimated has them."""
    if not result.accuracy.is_estimate:
        return []
    return [recognition_statement(entry) for entry in result.label_check.recognition]


def class_facts_text(result: Result) -> list[str]:
    """The `class_facts` as lines for a terminal, under a heading."""
    facts = class_facts(result)
    if not facts:
        return []
    rows = [(one_line(entry.name), one_line(fact)) for entry, fact in zip(result.classes, facts, strict=True)]
    return ["The polygons or points of each class:", *(f"  {line}" for line in aligned(rows, "<<"))]


def recognition_statement(entry: Recognition) -> str:
    """Say what became of a class's polygons or points when they were held out.

    >>> recognition_statement(Recognition("maize", tested=6, recognised=3, taken_for={"grass": 2, "rye": 1}))
    '3 of 6 recognised when held out; 2 taken for grass, 1 for rye.'
    """
    if not entry.tested:
        return "None could be held out."
    commonest = list(entry.taken_for.items())[:_MOST_MISTAKES_NAMED]
    mistakes: list[str] = []
    for name, count in commonest:
        verb = "for" if mistakes else "taken for"
        mistakes.append(f"{count:,} {verb} {'class ' if name.isdigit() else ''}{name}")
    unnamed = entry.tested - entry.recognised - sum(count for _, count in commonest)
    if unnamed:
        mistakes.append(f"{unnamed:,} for others")
    recognised = f"{entry.recognised:,} of {entry.tested:,} recognised when held out"
    return f"{recognised}; {', '.join(mistakes)}." if mistakes else f"{recognised}."


def cross_validation_statement(figures: Accuracy | MeasuredAreas) -> str:
    """Sentences to add, with a space before them, if the sample that measured a map also trained it."""
    is_cross_validated = figures.basis == "held-out sample" if isinstance(figures, Accuracy) else figures.held_out
    if not is_cross_validated:
        return ""
    statement = (
        " The sample also trained the map, so this is cross-validated: each point was judged without its own answer."
    )
    if figures.before_sample is None or figures.before_sample_interval is None:
        return statement
    low, high = figures.before_sample_interval
    return f"{statement} The map that it was drawn on measured {figures.before_sample:.1%} ({low:.1%} to {high:.1%})."


def _why_unknown(result: Result) -> str:
    provenance = result.provenance
    if provenance.is_edited:
        return "it was edited after it was made"
    if provenance.made_by == "another tool":
        return "it was made with another tool"
    if provenance.made_by == "predict":
        return "it was made with a saved model"
    if provenance.made_by == "change":
        return "only a random sample can measure a map of change"
    if provenance.trained_sample:
        return "too few of the sample's points are answered"
    return "it was made from a spectral library" if library_alone(result) else "no labels could be held out"


def measured_part(share: float | None) -> str:
    """A sentence to add, with a space before it, if a sample speaks for only this share of the map."""
    if share is None or share > 1 - WORTH_NAMING:
        return ""
    return f" That holds for the {max(share, 0.01):.0%} of the map that was assessed."


def ground_distance(result: Result, pixels: float) -> str:
    """A distance in metres or kilometres to two digits, or in pixels if the map has no CRS."""
    pixel_size = pixel_metres(result.grid)
    if pixel_size is None:
        return counted(round(pixels), "pixel")
    metres = float(f"{pixels * pixel_size:.2g}")
    return f"{metres:g} m" if metres < 1000 else f"{metres / 1000:g} km"


def _far_from_labels(result: Result) -> str:
    share = result.accuracy.far_share
    distance = result.accuracy.far_distance
    if share is None or distance is None:
        return ""
    amount = f"{share:.0%}" if share >= 0.01 else "Under 1%"
    return (
        f"{amount} of the {mapped_ground(result)} lies far from any label (over {ground_distance(result, distance)})."
    )


def _unused(result: Result) -> str:
    if result.accuracy.far_share is None:  # the map was made without labels, or its record does not say
        return ""
    unused = []
    if result.unused_features:
        unused.append(counted(result.unused_features, "polygon or point", "polygons or points"))
    if result.unused_pixels:
        unused.append(counted(result.unused_pixels, "labelled pixel"))
    return f"{' and '.join(unused)} went unused; the notes say why." if unused else "No label went unused."


def _on_another_line(result: Result) -> str:
    accuracy = result.accuracy.line_left_out
    if accuracy is None:
        return ""
    return f"On a flight line that was left out of the training, the accuracy on its labels is {accuracy:.0%}."


def _unmapped(result: Result) -> str:
    if result.unmapped_share <= WORTH_NAMING:
        return ""
    whole = "area" if result.provenance.inputs.area else "image"
    return f"{result.unmapped_share:.0%} of the {whole} is nodata or masked, and is neither mapped nor in any figure."


def novel_share(result: Result) -> float:
    """The share of the mapped pixels that are unlike anything labelled."""
    novel_pixels = sum(entry.unlike_pixels or 0 for entry in result.classes)
    mapped_pixels = sum(entry.mapped_pixels for entry in result.classes)
    return novel_pixels / max(mapped_pixels, 1)


def _novel(result: Result) -> str:
    if result.provenance.made_by == "another tool" or result.provenance.is_edited:
        return ""
    if result.classes[0].unlike_pixels is None:
        return "Every pixel gets one of the classes, even if it is a cover that no label describes."
    share = novel_share(result)
    if share < 0.01:
        return "Under 1% of the map is novel: unlike anything labelled."
    hectares = sum(entry.unlike_ha or 0 for entry in result.classes)
    area = f" ({area_text(hectares)})" if hectares else ""
    return f"{share:.0%} of the map{area} is novel: unlike anything labelled, so it may belong to none of the classes."


def _next_step(result: Result) -> str:
    """The step to take next. Random points are the labels that help a map most, and they also measure it."""
    if result.areas:
        return ""
    accuracy = result.accuracy
    commands = {name: Command(name) for name in ("sample", "assess")}
    if result.provenance.trained_sample:
        return "Next, fill in more of the sample's points, and classify again."
    commands["train"] = Command("classify", Option("sample"))
    can_learn = result.provenance.made_by == "classify" and not result.provenance.is_edited
    if not can_learn:
        return Message("Next, measure the map with {sample} and {assess}.", **commands)
    if accuracy.kappa is not None and accuracy.kappa < POOR_KAPPA and not _is_range_wide(accuracy):
        return Message(
            "This is little better than guessing, so next check where the labels lie, with {inspect}.",
            inspect=Command("inspect", Option("out"), python="`hsimap.inspect().save_picture()`"),
        )
    to_review = len(result.label_check.to_review)
    which = f"{to_review:,} labels" if to_review > 1 else "label"
    return Message(
        "Next, {first}draw random points with {sample}, fill them in, and give them to {train}. They will improve the "
        "map, and measure it.",
        first=f"look at the {which} under “Label check” in the review. Then " if to_review else "",
        **commands,
    )


def _is_range_wide(accuracy: Accuracy) -> bool:
    low, high = accuracy.overall_interval or (0, 0)
    return accuracy.is_estimate and high - low > _WIDE_RANGE
