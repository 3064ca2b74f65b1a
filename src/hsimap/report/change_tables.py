"""The from-and-to table of a map of change, for the client's report and as CSV."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hsimap.core.area_units import area_unit
from hsimap.report.class_rows import rough_figure
from hsimap.report.table import Table, csv_bytes

if TYPE_CHECKING:
    from hsimap.results.change import Change


def transitions_csv(change: Change) -> bytes:
    """``transitions.csv``: a row for each pair of an earlier and a later class that has pixels."""
    rows = ([entry.earlier, entry.later, entry.id, entry.pixels, entry.hectares] for entry in change.table)
    return csv_bytes(["from", "to", "id", "mapped_pixels", "mapped_ha"], rows)


def from_to_table(change: Change) -> Table:
    """The earlier classes as rows and the later as columns, with what each class lost and gained."""
    names = [entry.name for entry in change.legend]
    unit = area_unit(entry.hectares for entry in change.table)
    sizes = np.zeros((len(names), len(names)))
    for entry in change.table:
        sizes[names.index(entry.earlier), names.index(entry.later)] = entry.hectares or entry.pixels

    def cells(*figures: float) -> list[str]:
        return [rough_figure(figure, unit) if figure else "·" for figure in figures]

    changes = sizes * ~np.eye(len(names), dtype=bool)
    rows = [[name, *cells(*sizes[row], changes[row].sum(), sizes[row].sum())] for row, name in enumerate(names)]
    rows.append(["Gained", *cells(*changes.sum(axis=0), changes.sum()), ""])
    rows.append(["Later total", *cells(*sizes.sum(axis=0)), "", *cells(sizes.sum())])
    note = (
        f"Each figure is the area, in {unit.symbol}, that had the class of its row on the earlier date and that of its "
        "column on the later. They are counted from the map, with its errors, and rounded."
    )
    return Table("What changed into what", ["From", *names, "Lost", "Earlier total"], rows, note)
