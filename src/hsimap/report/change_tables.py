"""The from-and-to table of a map of change, for a page or a terminal and as CSV."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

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
    in_hectares = change.table[0].hectares is not None
    sizes = np.zeros((len(names), len(names)))
    for entry in change.table:
        sizes[names.index(entry.earlier), names.index(entry.later)] = entry.hectares or entry.pixels
    decimals = 0
    if in_hectares:
        decimals = 1 if sizes.sum() >= 100 else 3

    def cells(*figures: float) -> list[str]:
        return [f"{figure:,.{decimals}f}" if figure else "·" for figure in figures]

    changes = sizes * ~np.eye(len(names), dtype=bool)
    rows = [[name, *cells(*sizes[row], changes[row].sum(), sizes[row].sum())] for row, name in enumerate(names)]
    rows.append(["Gained", *cells(*changes.sum(axis=0), changes.sum()), ""])
    rows.append(["Later total", *cells(*sizes.sum(axis=0)), "", *cells(sizes.sum())])
    note = (
        f"{'Hectares' if in_hectares else 'Pixels'} from the class of the row, on the earlier date, to that of the "
        "column. They are as mapped, and not corrected for the map's errors."
    )
    return Table("From and to", ["From", *names, "Lost", "Earlier total"], rows, note)
