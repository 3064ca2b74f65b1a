"""A result in plain sentences: how good the map is, how that is known, and what to do next."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hsimap.accuracy.figures import POOR_KAPPA
from hsimap.core.messages import Command, Message, Option, counted, listing, words_for
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.report.table import one_line

if TYPE_CHECKING:
    from hsimap.results.result import Result

# Each of these is a share of the map, unless it says otherwise.
_WORTH_NAMING = 0.005
_MUCH_NOVEL = 0.1
_MUCH_FAR = 0.2
_MUCH_NOVEL_IN_A_CLASS = 0.25  # as a share of that class
_WIDE_RANGE = 0.2  # between the ends of the accuracy's likely range


def headline(result: Result) -> list[str]:
    """A few lines for the analyst: the map's `findings`, and the step to take next."""
    step = _next_step(result)
    return [*findings(result, "your labels"), *([step] if step else [])]


def findings(result: Result, labels: str = "the training labels") -> list[str]:
    """A few lines on how good the map is and how that is known, which a client can read too."""
    lines = [
        [accuracy_statement(result, labels), _on_another_line(result)],
        [_far_from_labels(result), _unused(result)],
        [_unmapped(result), _novel(result)],
    ]
    return [" ".join(filter(None, sentences)) for sentences in lines if any(sentences)]


def title_of(result: Result) -> str:
    """The title that the user gave, or else one that names the cube or the other tool's raster."""
    inputs = result.provenance.inputs
    name = words_for(inputs.subject, "client")
    default = f"Land-cover map of {name}" if inputs.cube else f"Land-cover map: {name}"
    return one_line(result.title or "") or one_line(default)


def limits_statement(result: Result) -> str:
    """What the reader of a printed map should know besides its accuracy."""
    return " ".join(filter(None, [_on_another_line(result), _far_from_labels(result), _novel(result)]))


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
    figure = f"{accuracy.overall:.1%}"
    span = "{:.1%} to {:.1%}".format(*accuracy.overall_interval)
    untested = sum(entry.recall is None and entry.precision is None for entry in result.classes)
    gaps = f" {untested} of the {len(result.classes)} classes could not be tested." if untested else ""
    if accuracy.is_estimate:
        return (
            f"Estimated accuracy of the whole {mapped_ground(result)}: {figure}, with a likely range of {span}. "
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


def _why_unknown(result: Result) -> str:
    provenance = result.provenance
    if provenance.is_edited:
        return "it was edited after it was made"
    if provenance.made_by == "another tool":
        return "it was made with another tool"
    if provenance.made_by == "predict":
        return "it was made with a saved model"
    return "it was made from a spectral library" if library_alone(result) else "no labels could be held out"


def measured_part(share: float | None) -> str:
    """A sentence to add, with a space before it, if a sample speaks for only this share of the map."""
    if share is None or share > 1 - _WORTH_NAMING:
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
    if result.unmapped_share <= _WORTH_NAMING:
        return ""
    whole = "area" if result.provenance.inputs.area else "image"
    return f"{result.unmapped_share:.0%} of the {whole} is nodata or masked, and is neither mapped nor in any figure."


def novel_share(result: Result) -> float:
    """The share of the mapped pixels that are unlike anything labelled."""
    novel_pixels = sum(entry.unlike_pixels or 0 for entry in result.classes)
    mapped_pixels = sum(entry.mapped_pixels for entry in result.classes)
    return novel_pixels / max(mapped_pixels, 1)


def _classes_with_much_novel(result: Result) -> list[str]:
    """The names of the classes of which much is novel. The one with the most novel pixels comes first."""
    total = sum(entry.mapped_pixels for entry in result.classes)
    by_novel_pixels = sorted(result.classes, key=lambda entry: -(entry.unlike_pixels or 0))
    return [
        entry.name
        for entry in by_novel_pixels
        if (entry.unlike_pixels or 0) > max(_MUCH_NOVEL_IN_A_CLASS * entry.mapped_pixels, _WORTH_NAMING * total)
    ]


def _novel(result: Result) -> str:
    if result.provenance.made_by == "another tool" or result.provenance.is_edited:
        return ""
    if result.classes[0].unlike_pixels is None:
        return "Every pixel gets one of the classes, even if it is a cover that no label describes."
    share = novel_share(result)
    if share < 0.01:
        return "Under 1% of the map is novel: unlike anything labelled."
    hectares = sum(entry.unlike_ha or 0 for entry in result.classes)
    decimals = 0 if hectares >= 10 else 2
    area = f" ({hectares:,.{decimals}f} ha)" if hectares else ""
    return f"{share:.0%} of the map{area} is novel: unlike anything labelled, so it may belong to none of the classes."


def _next_step(result: Result) -> str:
    """The one step that would help most. While the accuracy's range is wide, it is the one that narrows it most."""
    if result.areas:
        return ""
    accuracy = result.accuracy
    commands = {name: Command(name) for name in ("sample", "assess", "suggest")}
    has_no_estimate = library_alone(result) or result.provenance.is_edited or not result.description
    if has_no_estimate and not accuracy.is_measured:
        return Message("Next, measure the map with {sample} and {assess}.", **commands)

    labelled = [entry for entry in result.classes if entry.labelled_groups]
    by_group_count = sorted(labelled, key=lambda entry: entry.labelled_groups or 0)
    lone = [entry.name for entry in by_group_count if entry.labelled_groups == 1]
    if lone:
        return f"Next, add a second polygon or point of {listing(lone, 3)}, far from the first."

    low, high = accuracy.overall_interval or (0, 0)
    is_range_wide = accuracy.is_estimate and high - low > _WIDE_RANGE
    is_much_far = (accuracy.far_share or 0) > _MUCH_FAR
    if is_range_wide and is_much_far:
        return "Next, narrow that range: add labels in the parts of the map that have none."
    if is_range_wide:
        fewest = listing([entry.name for entry in by_group_count[:3]])
        return (
            f"Next, narrow that range: add more small polygons or points, apart from the others. Begin with {fewest}."
        )
    if accuracy.kappa is not None and accuracy.kappa < POOR_KAPPA:
        return Message(
            "This is little better than guessing, so next check where the labels lie, with {inspect}.",
            inspect=Command("inspect", Option("out"), python="`hsimap.inspect().save_picture()`"),
        )

    suspects = len(result.label_check.suspects)
    if suspects:
        which = f"{suspects:,} labels" if suspects > 1 else "label"
        return f"Next, check the {which} that the others contradict."
    much_novel = _classes_with_much_novel(result)
    if much_novel:
        classes = listing(much_novel, 3)
        return Message("Next, label the novel parts of {classes}; {suggest} says where.", classes=classes, **commands)
    if novel_share(result) > _MUCH_NOVEL or is_much_far:
        return Message("Next, add labels where the map is least sure; {suggest} says where.", **commands)
    if accuracy.is_measured:
        return Message("Next, get each class's area with {assess}.", **commands)
    return Message("Next, measure the whole map and its areas with {sample} and {assess}.", **commands)
