"""A result in the words of a client who knows no remote sensing: the answer, its limits, and how it came about.

These sentences give no advice and use no term of the field. Labels are "examples", and reference points are "checked".
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hsimap.core.area_units import SHARES, AreaUnit
from hsimap.core.messages import counted, listing, words_for
from hsimap.core.plots import PlotGrid
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.report.class_rows import ClassRow, class_rows, rough_figure, unit_of
from hsimap.report.table import one_line
from hsimap.report.text import WORTH_NAMING, ground_distance, library_alone, minimum_area, novel_share

if TYPE_CHECKING:
    from hsimap.accuracy.figures import Accuracy
    from hsimap.results.result import Result

_MOST_CLASSES_NAMED = 3
_MOST_CLASSES_LISTED = 8
#: Far or unfamiliar ground is named as a limit from this share of the map on.
_NOTABLE_SHARE = 0.01
#: An accuracy is given to a tenth of a point only if its range is narrow, or if it might else be rounded to 100%.
_NARROW_RANGE = 0.02
_NEARLY_ALL = 0.99
#: A class is called doubtful only if at least so many of its polygons or points were held out.
_FEWEST_HELD_OUT = 3


# The answer


def client_amounts(result: Result) -> str:
    """How much there is of the largest classes, or of the largest changes."""
    unit = unit_of(result)
    rows = [row for row in class_rows(result) if (row.area if result.areas else row.mapped)]
    changes = [row for row in rows if row.is_change]
    if result.change and not changes:
        return "The check confirms none of the changes on the map." if result.areas else "The map shows no change."
    largest = (
        _largest(changes, unit, "change", "changes") if result.change else _largest(rows, unit, "class", "classes")
    )
    if is_checked_in_part(result):
        return f"In the part of the map that was checked, {largest}."

    sentences = [] if unit == SHARES else [f"The map covers {unit.text(_mapped_hectares(result))}."]
    if result.change and not result.areas:
        changed = rough_figure(sum(row.mapped for row in changes), unit)
        sentences.append(f"About {_with_unit(changed, unit)} of the map is shown as changed.")
    sentences.append(f"On the {'ground' if result.areas else 'map'}, {largest}.")
    return " ".join(sentences)


def _mapped_hectares(result: Result) -> float:
    return sum(entry.mapped_ha or 0 for entry in result.classes)


def _largest(rows: Sequence[ClassRow], unit: AreaUnit, one: str, many: str) -> str:
    """A clause that names the first rows with their areas, or all if they are few."""
    amounts = [f"{_class_name(row.name)} (about {_amount(row, unit)})" for row in rows]
    if len(rows) == 1:
        return f"the only {one} is {amounts[0]}"
    if len(rows) <= _MOST_CLASSES_NAMED + 1:
        return f"the {many} are {_in_a_sentence(amounts)}"
    return f"the largest {many} are {_in_a_sentence(amounts[:_MOST_CLASSES_NAMED])}"


def _amount(row: ClassRow, unit: AreaUnit) -> str:
    if row.area is None:
        return _with_unit(rough_figure(row.mapped, unit), unit)
    figure, _ = unit.estimate(row.area, row.area_interval)
    return _with_unit(figure, unit)


def _with_unit(figure: str, unit: AreaUnit) -> str:
    return figure if unit == SHARES else f"{figure} {unit.symbol}"


def _class_name(name: str) -> str:
    return f"class {name}" if name.isdigit() else one_line(name)


def _in_a_sentence(items: Sequence[str]) -> str:
    """Join items with commas and a last "and"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _class_list(names: Sequence[str]) -> str:
    return listing(map(_class_name, names), _MOST_CLASSES_LISTED)


def client_area_basis(result: Result) -> str:
    """Whether the areas are measured or only counted."""
    if result.areas:
        return "The areas were measured by a check at random points, and so are corrected for the map's errors."
    return "The areas are counted from the map, with its errors. The true areas may be quite different."


def is_checked_in_part(result: Result) -> bool:
    return result.areas is not None and result.areas.measured_share < 1 - WORTH_NAMING


def client_checked_part(result: Result) -> str:
    """How much of the map a sample speaks for, if not for all of it."""
    if result.areas is None or not is_checked_in_part(result):
        return ""
    size = ""
    if result.areas.total_ha is not None:
        unit = unit_of(result)
        size = f" ({unit.figure(result.areas.total_ha)} of {unit.text(_mapped_hectares(result))})"
    return (
        f"The check covers only {max(result.areas.measured_share, 0.01):.0%} of the map{size}. For the rest, "
        "neither the true areas nor the accuracy are known."
    )


def client_overall(accuracy: Accuracy) -> tuple[str, str]:
    """Write the overall accuracy, and its range as "low to high". Both are empty if it is not known."""
    if accuracy.overall is None or accuracy.overall_interval is None:
        return "", ""
    low, high = accuracy.overall_interval
    needs_tenths = high - low < _NARROW_RANGE or _NEARLY_ALL < accuracy.overall < 1
    form = ".1%" if needs_tenths and not accuracy.is_estimate else ".0%"
    return format(accuracy.overall, form), f"{low:{form}} to {high:{form}}"


def client_accuracy(result: Result) -> str:
    """How often the map is right, and whether that was measured, tested or only estimated."""
    accuracy = result.accuracy
    if accuracy.overall is None or accuracy.overall_interval is None:
        return "How often the map is right is not known, since it has not been checked against the ground."
    figure, span = client_overall(accuracy)
    only = "only " if accuracy.overall < 0.5 else ""
    if accuracy.is_measured:
        ground = "the part that was checked" if is_checked_in_part(result) else "the ground"
        return (
            f"The map is right on {only}about {figure} of {ground} (95% range {span}). That was measured at "
            f"{accuracy.tested_pixels:,} points that were chosen at random."
        )
    if accuracy.is_estimate:
        return (
            f"The map is probably right on {only}about {figure} of the ground (likely range {span}). That is only an "
            "estimate, from the examples that the map was made from: it has not been checked independently."
        )
    return (
        f"In a test at places of known class, the map was right on {only}about {figure} of them (likely range {span}). "
        "Those places were not chosen at random, so the rest of the map may be worse."
    )


# The limits


def client_limits(result: Result) -> list[str]:
    """What limits the map and its figures, in short plain sentences. The gravest come first."""
    return [*client_warnings(result), *client_lesser_limits(result)]


def client_warnings(result: Result) -> list[str]:
    """The classes that cannot be trusted, and the cautions. A reader must see these with the answer."""
    rows = class_rows(result)
    cautions = [note.words_for("client") for note in result.notes if note.is_limit and note.level == "caution"]
    subject = "In the checked part, the map" if is_checked_in_part(result) else "The map"
    on_classes = [*_wrong_classes(rows, subject), _missed_classes(rows, subject), _hardly_checked_classes(rows)]
    return list(filter(None, [*on_classes, _doubtful_classes(result), *cautions]))


def _wrong_classes(rows: Sequence[ClassRow], subject: str) -> list[str]:
    wrong = sorted((row for row in rows if row.is_mostly_wrong), key=lambda row: row.users.share or 0)
    if len(wrong) > _MOST_CLASSES_NAMED:
        names = _class_list([row.name for row in wrong])
        return [f"{subject} is right on less than half of what it shows as these classes: {names}."]
    sentences = []
    for row in wrong:
        right = f"only about {row.users.share:.0%}" if (row.users.share or 0) >= 0.01 else "next to none"
        name = _class_name(row.name)
        sentence = f"{subject} is {row.verdict.lower()} where it shows {name}: {right} of that is right."
        if row.really:
            sentence += f" Where it is wrong, the true class is mainly {_class_name(row.really)}."
        sentences.append(sentence)
    return sentences


def _missed_classes(rows: Sequence[ClassRow], subject: str) -> str:
    names = [row.name for row in rows if row.is_mostly_missed]
    if not names:
        return ""
    if len(names) == 1:
        return f"{subject} misses most of what is really {_class_name(names[0])}, and shows it as other classes."
    return f"{subject} misses most of these classes on the ground, and shows them as others: {_class_list(names)}."


def _hardly_checked_classes(rows: Sequence[ClassRow]) -> str:
    names = [row.name for row in rows if row.is_hardly_checked]
    if not names:
        return ""
    return (
        f"Nearly all that the map shows as {_class_list(names)} lies outside the checked part. So the check does not "
        "tell how far to trust that."
    )


def _doubtful_classes(result: Result) -> str:
    """Without a test, the held-out labels are the only sign that a class is poorly mapped."""
    names = [
        entry.name
        for entry in result.label_check.recognition
        if entry.tested >= _FEWEST_HELD_OUT and entry.recognised < entry.tested / 2
    ]
    if not (names and result.accuracy.is_estimate):
        return ""
    return (
        "These classes are doubtful, since in a trial most of their examples were taken for another class: "
        f"{_class_list(names)}."
    )


def client_lesser_limits(result: Result) -> list[str]:
    limits = [note.words_for("client") for note in result.notes if note.is_limit and note.level != "caution"]
    sentences = [
        _unchecked_classes(result),
        _other_flight_line(result),
        _far_ground(result),
        _unfamiliar_ground(result),
        _unmapped_ground(result),
        *limits,
    ]
    return list(filter(None, sentences))


def _unchecked_classes(result: Result) -> str:
    if result.accuracy.overall is None:
        return ""
    names = [entry.name for entry in result.classes if entry.mapped_pixels and entry.recall is entry.precision is None]
    return (
        f"The accuracy says nothing about these classes, which could not be tested: {_class_list(names)}."
        if names
        else ""
    )


def _other_flight_line(result: Result) -> str:
    accuracy = result.accuracy.line_left_out
    if accuracy is None or result.areas:
        return ""
    return (
        "The image is made of several strips. In a trial on a strip whose examples were set aside, about "
        f"{accuracy:.0%} of them were mapped rightly."
    )


def _far_ground(result: Result) -> str:
    share = result.accuracy.far_share
    distance = result.accuracy.far_distance
    if share is None or distance is None or share < _NOTABLE_SHARE or result.areas:
        return ""
    return (
        f"{share:.0%} of the map lies over {ground_distance(result, distance)} from any example, and is less certain."
    )


def _unfamiliar_ground(result: Result) -> str:
    share = novel_share(result)
    if share < _NOTABLE_SHARE:
        return ""
    return (
        f"{share:.0%} of the map looks unlike all the examples that it was made from, and may be none of its classes."
    )


def _unmapped_ground(result: Result) -> str:
    if result.unmapped_share <= WORTH_NAMING:
        return ""
    whole = "area" if result.provenance.inputs.area else "image"
    return (
        f"{result.unmapped_share:.0%} of the {whole} has no usable data. That part is not mapped, and is in no figure."
    )


# How it came about


def client_making(result: Result) -> str:
    """How the map was made."""
    metres = pixel_metres(result.grid)
    across = f", each {metres:.3g} m across" if metres else ""
    sentences = [_how_classes_were_given(result), f"The map consists of small squares, called pixels{across}."]
    sentences.append("Each has one class, even where the ground is mixed or is none of the classes.")
    if result.description and result.description.min_area:
        smallest = minimum_area(result.description.min_area)
        sentences.append(f"Patches under {smallest} were given the class of their surroundings.")
    if isinstance(result.grid, PlotGrid):
        sentences.append(
            f"It covers {len(result.grid.plots):,} separate plots, which the pictures show side by side. "
            "The figures say nothing about the ground between them."
        )
    if result.provenance.is_edited:
        sentences.append("The map was then edited in another program.")
    return " ".join(sentences)


def _how_classes_were_given(result: Result) -> str:
    made_by = result.provenance.made_by
    if made_by == "another tool":
        return "The map was made with another program. Only its figures were worked out here."
    learned = "A computer model learned what each class looks like from examples"
    if made_by == "predict":
        return f"{learned}: places whose class was known. It did so beforehand, and was then applied to this image."
    if made_by == "change":
        return (
            f"{learned}: places whose class was known. It then mapped the images of both dates. Ground counts as "
            "changed only where the two images clearly differ and the two maps do too."
        )
    applied = "It then gave each part of the image the class that fits it best."
    if library_alone(result):
        return f"{learned}: measurements of the light that its materials reflect. {applied}"
    places = counted(sum(entry.labelled_groups or 0 for entry in result.classes), "place")
    return f"{learned}: {places} whose class was known. {applied}"


def client_checking(result: Result) -> str:
    """How the accuracy is known. It is empty if that is not known."""
    accuracy = result.accuracy
    if accuracy.overall is None:
        return ""
    if accuracy.is_measured:
        return _random_check(result)
    if accuracy.basis == "test labels":
        return (
            f"The map was compared with {counted(accuracy.tested_pixels, 'pixel')} of known class, which played no "
            "part in making it. A test of chosen places cannot correct the areas; only a check at random points can."
        )
    return (
        "To estimate the accuracy, each example was set aside in turn and mapped from the others. Examples tend to be "
        "clearer than the rest of the ground, so the estimate may be too high. It does not tell how accurate each "
        "class is."
    )


def _random_check(result: Result) -> str:
    accuracy = result.accuracy
    sentences = [
        f"To check the map, the true class was recorded at {accuracy.tested_pixels:,} points that were chosen at "
        "random, and compared with the map. The figures take those records to be right."
    ]
    if accuracy.basis == "held-out sample":
        sentences.append(
            "The points also served as examples. So that none vouches for itself, each was compared with the class "
            "that the model gives without it."
        )
    elif result.provenance.lists_all_training:
        sentences.append("The points played no part in making the map.")
    sentences.append(
        "Each point counts for the share of the ground that it stands for, which gives the accuracy and the true "
        "areas. This is the usual method for land-cover maps (Olofsson et al. 2014)."
    )
    return " ".join(sentences)


def client_sources(result: Result) -> str:
    """Name the image, or the two of a map of change, or else the other tool's map."""
    inputs = result.provenance.inputs
    subject = words_for(inputs.subject, "client")
    if inputs.later:
        return f"Earlier image: {subject}. Later image: {words_for(inputs.later, 'client')}."
    return f"{'Image' if inputs.cube else 'Map'}: {subject}."
