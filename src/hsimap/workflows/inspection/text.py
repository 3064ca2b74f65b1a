"""An inspection as JSON, text and HTML."""

from __future__ import annotations

import json
import math
import re
from dataclasses import asdict
from itertools import zip_longest
from typing import TYPE_CHECKING

from hsimap.core.cube import Bands
from hsimap.core.grid import Grid
from hsimap.core.layers import Layer
from hsimap.core.messages import listing
from hsimap.io.rasters.wavelengths import runs
from hsimap.report.data import grid_entries
from hsimap.report.table import Table, as_html, as_text

if TYPE_CHECKING:
    from hsimap.workflows.inspection.inspect import Inspection

_FEATURES_SHOWN, _NAMES_SHOWN = 30, 12


def inspection_json(inspection: Inspection) -> str:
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
            {"name": layer.name, "bands": _numbers(bands, layer), "value_range": usual}
            for layer, usual in zip_longest(bands.layers, inspection.layer_ranges)
        ],
        "stored_type": inspection.stored_type,
        "nodata": [value for value in inspection.nodata if math.isfinite(value)],
        "valid_pixels": inspection.valid_pixels,
        "value_range": inspection.value_range,
        "labels": None if inspection.labels is None else inspection.labels.name,
        "classes": [asdict(entry) for entry in inspection.classes],
        "feature_problems": [asdict(entry) for entry in inspection.features],
        "notes": inspection.notes,
    }
    return json.dumps(report, indent=2, allow_nan=False)


def inspection_text(inspection: Inspection) -> str:
    parts = [as_text(table) for table in _tables(inspection)]
    if inspection.notes:
        parts.append("\n".join(["Notes", *(f"- {note}" for note in inspection.notes)]))
    return "\n\n".join(parts)


def inspection_html(inspection: Inspection) -> str:
    return as_html(_tables(inspection), inspection.notes)


def _tables(inspection: Inspection) -> list[Table]:
    grid, bands = inspection.cube.grid, inspection.cube.bands
    size = grid.rows * grid.columns
    named = bands.names and len(bands) <= _NAMES_SHOWN and len(bands.layers) == 1
    facts = [
        ("Cube", f"{inspection.cube.name} ({inspection.format}, {inspection.stored_type})"),
        ("Size", f"{grid} × {bands.stored} bands"),
        ("Bands used", f"{len(bands)}: {listing(bands.titles)}" if named else str(len(bands))),
        *(("Bands left out", f"{runs(numbers)}: {reason}") for reason, numbers in inspection.dropped_bands.items()),
        ("Wavelengths", _wavelength_range(bands) or "not given"),
        *_georeference(grid),
        ("Nodata value", ", ".join(f"{value:g}" for value in inspection.nodata) or "none"),
        ("Valid pixels", f"{inspection.valid_pixels:,} of {size:,} ({inspection.valid_pixels / size:.1%})"),
    ]
    if len(bands.layers) == 1:
        tables = [Table("", (), [*facts, ("Values", _mostly(inspection.value_range))], words=2)]
    else:
        tables = [Table("", (), facts, words=2), _layer_table(inspection)]
    if inspection.labels is not None:
        header: tuple[str, ...] = ("Id", "Class", "Pixels", "Polygons, points or patches")
        classes: list[tuple[str, ...]] = [
            (str(entry.id), entry.name, f"{entry.pixels:,}", f"{entry.groups:,}") for entry in inspection.classes
        ]
        if inspection.labels.library:
            header += ("Library spectra",)
            classes = [(*row, f"{entry.spectra:,}") for row, entry in zip(classes, inspection.classes, strict=True)]
        tables.append(Table(f"Labels: {inspection.labels.name}", header, classes, words=2))
    if inspection.features:
        several = len({entry.file for entry in inspection.features}) > 1
        rows = [
            (f"{entry.file} {entry.id}" if several else entry.id, entry.name, entry.summary, f"{entry.pixels_used:,}")
            for entry in inspection.features[:_FEATURES_SHOWN]
        ]
        more = len(inspection.features) - len(rows)
        note = f"and {more:,} more, which --json lists" if more else ""
        tables.append(Table("", ("Feature", "Class", "Problem", "Pixels used"), rows, note, words=3))
    return tables


def _layer_table(inspection: Inspection) -> Table:
    bands, rows = inspection.cube.bands, []
    for layer, usual in zip_longest(bands.layers, inspection.layer_ranges):
        layer_bands = bands.take(layer.bands)
        units = listing(dict.fromkeys(filter(None, layer_bands.units or ())))
        rows.append((layer.name, runs(_numbers(bands, layer)), _wavelength_range(layer_bands), units, _mostly(usual)))
    return Table("", ("Layer", "Bands", "Wavelengths", "Unit", "Values"), rows, words=5)


def _numbers(bands: Bands, layer: Layer) -> list[int]:
    return [bands.used[band] + 1 for band in layer.bands]


def _mostly(usual: tuple[float, float] | None) -> str:
    return f"mostly {usual[0]:.4g} to {usual[1]:.4g}" if usual else "none"


def _wavelength_range(bands: Bands) -> str:
    if not (centres := sorted(filter(None, bands.wavelengths_nm or ()))):
        return ""
    return f"{centres[0]:g} to {centres[-1]:g} nm" if len(centres) > 1 else f"{centres[0]:g} nm"


def _georeference(grid: Grid) -> list[tuple[str, str]]:
    if (matrix := grid.transform) is None:
        return [("CRS", "none: the image has no georeference")]
    named = re.match(r'\w+\["([^"]*)', grid.crs.wkt) if grid.crs else None
    authority = grid.crs.to_authority() if grid.crs else None
    code = ":".join(authority) if authority else f"no EPSG code: {grid.crs.to_proj4()}" if grid.crs else ""
    unit = "" if not grid.crs else " degrees" if grid.crs.is_geographic else f" ({grid.crs.linear_units})"
    turn = math.degrees(math.atan2(matrix.d, matrix.a))
    pixel = f"{math.hypot(matrix.a, matrix.d):g} × {math.hypot(matrix.b, matrix.e):g}{unit}"
    return [
        ("CRS", f"{named[1]} ({code})" if named else "none"),
        ("Pixel", pixel + (f", turned by {turn:g}°" if turn else "")),
        ("First corner", f"{matrix.c:.10g}, {matrix.f:.10g}"),
    ]
