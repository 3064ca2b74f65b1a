"""Recognising the background of a label raster or a class map, where the file does not declare it as nodata.

A background that passed for a class would dominate training and every accuracy figure.
"""

from collections.abc import Mapping

from hsimap.core.errors import InputError
from hsimap.core.labels import name_key
from hsimap.core.notes import Note, caution
from hsimap.io.rasters.raster import Raster

#: Names that styles and ENVI headers give to the pixels that have no class.
NO_CLASS_NAMES = ("unclassified", "masked pixels")
_BACKGROUND_NAMES = (*NO_CLASS_NAMES, "background", "nodata", "no data", "unlabelled", "unlabeled", "void", "ignore")
# The largest values of the integer types. Negative values, and those from the largest of 32 bits up, count too.
_FILL_VALUES = (255, 32767, 65535)
_LARGEST_INT32 = 2**31 - 1
# These are also usual codes for a class "other".
_FILL_VALUES_OR_CODES = (99, 127, 999, 9999)


def class_name(raster: Raster, value: int) -> str:
    """Return the name that a style gives a value. It is empty if there is none, or if it only repeats the number."""
    style = raster.styles.get(str(value))
    return style.name if style and style.name != str(value) else ""


def is_named_background(raster: Raster, value: int) -> bool:
    return name_key(class_name(raster, value)) in _BACKGROUND_NAMES


def check_background(raster: Raster, counts: Mapping[int, int], unlabelled: int) -> list[Note]:
    """Refuse a class that is probably an undeclared background, and return a caution for each that might be.

    ``counts`` has the number of pixels of each class id, and ``unlabelled`` is the number of all other pixels.
    """
    ids = sorted(counts)
    labelled = sum(counts.values())
    total = labelled + unlabelled
    cautions = []
    for value in _suspect_values(raster, ids):
        count = counts[value]
        fills_most = 2 * count > total
        is_outlier = _is_far_from_others(value, ids)
        if _is_typical_fill(value):
            is_doubtful = is_outlier and raster.nodata is None
            # The raster then has another background, and this value is not much commoner than the other classes.
            looks_like_a_class = unlabelled > labelled and count <= 2 * (labelled - count)
            is_refused = fills_most or (is_doubtful and not looks_like_a_class)
        else:
            is_doubtful = False
            is_refused = fills_most and is_outlier
        if is_refused:
            raise InputError(
                "{file} is {extent} {value:.10g} ({share:.1%} of its pixels), which looks like a background that is "
                "not declared as nodata. If so, declare it, as with `gdal_edit -a_nodata {value:.17g}`, or make it 0. "
                "If it is a class, give it another id.",
                file=raster.name,
                extent="mostly" if fills_most else "partly",
                value=value,
                share=count / total,
            )
        if is_doubtful:
            cautions.append(
                caution(
                    "{file}: {value:.10g} is taken as a class.",
                    "If it is background, declare it as nodata.",
                    file=raster.name,
                    value=value,
                )
            )
    return cautions


def _suspect_values(raster: Raster, ids: list[int]) -> list[int]:
    """Return those of the sorted ``ids`` that could be a background, and that no style names as a real class."""
    possible_codes = list(_FILL_VALUES_OR_CODES)
    if len(ids) > 2:
        second_largest, largest = ids[-2:]
        others_count_up_from_one = 0 <= second_largest <= 2 * len(ids)
        if others_count_up_from_one and largest > 3 * second_largest:
            possible_codes.append(largest)
    suspects = [value for value in ids if _is_typical_fill(value) or value in possible_codes]
    return [value for value in suspects if not class_name(raster, value) or is_named_background(raster, value)]


def _is_typical_fill(value: int) -> bool:
    return value in _FILL_VALUES or not 0 <= value < _LARGEST_INT32


def _is_far_from_others(value: int, ids: list[int]) -> bool:
    """Whether a value is over twice as far from 0 as any other id on its side. 255 beside 85 and 170 is not."""
    others = [other for other in ids if other != value]
    if not others:
        return False
    if value > 0:
        return value > 2 * max(others)
    return value < 2 * min(*others, 0)


def zero_notes(raster: Raster, zeros: int, total: int, taken_as: str, way_out: str) -> list[Note]:
    """Note that ``zeros`` of the ``total`` pixels were taken for background, unless the raster says that they are.

    Classes that count from 0 cannot be told from a background of 0, so only the user can judge this share.
    """
    if not zeros or raster.nodata == 0 or is_named_background(raster, 0):
        return []
    note = Note(
        "{file}: {zeros:,} pixels ({share:.1%}) are 0, and are taken as {taken_as}.",
        "If 0 is a class, {way_out}.",
        file=raster.name,
        zeros=zeros,
        share=zeros / total,
        taken_as=taken_as,
        way_out=way_out,
    )
    return [note]
