"""The bands that the user chooses for pictures, as in ``--rgb 4,3,2`` or ``--rgb 660,560,480nm``."""

import re
from collections.abc import Iterable

import numpy as np

from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.lattice import COLOUR_TOLERANCE_NM, bands_near
from hsimap.core.messages import Option

#: Three band numbers from 1, or text such as ``4,3,2`` or ``660,560,480nm``.
RgbSource = str | Iterable[int | str]

_NUMBER = r"(\d{1,9}(?:\.\d+)?)\s*(?:nm)?"
_THREE_BANDS = re.compile(r"[\s,;]+".join([_NUMBER] * 3), re.ASCII)
_OPTION = Option("rgb")


def rgb_bands(cube: Cube, rgb: RgbSource | None) -> list[int] | None:
    """Return the bands to show as red, green and blue, as indices among those that the cube uses, or None for None.

    The numbers are those of the file, as in ``drop_bands``. They run on through stacked files, and those of a mosaic
    are its first cube's. A wavelength stands for the nearest band in use.

    >>> from hsimap import open_cube
    >>> cube = open_cube(np.ones((2, 2, 5)), wavelengths=[440, 490, 560, 665, 840], drop_bands="1")
    >>> rgb_bands(cube, "4,3,2"), rgb_bands(cube, "850,660,560nm")
    ([2, 1, 0], [3, 2, 1])
    """
    if rgb is None:
        return None
    text = ",".join(map(str, rgb)) if isinstance(rgb, Iterable) and not isinstance(rgb, str) else str(rgb)
    match = _THREE_BANDS.fullmatch(text.strip().lower())
    if not match:
        raise InputError(
            "{option} takes the three bands for red, green and blue, as in 4,3,2 or 660,560,480nm, not '{text}'.",
            option=_OPTION,
            text=text,
        )
    numbers = tuple(map(float, match.groups()))
    if "nm" in match[0]:
        return _at_wavelengths(cube, numbers)
    return [_with_number(cube, number) for number in numbers]


def _with_number(cube: Cube, number: float) -> int:
    if not (number.is_integer() and 1 <= number <= cube.bands.stored):
        raise InputError(
            "{option} names band {number:g}, and {file} has the bands 1 to {count}. For wavelengths, add nm.",
            option=_OPTION,
            number=number,
            file=cube.name,
            count=cube.bands.stored,
        )
    numbers_in_use = np.array(cube.bands.used) + 1
    nearest = int(np.abs(numbers_in_use - number).argmin())
    if numbers_in_use[nearest] != number:
        raise InputError(
            "{option} names band {number:g}, which is left out of {file}. The nearest band in use is {nearest}.",
            option=_OPTION,
            number=number,
            file=cube.name,
            nearest=numbers_in_use[nearest],
        )
    return nearest


def _at_wavelengths(cube: Cube, wavelengths_nm: tuple[float, ...]) -> list[int]:
    """Find the bands in one layer if possible, so that a picture does not mix two dates."""
    if cube.bands.wavelengths_nm is None:
        raise InputError("{file} has no wavelengths, so give {option} band numbers.", file=cube.name, option=_OPTION)
    centres = cube.bands.centres
    nearest = [int(np.nanargmin(np.abs(centres - wavelength))) for wavelength in wavelengths_nm]
    for wavelength, band in zip(wavelengths_nm, nearest, strict=True):
        if abs(centres[band] - wavelength) > COLOUR_TOLERANCE_NM:
            raise InputError(
                "{option} names {wavelength:g} nm, and the nearest band that {file} has in use is at {nearest:.0f} nm.",
                option=_OPTION,
                wavelength=wavelength,
                file=cube.name,
                nearest=centres[band],
            )
    return bands_near(cube.bands, wavelengths_nm) or nearest
