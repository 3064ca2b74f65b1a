"""The page of a comparison: one file that uses no network and no script."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePath
from typing import TYPE_CHECKING

from jinja2 import ChoiceLoader, PackageLoader

from hsimap.comparison.report.charts import captioned_maps, svg_address
from hsimap.comparison.report.tables import all_tables, page_failures, page_remarks
from hsimap.report.page import embedded, templates
from hsimap.report.pictures import map_picture
from hsimap.report.table import as_html

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison


def render(template: str, **values: object) -> str:
    """Fill in one of this package's templates. They extend the ``page.html`` of a map's report."""
    loader = ChoiceLoader([PackageLoader("hsimap.comparison.report"), PackageLoader("hsimap.report")])
    return templates().overlay(loader=loader).get_template(template).render(as_html=as_html, **values)


def comparison_html(compared: Comparison, curve: str | None) -> str:
    """Return the text of ``report.html``. ``curve`` is the SVG that `curve_svg` draws, if there is a sweep."""
    maps = [(caption, embedded(map_picture(ids, compared.legend))) for caption, ids in captioned_maps(compared)]
    # A comparison's ``label`` is a caution to the reader, such as that the runs were cut short. Every table would
    # repeat it, but the page shows it once, at its top.
    without_caution = replace(compared, label=None)
    return render(
        "comparison.html",
        title=f"Methods compared on {PurePath(compared.scene).name}",
        compared=compared,
        failures=page_failures(compared),
        tables=all_tables(without_caution),
        remarks=page_remarks(compared),
        curve=svg_address(curve) if curve else None,
        maps=maps,
        settings=_settings_by_method(compared),
    )


def _settings_by_method(compared: Comparison) -> dict[str, dict[str, list[str]]]:
    """Return the values that each method's settings took, by method and then by setting. A swept one has several."""
    by_method: dict[str, dict[str, list[str]]] = {}
    for run in compared.runs:
        for setting, value in run.settings.items():
            values = by_method.setdefault(run.method, {}).setdefault(setting, [])
            if value not in values:
                values.append(value)
    return by_method
