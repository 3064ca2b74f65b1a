"""Finding a table's coordinate columns by their names, and reading their numbers and angles as people write them.

There are four kinds of coordinates: ``degrees``, ``map`` (projected), ``pixels``, and ``wkt`` for a column of shapes.
"""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from hsimap.core.arrays import Array

# For each kind, patterns for the names of x and y, without spaces, signs or units. Earlier pairs are preferred.
_COLUMN_NAMES = {
    "degrees": [
        (
            r"(decimal|gps)?(lon|long|lng|longitude)(dd|deg|wgs84)?|longitud|longitudine|längengrad|经度",
            r"(decimal|gps)?(lat|latitude)(dd|deg|wgs84)?|latitud|latitudine|breitengrad|纬度",
        )
    ],
    "map": [
        (r"(map|point|utm|coord)x|x(coord|coordinate|utm|map)", r"(map|point|utm|coord)y|y(coord|coordinate|utm|map)"),
        (r"(utm)?(easting|east)m?|utme|rechtswert", r"(utm)?(northing|north)m?|utmn|hochwert"),
        ("xm?", "ym?"),
        ("e", "n"),
    ],
    "pixels": [
        (r"(pixel|image)?(col|column)(index)?|列", r"(pixel|image)?row(index)?|行"),
        ("sample", "line"),
        (r"(file|pixel|image)x", r"(file|pixel|image)y"),
    ],
}
_SHAPE_COLUMN_NAME = r"wkt|wktgeom|wkb|wkbgeometry|geo|geom|geojson|geometry|thegeom|shape"

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")
# Spaces and apostrophes may group thousands. Anywhere else in a number they set off minutes or seconds.
_GROUPED_BY_SPACES = re.compile(r"[+-]? ?(\d+([ '’]\d{3})*)?([.,](\d{3} )*\d*)?")
# In 5.800.015 and in 400.015,5 the point can only be a thousands separator. In 1.200 it may be either.
_CLEARLY_GROUPED = re.compile(r"[+-]?\d{1,3}([.,])\d{3}(\1\d{3})*(?:\1\d{3}|(?!\1)[.,]\d*)")
_PERHAPS_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")

# The signs that people type for degrees, minutes, seconds and minus, and the ones that `_ANGLE` expects.
_ANGLE_SIGNS = str.maketrans(
    dict.fromkeys("º˚度", "°") | dict.fromkeys("′’‘´`分", "'") | dict.fromkeys("″”“秒", '"') | {"−": "-"}
)
_NUMBER = r"\d{1,3}(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"(?P<before>[NSEW])? ?(?P<sign>[+-])? ?(?P<degrees>{_NUMBER})"
    rf"(?:(?: ?[°:] ?| )(?P<minutes>{_NUMBER})(?:(?: ?[':] ?| )(?P<seconds>{_NUMBER})(?: ?\")?| ?')?| ?°)?"
    # A small s straight after a number may stand for seconds.
    r" ?(?P<after>[NSEWnew]|(?<!\d)s)?"
)
#: The letters of the positive and the negative hemisphere, for x and for y.
_HEMISPHERES = ("EW", "NS")


def coordinate_columns(header: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """Return, for each kind of coordinates in a header, the indices of its x and y columns or of its one column.

    >>> coordinate_columns(["Lat (°)", "LON", "crop", "Row", "col"])
    {'degrees': (1, 0), 'pixels': (4, 3)}
    """
    names = [_bare_name(name) for name in header]
    found: dict[str, tuple[int, ...]] = {}
    shape_column = _last_match(_SHAPE_COLUMN_NAME, names)
    if shape_column is not None:
        found["wkt"] = (shape_column,)
    for kind, pairs in _COLUMN_NAMES.items():
        for x_pattern, y_pattern in pairs:
            x_column = _last_match(x_pattern, names)
            y_column = _last_match(y_pattern, names)
            if x_column is not None and y_column is not None:
                found[kind] = (x_column, y_column)
                break
    return found


def _bare_name(name: str) -> str:
    """Return a column's name in lower case, and without spaces, signs or a unit in brackets."""
    folded = unicodedata.normalize("NFKC", name[:100]).casefold()
    return re.sub(r"[(\[].*|[\W_]", "", folded)


def _last_match(pattern: str, names: list[str]) -> int | None:
    # The last, since R puts row numbers first, and calls them X.
    return max((index for index, name in enumerate(names) if re.fullmatch(pattern, name)), default=None)


def read_numbers(cells: Array) -> Array:
    """Read text cells as floats, with NaN where a cell is no number.

    A point or a comma is the decimal sign, unless some cell shows that it separates thousands.

    >>> read_numbers(np.array([["400.015", "5.800.015,5"], ["12,5", "x"]])).tolist()
    [[400015.0, 5800015.5], [12.5, nan]]
    """
    texts = [unicodedata.normalize("NFKC", cell[:400]).replace("−", "-") for cell in cells.ravel()]
    texts = [re.sub("[ '’]", "", text) if _GROUPED_BY_SPACES.fullmatch(text) else text for text in texts]
    separators = {match[1] for match in map(_CLEARLY_GROUPED.fullmatch, texts) if match}
    return np.array([_read_number(text, separators) for text in texts]).reshape(cells.shape)


def _read_number(text: str, thousands_separators: set[str]) -> float:
    for sign in thousands_separators:
        grouped_by_sign = rf"[+-]?[1-9]\d{{0,2}}(\{sign}\d{{3}})+((?!\{sign})[.,]\d*)?"
        if re.fullmatch(grouped_by_sign, text):
            text = text.replace(sign, "")
            break
    text = text.replace(",", ".")
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else np.nan


def read_coordinates(cells: Array) -> Array:
    """Read cells of x and y, (n, 2), as numbers or as degrees with minutes and seconds. Any other cell gives NaN."""
    points = read_numbers(cells)
    for row, axis in np.argwhere(np.isnan(points)):
        points[row, axis] = read_angle(cells[row, axis][:100], _HEMISPHERES[axis])
    return points


def may_be_thousands(cells: Array) -> str | None:
    """Return a cell such as 1.200, which may be a fraction or thousands, if other cells are plain whole numbers."""
    texts = cells.ravel().tolist()
    if not any(map(str.isdigit, texts)):
        return None
    return next(filter(_PERHAPS_GROUPED.fullmatch, texts), None)


def read_angle(text: str, hemispheres: str) -> float:
    """Return an angle in decimal degrees, or NaN if the text is none or leaves any doubt.

    ``hemispheres`` has the letters of the positive and of the negative hemisphere.

    >>> [read_angle(text, "EW") for text in ("13°30'", "W 13 07.5", "-0:30:00", "13°75'", "13°30'N")]
    [13.5, -13.125, -0.5, nan, nan]
    """
    match = _ANGLE.fullmatch(text.translate(_ANGLE_SIGNS).replace("''", '"'))
    if not match or (match["before"] and match["after"]):
        return math.nan
    positive = hemispheres[0]
    negative = hemispheres[1]
    letter = (match["before"] or match["after"] or "").upper()
    sign_contradicts_letter = (match["sign"], letter) in (("-", positive), ("+", negative))
    if letter not in ("", positive, negative) or sign_contradicts_letter:
        return math.nan
    parts = [part.replace(",", ".") for part in match.group("degrees", "minutes", "seconds") if part]
    has_early_fraction = any("." in part for part in parts[:-1])
    is_out_of_range = float(parts[0]) > 360 or any(float(part) >= 60 for part in parts[1:])
    if has_early_fraction or is_out_of_range:
        return math.nan
    degrees: float = sum(float(part) / 60**power for power, part in enumerate(parts))
    return -degrees if match["sign"] == "-" or letter == negative else degrees
