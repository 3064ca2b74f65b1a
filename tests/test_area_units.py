"""Areas as people read them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hsimap.core.area_units import area_text, area_unit


@pytest.mark.parametrize(
    ("hectares", "text"),
    [(0.000025, "0.250 m²"), (0.4, "4,000 m²"), (1, "1.00 ha"), (250_000, "2,500 km²"), (0, "0 ha")],
)
def test_the_unit_fits_the_area(hectares, text):
    assert area_text(hectares) == text


def test_an_estimate_has_only_the_digits_that_its_interval_supports():
    unit = area_unit([687])
    assert unit.estimate(213.4, (180.2, 251.9)) == ("210", "180 to 250")
    assert unit.estimate(2.31, (0.08, 10.4)) == ("2", "0 to 10")
    assert unit.estimate(0.0041, (0.0032, 0.0054)) == ("0.004", "0.003 to 0.005")


@settings(max_examples=30)
@given(largest=st.floats(1e-6, 1e9), share=st.floats(1e-12, 1), margin=st.floats(0, 1))
def test_what_is_there_is_never_written_as_zero_nor_outside_its_interval(largest, share, margin):
    area = largest * share
    figure, ends = area_unit([largest]).estimate(area, (area * (1 - margin), area + margin * largest))
    low, _, high = ends.partition(" to ")  # an interval without a width is not written
    low, value, high = (float(text.strip("< ").replace(",", "")) for text in (low or figure, figure, high or figure))
    assert value > 0
    assert low <= value <= high
