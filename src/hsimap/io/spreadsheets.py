"""The sheets of Excel and OpenDocument workbooks as text, so that they are read by the rules of a CSV."""

import csv
from collections.abc import Callable
from io import StringIO
from pathlib import Path

import pyogrio

from hsimap.core.process_state import ignoring_warnings
from hsimap.io.class_values import as_text
from hsimap.io.vectors.feature_table import which_layer

SPREADSHEET_ENDINGS = (".xlsx", ".xlsm", ".ods")


def read_sheet(path: Path, sheet: str | None, is_wanted: Callable[[str], object]) -> str:
    """The sheet of that name, or else the only one whose text is wanted, or else the first."""
    with ignoring_warnings():  # of the open options, which the two drivers do not share in every version
        names = [name for name, _ in pyogrio.list_layers(path)]
        if sheet is not None and sheet not in names:
            raise which_layer(path, "sheet", sheet, names)
        texts = {name: _as_text(path, name) for name in (names if sheet is None else [sheet])}
    if len(wanted := [name for name, text in texts.items() if is_wanted(text)]) > 1:
        raise which_layer(path, "sheet", None, wanted)
    return texts[wanted[0]] if wanted else next(iter(texts.values()), "")


def _as_text(path: Path, sheet: str) -> str:
    """With tabs between the cells, and each row in the line of its number."""
    about, _, _, columns = pyogrio.raw.read(path, layer=sheet, HEADERS="DISABLE", FIELD_TYPES="STRING")
    rows = list(zip(*columns, strict=True))
    # In a workbook of several sheets, OGR can take the first row for the header even so.
    header = tuple("" if name == f"Field{number}" else name for number, name in enumerate(about["fields"], start=1))
    text = StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(map(as_text, row) for row in ([header, *rows] if any(header) else rows))
    return text.getvalue()
