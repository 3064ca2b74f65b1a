"""An `Inspection` as JSON, and as tables in text or HTML.

``reader`` says whether the notes name options as Python's keywords or as the terminal's flags.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence
from dataclasses import asdict
from itertools import zip_longest
from typing import TYPE_CHECKING

from rasterio.crs import CRS

from hsimap.core.cube import Bands
from hsimap.core.grid import Grid
from hsimap.core.label_features import FeatureProblem
from hsimap.core.layers import Layer
from hsimap.core.messages import Message, Option, Reader, listing, words_for
from hsimap.io.rasters.wavelengths import number_ranges
from hsimap.report.data import grid_entries
from hsimap.report.table import Table, as_html, as_text

if TYPE_CHECKING:
    from hsimap.workflows.inspection.inspect import Inspection

_MOST_FEATURES_SHOWN = 30
_MOST_BAND_NAMES_SHOWN = 12


def inspection_json(inspection: Inspection, reader: Reader) -> str:
    bands = inspection.cube.bands
    report = {
        "cube": inspection.cube.name,
        "format": inspection.format,
        **grid_entries(inspection.cube.grid),
        "bands": bands.stored,
        "bands_used": len(bands),
        "bands_dropped": inspection.dropped_bands,
        "wavelengths_nm": bands.wavelengths_nm,
        "band_names": bands.names,
        "band_units": bands.units,
        "layers": [
            {"name": layer.name, "bands": _band_numbers(bands, layer), "value_range": value_range}
            for layer, value_range in zip_longest(bands.layers, inspection.layer_ranges)
        ],
        "stored_type": inspection.stored_type,
        "nodata": [value for value in inspection.nodata if math.isfinite(value)],
        "valid_pixels": inspection.valid_pixels,
        "value_range": inspection.value_range,
        "labels": None if inspection.labels is None else inspection.labels.name,
        "classes": [asdict(entry) for entry in inspection.classes],
        "feature_problems": [asdict(entry) for entry in inspection.features],
        "notes": [words_for(note, reader) for note in inspection.notes],
    }
    return json.dumps(report, indent=2, allow_nan=False)


def inspection_text(inspection: Inspection, reader: Reader) -> str:
    sections = [as_text(table) for table in _tables(inspection, reader)]
    if inspection.notes:
        bullets = [f"- {words_for(note, reader)}" for note in inspection.notes]
        sections.append("\n".join(["Notes", *bullets]))
    return "\n\n".join(sections)


def inspection_html(inspection: Inspection) -> str:
    """Return the HTML that a notebook shows, whose reader uses Python."""
    return as_html(_tables(inspection, "python"), inspection.notes)


def _tables(inspection: Inspection, reader: Reader) -> list[Table]:
    tables = [_cube_table(inspection)]
    if len(inspection.cube.bands.layers) > 1:
        tables.append(_layer_table(inspection))
    if inspection.labels is not None:
        tables.append(_class_table(inspection, inspection.labels.name, has_library=bool(inspection.labels.library)))
    if inspection.features:
        tables.append(_problem_table(inspection.features, reader))
    return tables


def _cube_table(inspection: Inspection) -> Table:
    grid = inspection.cube.grid
    bands = inspection.cube.bands
    pixels = grid.pixels
    has_one_layer = len(bands.layers) == 1
    shows_band_names = has_one_layer and bands.names and len(bands) <= _MOST_BAND_NAMES_SHOWN
    rows = [
        ("Cube", f"{inspection.cube.name} ({inspection.format}, {inspection.stored_type})"),
        ("Size", f"{grid} × {bands.stored} bands"),
        ("Bands used", f"{len(bands)}: {listing(bands.titles)}" if shows_band_names else str(len(bands))),
        *(
            ("Bands left out", f"{number_ranges(numbers)}: {reason}")
            for reason, numbers in inspection.dropped_bands.items()
        ),
        ("Wavelengths", _wavelength_range(bands) or "not given"),
        *_georeference_rows(grid.ground),
        ("Nodata value", ", ".join(f"{value:g}" for value in inspection.nodata) or "none"),
        ("Valid pixels", f"{inspection.valid_pixels:,} of {pixels:,} ({inspection.valid_pixels / pixels:.1%})"),
    ]
    if has_one_layer:  # otherwise the table of layers has the values
        rows.append(("Values", _range_text(inspection.value_range)))
    return Table("", (), rows, words=2)


def _layer_table(inspection: Inspection) -> Table:
    bands = inspection.cube.bands
    rows = []
    for layer, value_range in zip_longest(bands.layers, inspection.layer_ranges):
        layer_bands = bands.take(layer.bands)
        numbers = number_ranges(_band_numbers(bands, layer))
        distinct_units = dict.fromkeys(unit for unit in layer_bands.units or () if unit)
        rows.append(
            (layer.name, numbers, _wavelength_range(layer_bands), listing(distinct_units), _range_text(value_range))
        )
    return Table("", ("Layer", "Bands", "Wavelengths", "Unit", "Values"), rows, words=5)


def _class_table(inspection: Inspection, labels_name: str, has_library: bool) -> Table:
    header = ["Id", "Class", "Pixels", "Polygons, points or patches"]
    if has_library:
        header.append("Library spectra")
    rows = []
    for entry in inspection.classes:
        row = [str(entry.id), entry.name, f"{entry.pixels:,}", f"{entry.groups:,}"]
        if has_library:
            row.append(f"{entry.spectra:,}")
        rows.append(row)
    return Table(f"Labels: {labels_name}", header, rows, words=2)


def _problem_table(problems: Sequence[FeatureProblem], reader: Reader) -> Table:
    """List the first of the points and polygons that do not label all that they cover."""
    has_several_files = len({problem.file for problem in problems}) > 1
    rows = []
    for problem in problems[:_MOST_FEATURES_SHOWN]:
        feature = f"{problem.file} {problem.id}" if has_several_files else problem.id
        rows.append((feature, problem.name, problem.summary, f"{problem.pixels_used:,}"))
    footnote = ""
    if len(problems) > len(rows):
        json_option = Option("json", True, python="to_json()")
        more = Message("and {count:,} more, which {json} lists", count=len(problems) - len(rows), json=json_option)
        footnote = more.words_for(reader)
    return Table("", ("Feature", "Class", "Problem", "Pixels used"), rows, footnote, words=3)


def _band_numbers(bands: Bands, layer: Layer) -> list[int]:
    """Return the numbers of a layer's bands as a user counts them: from 1, and with the dropped bands."""
    return sorted({bands.used[band] + 1 for band in layer.bands})  # the codes of a map of classes share one


def _range_text(value_range: tuple[float, float] | None) -> str:
    if value_range is None:
        return "none"
    low, high = value_range
    return f"mostly {low:.4g} to {high:.4g}"


def _wavelength_range(bands: Bands) -> str:
    centres = [centre for centre in bands.wavelengths_nm or () if centre]
    if not centres:
        return ""
    return f"{min(centres):g} to {max(centres):g} nm" if len(centres) > 1 else f"{centres[0]:g} nm"


def _georeference_rows(grid: Grid) -> list[tuple[str, str]]:
    matrix = grid.transform
    if matrix is None:
        return [("CRS", "none: the image has no georeference")]
    width = math.hypot(matrix.a, matrix.d)
    height = math.hypot(matrix.b, matrix.e)
    pixel = f"{width:g} × {height:g}"
    if grid.crs:
        pixel += " degrees" if grid.crs.is_geographic else f" ({grid.crs.linear_units})"
    rotation = math.degrees(math.atan2(matrix.d, matrix.a))
    if rotation:
        pixel += f", turned by {rotation:g}°"
    return [("CRS", _crs_text(grid.crs)), ("Pixel", pixel), ("First corner", f"{matrix.c:.10g}, {matrix.f:.10g}")]


def _crs_text(crs: CRS | None) -> str:
    """Give a CRS's name and its code, or its PROJ string if it has no code."""
    if not crs:
        return "none"
    name = re.match(r'\w+\["([^"]*)', crs.wkt)  # the first quoted text in the WKT
    if not name:
        return "none"
    authority = crs.to_authority()
    code = ":".join(authority) if authority else f"no EPSG code: {crs.to_proj4()}"
    return f"{name[1]} ({code})"
