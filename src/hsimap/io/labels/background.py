"""Telling the background of a label raster or a class map from its classes.

A background that passed for a class would dominate training and every accuracy figure. A file states its background as
its nodata value, or by a name in its legend. Where it does neither, and a value may well be one, the file is refused.
"""

from collections.abc import Mapping

from hsimap.core.errors import InputError
from hsimap.core.labels import name_key
from hsimap.core.messages import Option
from hsimap.core.notes import Note
from hsimap.io.rasters.raster import Raster

#: Names that styles and ENVI headers give to the pixels that have no class.
NO_CLASS_NAMES = ("unclassified", "masked pixels")
_NODATA_NAMES = (*NO_CLASS_NAMES, "not classified", "no class", "nodata", "no data", "unlabelled", "unlabeled", "void")
# In a map of one thing, such as buildings, these name all the other ground. In labels they name no class.
_BACKGROUND_NAMES = (*_NODATA_NAMES, "background", "ignore", "none", "undefined", "unknown", "unassigned", "no label")
# The largest values of the integer types. Negative values, and those from the largest of 32 bits up, count too.
_FILL_VALUES = (255, 32767, 65535)
_LARGEST_INT32 = 2**31 - 1
# These are also usual codes for a class "other".
_FILL_VALUES_OR_CODES = (99, 127, 999, 9999)


def _name_of(raster: Raster, value: int) -> str:
    """Return the name that the legend gives a value, in lower case. It is empty unless it has a letter."""
    style = raster.styles.get(str(value))
    name = name_key(style.name.replace("_", " ")) if style else ""
    return name if any(map(str.isalpha, name)) else ""


def is_named_nodata(raster: Raster, value: int) -> bool:
    return _name_of(raster, value) in _NODATA_NAMES


def _is_named_class(raster: Raster, value: int) -> bool:
    return _name_of(raster, value) not in ("", *_BACKGROUND_NAMES)


def zero_is_label(raster: Raster, zeros: int, labelled: int, total: int) -> bool:
    """Whether 0 is a class in a label raster. Of its ``total`` pixels, ``labelled`` have neither 0 nor nodata.

    By convention 0 is unlabelled. It is a class if the legend names it as one, or if nodata is the background.
    """
    nodata_is_background = 2 * (zeros + labelled) < total
    if not zeros or _name_of(raster, 0) in _BACKGROUND_NAMES:
        return False
    if not (_is_named_class(raster, 0) or nodata_is_background):
        return False
    if zeros > labelled:
        raise InputError(
            "In {file}, 0 may be a class or the background: it has {zeros:,} pixels, and all other classes have "
            "{labelled:,}. If it is a class, give it another id. If not, make it the nodata value, or call it "
            "'background' in a {style}.",
            file=raster.name,
            zeros=zeros,
            labelled=labelled,
            style=Option("style"),
        )
    return True


def unlabelled_zero_notes(raster: Raster, zeros: int, total: int) -> list[Note]:
    """Note how many pixels were left out for being 0, unless the legend says that they are no class."""
    if not zeros or _name_of(raster, 0) in _BACKGROUND_NAMES:
        return []
    note = Note(
        "{file}: {zeros:,} pixels ({share:.1%}) are 0, and are taken as unlabelled.",
        "If 0 is a class, give it another id.",
        file=raster.name,
        zeros=zeros,
        share=zeros / total,
    )
    return [note]


def check_background(raster: Raster, counts: Mapping[int, int], total: int) -> None:
    """Refuse a class that may be an undeclared background. ``counts`` has each id's part of the ``total`` pixels."""
    ids = sorted(counts)
    if ids == [0, 255]:  # the two classes of a map in black and white
        return
    for value in ids:
        fills_most = 2 * counts[value] > total
        is_outlier = _is_far_from_others(value, ids)
        if value in _FILL_VALUES or not 0 <= value < _LARGEST_INT32:
            is_doubtful = fills_most or (is_outlier and raster.nodata is None)
        else:
            is_doubtful = fills_most and is_outlier and _may_be_code_for_none(value, ids)
        if is_doubtful and not _is_named_class(raster, value):
            raise InputError(
                "{file} is {extent} {value:.10g} ({share:.1%} of its pixels), which looks like a background that is "
                "not declared as nodata. If so, declare it, as with `gdal_edit -a_nodata {value:.17g}`. "
                "If it is a class, give it another id, or a name in the raster's style.",
                file=raster.name,
                extent="mostly" if fills_most else "partly",
                value=value,
                share=counts[value] / total,
            )


def _may_be_code_for_none(value: int, ids: list[int]) -> bool:
    """Whether a value is such as 999, or lies far above other ``ids`` that count up from 1."""
    if value in _FILL_VALUES_OR_CODES:
        return True
    return len(ids) > 2 and 0 <= ids[-2] <= 2 * len(ids) and value > 3 * ids[-2]


def _is_far_from_others(value: int, ids: list[int]) -> bool:
    """Whether a value is over twice as far from 0 as any other id on its side. 255 beside 85 and 170 is not."""
    others = [other for other in ids if other != value]
    if not others:
        return False
    if value > 0:
        return value > 2 * max(others)
    return value < 2 * min(*others, 0)
