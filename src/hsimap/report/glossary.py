"""Plain explanations of the terms that a caution may bring onto the client's report.

A caution is also read by the analyst, and one that an earlier release stored cannot be reworded. So the report explains
whichever of these terms it quotes.
"""

import re
from collections.abc import Iterable

#: Each term, the pattern of its forms, and its meaning.
_TERMS = (
    ("Band", r"bands?", "One of the many narrow colours, visible or not, in which the image was taken."),
    ("Baseline", r"baseline", "A very simple rule, which a good map should beat."),
    ("Calibrated", r"calibrat\w+", "Adjusted so that a stated chance of being right holds true."),
    ("CRS", r"CRS|datum", "The coordinate system, which places a map on the Earth."),
    ("Cube", r"cubes?", "An image with many narrow colours."),
    ("Fitted, trained", r"fitted|train(?:ed|ing)", "Said of a model that has learned from examples."),
    ("Flight line", r"flight lines?", "One of the strips in which an aircraft takes an image."),
    ("Interval", r"intervals?", "The range in which a true figure most likely lies."),
    ("Label", r"label\w*", "An example: a place whose class was recorded."),
    ("Masked", r"mask\w*", "Left out of the map. A cloud that is not masked is wrongly given a class."),
    ("Nodata", r"nodata", "A place for which the image has no usable data."),
    ("Novel", r"novel", "Unlike all the examples that the map was made from."),
    ("Polygon", r"polygons?", "An outline drawn round a piece of ground."),
    ("Reference", r"reference", "The true classes with which the map was compared."),
    ("Spectrum, spectra", r"spectr\w+", "How much light of each colour a place reflects."),
    ("Stratum, strata", r"strat(?:um|a|ified)", "One of the parts of the map in which random points were drawn."),
    ("Transition", r"transitions?", "A change from one class to another."),
)


def terms_in(texts: Iterable[str]) -> dict[str, str]:
    """The meaning of each term that the texts use. A file's name uses none.

    >>> list(terms_in(["One polygon of labels.gpkg is on nodata."]))
    ['Nodata', 'Polygon']
    """
    text = " ".join(texts)
    return {term: meaning for term, forms, meaning in _TERMS if re.search(rf"(?i)\b(?:{forms})\b(?!\.\w)", text)}
