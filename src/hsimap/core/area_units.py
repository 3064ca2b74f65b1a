"""Areas as people read them: in a unit that fits their size, and with no more digits than are known.

Areas come in as hectares, which CSV and JSON files keep unrounded. A table takes one unit for all its cells from
`area_unit`. A sentence takes its area from `area_text`.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from hsimap.core.messages import counted

#: Square metres are used below the first of these hectares, and square kilometres from the second on.
_FEWEST_HECTARES = 1
_MOST_HECTARES = 100_000
#: An estimate is rounded so that its interval spans at least so many steps of its last digit, and under ten times that.
_STEPS_IN_INTERVAL = 5
#: An area that would round to 0 gets up to so many more decimals. A still smaller one is written as "< 0.001".
_MOST_EXTRA_DECIMALS = 2


@dataclass(frozen=True)
class AreaUnit:
    """How the areas of one table are written. An area that is not known (None) gives an empty string.

    ``symbol`` is for the table's headings. ``factor`` turns hectares into the unit. A figure has ``decimals``, unless
    it is too small to show with them or its interval is too wide for them.

    >>> unit = area_unit([687.04, 22.14, 0.004, None])
    >>> unit.symbol, [unit.figure(hectares) for hectares in (687.04, 0.004, 0.00001, 0, None)]
    ('ha', ['687.0', '0.004', '< 0.001', '0', ''])
    >>> unit.estimate(22.14, (15.31, 30.92)), unit.estimate(412.6, (371.2, 455.9))
    (('22', '15 to 31'), ('410', '370 to 460'))
    >>> SHARES.estimate(0.605, (0.597, 0.617))
    ('60.5%', '59.7% to 61.7%')
    """

    symbol: str
    factor: float
    decimals: int

    def figure(self, area: float | None) -> str:
        """Write an area that was counted, without its unit."""
        return self._rounded(area, self.decimals)

    def estimate(self, area: float | None, interval: tuple[float, float] | None) -> tuple[str, str]:
        """Write an estimated area, and its interval as "low to high", without their unit."""
        if area is None or interval is None or interval[0] == interval[1]:  # equal if every pixel was checked
            return self.figure(area), ""
        low, high = interval
        last_digit = _magnitude((high - low) * self.factor / _STEPS_IN_INTERVAL)
        decimals = min(self.decimals, -last_digit)
        if low * self.factor < 10 ** -max(decimals, 0) <= high * self.factor:
            low = 0  # beside so high an upper limit, its digits would say nothing
        return self._rounded(area, decimals), f"{self._rounded(low, decimals)} to {self._rounded(high, decimals)}"

    def text(self, area: float, interval: tuple[float, float] | None = None) -> str:
        """Write an area with its unit, and any interval in brackets."""
        if self == PIXELS and interval is None:
            return counted(round(area), "pixel")
        figure, ends = self.estimate(area, interval)
        with_unit = figure if self == SHARES else f"{figure} {self.symbol}"
        return f"{with_unit} (95% interval {ends})" if ends else with_unit

    def _rounded(self, area: float | None, decimals: int) -> str:
        """Negative ``decimals`` round to tens or more, but leave a figure at least two significant digits."""
        if area is None:
            return ""
        suffix = "%" if self == SHARES else ""
        value = area * self.factor
        if value <= 0:
            return f"0{suffix}"
        if decimals < 0:
            decimals = min(0, max(decimals, 1 - _magnitude(value)))
        most_decimals = self.decimals + _MOST_EXTRA_DECIMALS
        if _magnitude(value) < -most_decimals:
            return f"< {10**-most_decimals:.{most_decimals}f}{suffix}"
        first_digit = _magnitude(float(f"{value:.0e}"))
        decimals = max(decimals, -first_digit)
        return f"{round(value, decimals):,.{max(decimals, 0)}f}{suffix}"


#: The units of a map that is not on the Earth. They take counts of pixels, and shares from 0 to 1.
PIXELS = AreaUnit("pixels", 1, 0)
SHARES = AreaUnit("%", 100, 1)


def area_unit(hectares: Iterable[float | None]) -> AreaUnit:
    """Choose the unit of a table by its largest area. If no area is known in hectares, the unit is `PIXELS`.

    >>> [area_unit([largest]).symbol for largest in (0.08, 687.0, 1_205_604.0, None)]
    ['m²', 'ha', 'km²', 'pixels']
    """
    largest = max((area for area in hectares if area is not None), default=None)
    if largest is None:
        return PIXELS
    symbol, factor = "ha", 1.0
    if 0 < largest < _FEWEST_HECTARES:
        symbol, factor = "m²", 10_000.0
    elif largest >= _MOST_HECTARES:
        symbol, factor = "km²", 0.01
    in_unit = largest * factor
    if in_unit >= (10 if symbol == "m²" else 1000) or not largest:
        return AreaUnit(symbol, factor, 0)
    return AreaUnit(symbol, factor, max(1, 2 - _magnitude(in_unit)))


def area_text(hectares: float | None, pixels: int = 0, interval: tuple[float, float] | None = None) -> str:
    """Write one area for a sentence. The ``pixels`` are written if there are no hectares.

    >>> area_text(276.54), area_text(0.0036), area_text(None, 1200)
    ('276.5 ha', '36 m²', '1,200 pixels')
    >>> area_text(22.14, interval=(15.31, 30.92))
    '22 ha (95% interval 15 to 31)'
    """
    if hectares is None:
        return PIXELS.text(pixels)
    return area_unit([hectares, *(interval or ())]).text(hectares, interval)


def _magnitude(value: float) -> int:
    """The power of ten of a positive number's first digit."""
    return math.floor(math.log10(value))
