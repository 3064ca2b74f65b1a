"""The page of a comparison: one file that uses no network and no script."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from jinja2 import ChoiceLoader, Environment, PackageLoader

from hsimap.comparison.names import SHIPPED_NAME, scene_title
from hsimap.comparison.report.charts import captioned_maps, svg_address
from hsimap.comparison.report.formats import tables_html
from hsimap.comparison.report.remarks import page_failures, page_remarks, without_paths
from hsimap.comparison.report.tables import all_tables
from hsimap.core.messages import File
from hsimap.report.page import embedded, templates
from hsimap.report.pictures import map_picture

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison


@cache
def _templates() -> Environment:
    """Return this package's templates. They extend the ``page.html`` of a map's report."""
    loader = ChoiceLoader([PackageLoader("hsimap.comparison.report"), PackageLoader("hsimap.report")])
    return templates().overlay(loader=loader)


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(as_html=tables_html, without_paths=without_paths, **values)


def comparison_html(compared: Comparison, curve: str | None) -> str:
    """Return the text of ``report.html``. ``curve`` is the SVG that `curve_svg` draws, if there is a sweep."""
    maps = [(caption, embedded(map_picture(ids, compared.legend))) for caption, ids in captioned_maps(compared)]
    # A comparison's ``label`` is a caution to the reader, such as that the runs were cut short. Every table would
    # repeat it, but the page shows it once, at its top.
    without_caution = replace(compared, label=None)
    return render(
        "comparison.html",
        title=f"Methods compared on {scene_title(compared.scene)}",
        compared=compared,
        failures=page_failures(compared),
        tables=all_tables(without_caution),
        remarks=page_remarks(compared),
        curve=svg_address(curve) if curve else None,
        maps=maps,
        command=_command_without_folders(compared),
        settings=_settings_by_method(compared),
    )


def _command_without_folders(compared: Comparison) -> str:
    """Return a comparison's command, with each file by its name. A shipped comparison keeps its whole name."""
    # Options and settings are joined to their values by these signs, and any value may be a path.
    words = [re.sub("[^=,@]+", _file_name, word) for word in shlex.split(compared.command or "")]
    return shlex.join(words)


def _file_name(found: re.Match[str]) -> str:
    return found[0] if SHIPPED_NAME.fullmatch(found[0]) else File(found[0]).words_for("client")


def _settings_by_method(compared: Comparison) -> dict[str, dict[str, list[str]]]:
    """Return the values that each method's settings took, by method and then by setting. A swept one has several."""
    by_method: dict[str, dict[str, list[str]]] = {}
    for run in compared.runs:
        for setting, value in run.settings.items():
            values = by_method.setdefault(compared.title_of(run.method), {}).setdefault(setting, [])
            if without_paths(value) not in values:
                values.append(without_paths(value))
    return by_method
